"""The settings `device` and `library`, which say where a batch is made."""

import re
import sys
from typing import Any

from ._libraries import LIBRARY_NAMES, Library, gpu_of, library_named, library_of


class Placement:
    def __init__(self, device: str | None, library: str | None) -> None:
        if device is not None and not re.fullmatch(r"cpu|cuda(:[0-9]{1,4})?", device):
            raise ValueError(f"device: '{device}' is not one of cpu, cuda and cuda:N")
        if library is not None and library not in LIBRARY_NAMES:
            raise ValueError(f"library: '{library}' is not one of {', '.join(LIBRARY_NAMES)}")
        self._device = device
        self._library = library
        self.is_default = device is None and library is None

    def library(self, first: Any, out: Any) -> Library:
        """The batch's library, on its device. `first` is the first picture's array, if there is one."""
        if self.is_default:
            library = library_of(first if out is None else out)
            if out is not None and first is not None and gpu_of(first) != library.gpu:
                raise ValueError("out: it must be on the same device as the pictures")
            return library
        gpu = self._gpu(first, out)
        if gpu_of(first) not in (None, gpu):
            raise ValueError(f"images: they are on cuda:{gpu_of(first)}, but device is '{self._device}'")
        if out is not None:
            if gpu_of(out) != gpu:
                raise ValueError("out: it must be on the device that the batch is made on")
            return library_of(out)
        if self._library is not None:
            return library_named(self._library, gpu)
        if first is not None and gpu_of(first) == gpu:
            return library_of(first)
        is_jax = first is not None and type(first).__module__.startswith("jax")
        return library_named("numpy" if gpu is None else "jax" if is_jax else "torch", gpu)

    def _gpu(self, first: Any, out: Any) -> int | None:
        if self._device is None:
            return gpu_of(out if first is None else first)
        if self._device != "cuda":
            return None if self._device == "cpu" else int(self._device.removeprefix("cuda:"))
        # With no number, it is the arrays' own GPU, or else the current one of the batch's library.
        for array in out, first:
            if (gpu := gpu_of(array)) is not None:
                return gpu
        if self._library == "cupy" and "cupy" in sys.modules:
            return int(sys.modules["cupy"].cuda.Device().id)
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        return int(cuda.current_device()) if cuda is not None and cuda.is_initialized() else 0
