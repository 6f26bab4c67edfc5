"""Pictures' files, as paths or bytes: their sizes and their pixels."""

import functools
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._clips import has_clips
from ._images import is_file
from ._libraries import current_gpu
from ._pending import OnError, report
from ._placement import Placement
from ._preprocess import Preprocess
from ._video import FRAMES_OF_CLIP

File = str | os.PathLike[str] | bytes | bytearray | memoryview


def _listed(files: File | Iterable[File]) -> list[Any]:
    given: Any = files
    if has_clips(given):
        raise TypeError(f"files: they must be pictures. For a clip's frames, use {FRAMES_OF_CLIP}")
    return [given] if is_file(type(given)) else list(given)


def sizes(files: File | Iterable[File], *, on_error: OnError | None = None) -> NDArray[np.int64]:
    """Rows of height and width, upright, from the files' headers alone.

    Args:
        files: Paths or bytes. One file counts as a list of one.
        on_error: It is called with the index and the exception of each file that cannot be read,
            whose row is then zeros. With none, the exception is raised.
    """
    found, failures = _native.sizes(_listed(files))
    report(failures, on_error)
    return np.array(found, np.int64).reshape(-1, 2)


@functools.cache
def _copier() -> Preprocess:
    """At a picture's own size, it only sets the picture upright and makes it RGB."""
    return Preprocess(1, dtype="uint8", layout="NHWC", interpolation="nearest")


def decode(
    files: File | Iterable[File],
    *,
    device: Any = "cpu",
    library: str | None = None,
    on_error: OnError | None = None,
) -> list[Any]:
    """Each file's picture, upright, as an HWC array of uint8 RGB.

    Args:
        files: Paths or bytes. One file counts as a list of one.
        device: "cpu", "cuda" or "cuda:1".
        library: The arrays'. By default it is NumPy on the CPU, and PyTorch on a GPU.
        on_error: It is called with the index and the exception of each file that cannot be read,
            whose picture is then None. With none, the exception is raised.
    """
    listed = _listed(files)
    _native.check_counts(len(listed), 0)
    place = Placement(str(device), library).library(None, None)
    found, failures = _native.sizes(listed)
    if on_error is None:
        report(failures, None)
    arrays = [place.empty((max(height, 1), max(width, 1), 3), "uint8") for height, width in found]
    with current_gpu(place.gpu):
        left_out = [index for index, _ in failures]
        pending = _native.start_decoding(
            _copier()._native, listed, arrays, left_out, place.gpu, place.stream()
        )
        failed = dict(failures + pending.finish(place.gpu, place.stream()))
    report(sorted(failed.items()), on_error)
    return [None if index in failed else place.finished(array) for index, array in enumerate(arrays)]
