"""Crop, scale, convert and standardise pictures and video frames, on the GPU or the CPU.

Arrays may be PyTorch's, CuPy's, JAX's or NumPy's. A result is of the same library, on the same device.
Pictures may be paths or bytes, and baseline JPEGs are then decoded on the GPU.
Clips of a `Video` are decoded on all of a GPU's NVDEC units, or on all cores.
"""

import json
from typing import Any

from . import _native
from ._crops import random_resized_crops
from ._files import decode, sizes
from ._filter import Filter
from ._frame import Frame
from ._native import Buffer
from ._preprocess import Preprocess
from ._processor import Processor
from ._video import Clip, Video, set_decoder_limits

__all__ = [
    "Buffer",
    "Clip",
    "Filter",
    "Frame",
    "Preprocess",
    "Processor",
    "Video",
    "decode",
    "devices",
    "random_resized_crops",
    "set_decoder_limits",
    "sizes",
]
__version__: str = _native.VERSION


def devices() -> list[dict[str, Any]]:
    """What each NVIDIA GPU can do, with the fields of `device-query --json`. No GPU gets a context.

    The list is empty on a machine with no GPU or no driver.
    """
    found: list[dict[str, Any]] = json.loads(_native.devices_as_json())
    return found
