"""A chain of filters, run on one frame at a time."""

import warnings
from typing import Any, Literal

from . import _native
from ._frame import TAGS, Frame, as_frame
from ._libraries import current_gpu, library_of
from ._refusals import are_ordinary, check_not_traced, check_picture, is_ordinary
from ._tracing import untraced


class Filter:
    """A chain in FFmpeg's syntax, such as "scale=-2:720,format=rgb24". Threads may share it.

    It follows each frame's own size, format and tags.

    Args:
        chain: The filters.
        input_layout: The order of the axes of an array that names no format. With none, its shape
            must leave no doubt.
    """

    def __init__(self, chain: str, input_layout: Literal["HWC", "CHW", "NHWC", "NCHW"] | None = None) -> None:
        if not isinstance(chain, str):
            raise TypeError(f"chain: it must be a str, not {type(chain).__name__}")
        self._chain = chain
        self._input_layout = None if input_layout is None else str(input_layout)
        self._native = _native.Filter(chain, self._input_layout)
        for warning in self._native.warnings:
            warnings.warn(warning, stacklevel=2)

    def __call__(self, frame: Any) -> Any:
        """Filters a Frame into a new Frame, or an array or a Pillow image into a new array.

        On a GPU, the work is only queued, on the current stream of the frame's library.
        """
        return untraced(self._run, frame)

    def _run(self, frame: Any) -> Any:
        if not is_ordinary(frame):
            made = self._run_on_frame(_checked(as_frame("frame", frame)))
            return made if isinstance(frame, Frame) else made.array
        # A plain array and its result skip Frame, which takes longer to make than a kernel to launch.
        library = library_of(frame)
        with current_gpu(library.gpu):
            return self._native.run_on_array(frame, library.empty, library.gpu, library.stream())

    def _run_on_frame(self, frame: Frame) -> Frame:
        library = library_of(frame.arrays[0])
        with current_gpu(library.gpu):
            made = self._native.run(frame._given(), library.empty, library.gpu, library.stream())
        arrays, format, tags = made
        finished = [library.finished(array) for array in arrays]
        return Frame(finished, format, **dict(zip(TAGS, tags, strict=True)))

    def __reduce__(self) -> tuple[type, tuple[str, str | None]]:
        return type(self), (self._chain, self._input_layout)

    def __repr__(self) -> str:
        layout = "" if self._input_layout is None else f", input_layout={self._input_layout!r}"
        return f"Filter({self._chain!r}{layout})"


def _checked(frame: Frame) -> Frame:
    if not are_ordinary(frame.arrays, set(map(type, frame.arrays))):
        for array in frame.arrays:
            check_picture("frame", array)
            check_not_traced("frame", array)
    return frame
