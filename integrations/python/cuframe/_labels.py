"""The arguments `masks` and `pad` of `Preprocess.labels`."""

from typing import Any

import numpy as np

from ._arguments import numbers, type_name, whole
from ._pictures import Pictures
from ._pillow import is_pillow_image
from ._refusals import check_not_traced


def as_list_or_stack(masks: Any) -> Any:
    """Puts one mask in a list. `torch.compile` can trace this."""
    if isinstance(masks, list | tuple):
        return list(masks)
    axes = masks.dim() if hasattr(type(masks), "dim") else len(getattr(masks, "shape", ()))
    return masks if axes == 3 else list(masks) if axes == 4 else [masks]


def read_masks(masks: Any) -> tuple[Pictures, str]:
    """A list or a stack of masks, and the type of their labels."""
    if isinstance(masks, list):
        masks = [_array_of(f"masks[{index}]", mask) for index, mask in enumerate(masks)]
        pictures = Pictures(masks, masks[0] if masks else None, len(masks))
    else:
        pictures = Pictures(_array_of("masks", masks), masks, masks.shape[0])
        if masks.shape[-1] in (1, 3, 4):
            raise ValueError(
                f"masks: its shape {tuple(masks.shape)} looks like one mask with channels last. "
                "Give one channel of it, or a list of masks"
            )
    dtype = "uint8" if pictures.first is None else type_name(pictures.first.dtype)
    if "int" not in dtype and dtype != "bool":
        raise TypeError(f"masks: they must hold integers or booleans, not {dtype}")
    return pictures, dtype


def bits_of(pad: Any, dtype: str) -> int:
    """The label `pad` as an unsigned number. With none, it is 255, which is -1 in int8, or else false."""
    if pad is None:
        return 0 if dtype == "bool" else 255
    if dtype == "bool":
        return numbers("pad", pad, 1, whole(0, 1))[0]
    limits = np.iinfo(dtype)
    return numbers("pad", pad, 1, whole(limits.min, limits.max))[0] % (1 << limits.bits)


def check_type_is_kept(result: Any, dtype: str) -> None:
    """By default JAX narrows 64-bit integers without a word."""
    if type_name(result.dtype) != dtype:
        raise TypeError(
            f"masks: they hold {dtype}, which the batch's library makes {type_name(result.dtype)}. "
            "Convert them first, or set jax_enable_x64"
        )


def _array_of(name: str, mask: Any) -> Any:
    check_not_traced(name, mask)
    if is_pillow_image(mask):
        # These are a palette image's indices. Pillow stores a true bit as 255, which is no boolean.
        return np.asarray(mask.convert("L")) != 0 if mask.mode == "1" else np.asarray(mask)
    if not (hasattr(mask, "__dlpack__") and hasattr(mask, "dtype")):
        raise TypeError(f"{name}: it must be an array or a Pillow image, not {type(mask).__name__}")
    return mask
