"""The images of Pillow, which is not imported."""

import sys
from typing import Any

import numpy as np

_DEEP_GRAY = ("I;16", "I;16B", "I;16L", "I;16N")
_WITH_ALPHA = ("RGBA", "RGBa", "LA", "La", "PA")


def is_pillow_image(data: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(data, pillow.Image)


def format_and_pixels(image: Any) -> tuple[str, Any]:
    """An image's pixels as they lie: gray, RGB, or RGB with straight alpha."""
    if image.mode in ("I", "F"):
        raise ValueError(
            f"a Pillow image of mode {image.mode} has no fixed white: give it as a float32 or uint16 array"
        )
    # A PNG's transparent colour is known only once the file has been read.
    image.load()
    clear = image.info.get("transparency")
    if image.mode in _DEEP_GRAY:
        gray = np.asarray(image)
        if clear is None:
            return "gray16le", gray
        # Pillow's own conversion would clip it to 8 bits.
        return "rgba64le", np.dstack([gray, gray, gray, (gray != clear) * np.uint16(65535)])
    if image.mode in _WITH_ALPHA or clear is not None or _has_alpha_in_palette(image):
        # Pillow converts premultiplied gray only to straight gray.
        return "rgba", _pixels(image.convert("LA") if image.mode == "La" else image, "RGBA")
    return ("gray", np.asarray(image)) if image.mode == "L" else ("rgb24", _pixels(image, "RGB"))


def _has_alpha_in_palette(image: Any) -> bool:
    return image.mode == "P" and image.palette is not None and image.palette.mode == "RGBA"


def _pixels(image: Any, mode: str) -> Any:
    return np.asarray(image if image.mode == mode else image.convert(mode))
