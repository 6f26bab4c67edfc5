"""The settings that reproduce a Transformers image processor. That library is not imported."""

import math
import re
from typing import Any

import numpy as np

# DINOv2's checkpoints use Bit's processor.
_KINDS = re.compile("(ViT|CLIP|Siglip|Bit|ConvNext)ImageProcessor(Fast|Pil)?")

# By Pillow's numbers. Its nearest is left out, as rounding errors decide its ties.
_CURVES = {1: "lanczos", 2: "bilinear", 3: "bicubic"}

# From this size on, ConvNeXt stretches a picture and crops nothing.
_CONVNEXT_STRETCHED = 384


def settings_of(processor: Any, overrides: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a Preprocess: the processor's, and the caller's where those can be honoured."""
    if isinstance(processor, str):
        raise TypeError("processor: it must be the processor, as AutoImageProcessor.from_pretrained gives it")
    kind = _KINDS.fullmatch(type(processor).__name__)
    if kind is None:
        name = type(processor).__name__
        raise ValueError(
            f"processor: a {name} is not reproduced, only those of ViT, CLIP, SigLIP, DINOv2 and ConvNeXt"
        )
    for name, allowed in (("do_resize", True), ("do_pad", False)):
        if bool(getattr(processor, name, None)) != allowed:
            raise _refusal(processor, name)
    if processor.resample not in _CURVES:
        raise _refusal(processor, "resample")
    # The processor's values are a picture's 8-bit samples times its factor, and ours run from 0 to 1.
    white = 255 * processor.rescale_factor if processor.do_rescale else 255
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    settings = _geometry(processor, is_convnext=kind[1] == "ConvNext") | {
        "interpolation": _CURVES[processor.resample],
        "mean": [value / white for value in _listed(mean)],
        "std": [value / white for value in _listed(std)],
        # No supported processor makes a letterbox, so a letterbox does not take the processor's rounding.
        "rounding": None if str(overrides.get("fit")).startswith("letterbox") else "transformers",
    }
    for name in ("mean", "std"):
        if name in overrides and not math.isclose(white, 1):
            raise ValueError(
                f"{name}: this processor's values do not run from 0 to 1, so set its image_{name} instead"
            )
    _check_crop(settings, overrides)
    return settings | overrides


def reading_of(processor: Any) -> dict[str, Any]:
    """How the processor reads pictures. It multiplies floats by the same factor as 8-bit samples."""
    if not getattr(processor, "do_convert_rgb", None):
        # This processor refuses pictures with alpha, so the usual rule for alpha stays.
        return {"floats_run_to_255": True}
    return {"floats_run_to_255": True, "alpha": "ignored" if _ignores_alpha(processor) else "straight"}


def _ignores_alpha(processor: Any) -> bool:
    """Some versions of Transformers flatten alpha on white and others drop it, so the processor is asked."""
    if not callable(processor):
        return False
    # Transformers has imported it already.
    from PIL import Image

    clear, black = processor([Image.new("RGBA", (8, 8)), Image.new("RGB", (8, 8))])["pixel_values"]
    return bool((clear == black).all())


def _check_crop(settings: dict[str, Any], overrides: dict[str, Any]) -> None:
    """A centre crop's `size` and `resize` go together: one alone would zoom in, or add a border."""
    resize = overrides.get("resize", settings.get("resize"))
    if resize is None or not {"size", "resize"} & set(overrides):
        return
    size = overrides.get("size", settings["size"])
    if "resize" not in overrides and not np.all(np.equal(size, settings["size"])):
        raise ValueError(
            f"size: this processor scales to {resize} and then crops, so give resize= with a new size"
        )
    if np.max(size) > resize:
        raise ValueError(f"resize: {resize} is less than the size {size}, which would leave a border")


def _geometry(processor: Any, is_convnext: bool) -> dict[str, Any]:
    size = _sides(processor.size)
    crop = _sides(processor.crop_size) if getattr(processor, "do_center_crop", None) else None
    if crop is not None and (is_convnext or set(crop) != {"height", "width"}):
        raise _refusal(processor, "crop_size")
    if set(size) == {"height", "width"} and not is_convnext:
        if crop not in (None, size):
            raise _refusal(processor, "crop_size")
        return {"size": (size["height"], size["width"])}
    if set(size) != {"shortest_edge"}:
        raise _refusal(processor, "size")
    side = size["shortest_edge"]
    if is_convnext and side >= _CONVNEXT_STRETCHED:
        return {"size": side}
    if is_convnext:
        return {"size": side, "fit": "center_crop", "resize": int(side / processor.crop_pct)}
    if crop is None:
        raise _refusal(processor, "do_center_crop")
    if max(crop.values()) > side:
        raise _refusal(processor, "crop_size")
    return {"size": (crop["height"], crop["width"]), "fit": "center_crop", "resize": side}


def _sides(size: Any) -> dict[str, int]:
    """The sides that a size names. It is a dict, or in some versions an object."""
    sides = size if isinstance(size, dict) else vars(size)
    return {name: length for name, length in sides.items() if length is not None}


def _listed(values: Any) -> list[float]:
    return list(values) if hasattr(values, "__len__") else [values]


def _refusal(processor: Any, setting: str) -> ValueError:
    return ValueError(f"processor: its {setting}={getattr(processor, setting, None)!r} is not reproduced")
