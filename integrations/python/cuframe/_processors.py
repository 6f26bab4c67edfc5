"""The settings that reproduce a Transformers image processor. That library is not imported."""

import re
from typing import Any

# DINOv2's checkpoints use Bit's processor.
_KINDS = re.compile("(ViT|CLIP|Siglip|Bit|ConvNext)ImageProcessor(Fast|Pil)?")

# By Pillow's numbers. Its nearest is left out, as rounding errors decide its ties.
_CURVES = {1: "lanczos", 2: "bilinear", 3: "bicubic"}

# From this size on, ConvNeXt stretches a picture and crops nothing.
_CONVNEXT_STRETCHED = 384


def settings_of(processor: Any) -> dict[str, Any]:
    processor = getattr(processor, "image_processor", processor)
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
    # The processor's values are a picture's codes times its factor, and ours run from 0 to 1.
    white = 255 * processor.rescale_factor if processor.do_rescale else 255
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    return _geometry(processor, is_convnext=kind[1] == "ConvNext") | {
        "interpolation": _CURVES[processor.resample],
        "mean": [value / white for value in _listed(mean)],
        "std": [value / white for value in _listed(std)],
        "rounding": "transformers",
    }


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
