"""Finds the NVRTC that pip installed, for PyTorch or for this package's extras."""

import contextlib
import ctypes
import functools
import importlib.util
import os
from pathlib import Path


@functools.cache
def load_nvrtc_wheels() -> list[ctypes.CDLL]:
    """Loads each NVRTC on Python's path, after which the compiled module finds it by its name alone."""
    nvidia = importlib.util.find_spec("nvidia")
    if nvidia is None or os.environ.get("CUFRAME_NVRTC"):
        return []
    loaded = []
    for folder in nvidia.submodule_search_locations or ():
        for pattern in ("*/lib/libnvrtc-builtins.so.*", "*/lib/libnvrtc.so.*"):
            for file in sorted(Path(folder).glob(pattern)):
                # If no NVRTC loads, the slower kernel runs, as it does where none is installed.
                with contextlib.suppress(OSError):
                    loaded.append(ctypes.CDLL(str(file)))
    return loaded
