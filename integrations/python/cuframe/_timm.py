"""A `Preprocess` from the config of a timm model. That library is not imported."""

import functools
import math
from collections.abc import Mapping
from typing import Any

from ._preprocess import Preprocess
from ._processor.fixed import overridden
from ._processor.framed import Box, Size, box_of_view, framed

# What timm takes when a config does not say.
_DEFAULTS: dict[str, Any] = {
    "interpolation": "bicubic",
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
    "crop_pct": 0.875,
    "crop_mode": "center",
}
_ALLOWED = {"interpolation": ("bilinear", "bicubic", "lanczos"), "crop_mode": ("center", "squash", "border")}


def from_timm(config: Any, overrides: dict[str, Any]) -> Preprocess:
    """`overrides` are arguments of a Preprocess, which take the place of the config's."""
    values = _values(config)
    channels, *size = values["input_size"]
    scaled = math.floor(size[0] / values["crop_pct"]), math.floor(size[1] / values["crop_pct"])
    mode = values["crop_mode"]
    arguments = {name: values[name] for name in ("interpolation", "mean", "std")}
    arguments |= {"size": size, "channels": "gray" if channels == 1 else "rgb"}
    if mode == "squash" and list(scaled) == size:
        return Preprocess(**arguments | overrides)
    if mode == "center" and scaled[0] == scaled[1]:
        arguments |= {"fit": "center_crop", "resize": scaled[0]}
        return overridden(arguments, overrides)
    if mode == "border":
        arguments["pad"] = [round(255 * value) for value in values["mean"]]
    return framed(functools.partial(_box, mode, scaled, (size[0], size[1])), arguments, overrides)


def _values(config: Any) -> dict[str, Any]:
    """The config's settings and the defaults. What would not be reproduced is refused."""
    config = getattr(config, "pretrained_cfg", config)
    config = config if isinstance(config, Mapping) else getattr(config, "__dict__", {})
    config = config.get("pretrained_cfg", config)
    if "input_size" not in config:
        raise TypeError("config: it must be a timm model, its pretrained_cfg or its data config")
    values = _DEFAULTS | {name: value for name, value in config.items() if value}
    is_followed = {name: values[name] in allowed for name, allowed in _ALLOWED.items()}
    is_followed["input_size"] = len(config["input_size"]) == 3 and config["input_size"][0] in (1, 3)
    is_followed["crop_pct"] = values["crop_pct"] > 0
    is_followed |= {name: name not in values for name in ("crop_border_pixels", "naflex", "patchify")}
    for name, holds in is_followed.items():
        if not holds:
            raise ValueError(f"config: its {name}={config[name]!r} is not reproduced")
    return values


def _box(mode: str, scaled: Size, frame: Size, size: Size) -> Box:
    """A picture is stretched to `scaled`, or covers it, or fits inside it. `frame` then takes its middle."""
    height, width = size
    if mode != "squash":
        shrink = (max if mode == "border" else min)(height / scaled[0], width / scaled[1])
        scaled = max(round(height / shrink), 1), max(round(width / shrink), 1)
    top, left = (
        (side - length) // 2 if length < side else -round((length - side) / 2)
        for length, side in zip(scaled, frame, strict=True)
    )
    return box_of_view((0, 0, width, height), scaled, frame, (top, left))
