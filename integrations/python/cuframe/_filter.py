"""A chain of filters, run on one frame at a time."""

import warnings
from typing import Any

from . import _native
from ._frame import TAGS, Frame, as_frame
from ._libraries import library_of
from ._tracing import untraced


class Filter:
    """A chain in FFmpeg's syntax, such as "scale=-2:720,format=rgb24". Threads may share it.

    It follows each frame's own size, format and tags.
    """

    def __init__(self, chain: str) -> None:
        if not isinstance(chain, str):
            raise TypeError(f"chain: it must be a str, not {type(chain).__name__}")
        self._chain = chain
        self._native = _native.Filter(chain)
        for warning in self._native.warnings:
            warnings.warn(warning, stacklevel=2)

    def __call__(self, frame: Any) -> Any:
        """Filters a Frame into a new Frame, or an array or a Pillow image into a new array.

        On a GPU, the work is only queued, on the current stream of the frame's library.
        """
        return untraced(self._run, frame)

    def _run(self, frame: Any) -> Any:
        source = as_frame("frame", frame)
        library = library_of(source.arrays[0])
        arrays, format, tags = self._native.run(source._given(), library.empty, library.gpu, library.stream())
        made = Frame(
            [library.finished(array) for array in arrays], format, **dict(zip(TAGS, tags, strict=True))
        )
        return made if isinstance(frame, Frame) else made.array

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self._chain,)

    def __repr__(self) -> str:
        return f"Filter({self._chain!r})"
