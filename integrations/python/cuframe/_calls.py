"""The form of one of `Preprocess.map`'s calls: `images`, or a dict of arguments."""

from collections.abc import Mapping
from typing import Any

_REGION_KEYS = ("images", "boxes", "flips", "color", "out")
_WARP_KEYS = ("images", "matrices", "quads", "index", "out")


def is_warp(call: Mapping[str, Any]) -> bool:
    return "matrices" in call or "quads" in call


def check_call(call: Any) -> None:
    """Refuses a dict with wrong keys, and several arguments in a row, such as a DataLoader's pair."""
    if isinstance(call, Mapping):
        keys = _WARP_KEYS if is_warp(call) else _REGION_KEYS
        for key in call:
            if key not in keys:
                raise TypeError(f"calls: {key!r} is not one of this call's keys, which are {', '.join(keys)}")
        if "images" not in call:
            raise TypeError("calls: a dict must have the key images")
    elif isinstance(call, list | tuple) and call and isinstance(call[0], list | tuple | Mapping):
        raise TypeError(
            "calls: each must be a list of pictures, or a dict such as dict(images=paths, boxes=boxes). "
            "Keep labels outside the calls, and give a picture's planes as a Frame"
        )
