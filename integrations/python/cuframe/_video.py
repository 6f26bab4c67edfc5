"""Videos, and clips of their frames."""

import atexit
import importlib.util
import math
import operator
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _native

# The most frames that `sample` takes.
_MOST_FRAMES = 1 << 24

# For messages: the call that gives a clip's frames at their own size.
FRAMES_OF_CLIP = 'Preprocess(clip.video.size, dtype="uint8", layout="NHWC")(clip)'


# PyAV is not imported: only the libraries that its wheel puts beside it are used.
_PYAV = importlib.util.find_spec("av")
if _PYAV and _PYAV.origin and (_LIBRARIES := Path(_PYAV.origin).parent.with_name("av.libs")).is_dir():
    _native.set_ffmpeg_wheel(_LIBRARIES)
atexit.register(_native.close_decoders)


def set_decoder_limits(
    decoders: int | None = None, *, cpu_helpers: int | None = None, memory: int | None = None
) -> None:
    """Bounds this process's decoding of videos on each device, and frees what idle decoders hold.

    Args:
        decoders: How many work at once. By default, two for each NVDEC unit, or one for each core.
        cpu_helpers: How many threads may decode beside NVDEC while it has much work waiting. By
            default, one for each core beyond the number of decoders.
        memory: The bytes that decoders may take. `Preprocess.map` holds a quarter as much again in
            batches, up to 1 GiB. By default, a quarter of a GPU's free memory up to 16 GiB, and
            4 GiB on the host.
    """
    for name, value, least in (
        ("decoders", decoders, 1),
        ("cpu_helpers", cpu_helpers, 0),
        ("memory", memory, 0),
    ):
        if value is not None and operator.index(value) < least:
            raise ValueError(f"{name}: it must be at least {least}, not {value}")
    _native.set_decoder_limits(decoders, cpu_helpers, memory)


class Video:
    """A video file, whose frames are chosen by number or by time, and decoded by `Preprocess`.

    Making one reads nothing. The file is opened when something is first needed from it, and any fault
    of the file is raised then. Threads may share it, and it pickles as its path or its bytes.

    Args:
        source: A path, or the whole file as bytes.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        if isinstance(source, bytes | bytearray | memoryview):
            self._source: str | bytes = bytes(source)
        elif isinstance(source, str | os.PathLike):
            # The file is opened later, when the current folder may be another.
            self._source = os.path.join(os.getcwd(), os.fsdecode(source))
        else:
            raise TypeError(f"source: it must be a path or bytes, not {type(source).__name__}")
        _native.load_ffmpeg()
        self._native = _native.Video(self._source)

    def __len__(self) -> int:
        return self._native.facts()[0]

    @property
    def size(self) -> tuple[int, int]:
        """The height and the width as it is shown: upright, and with square pixels."""
        return self._native.facts()[1]

    @property
    def fps(self) -> float:
        """Its frames a second. For uneven times, that is the mean."""
        frames, _, stated, duration = self._native.facts()
        return stated if stated and abs(stated * duration - frames) < 1 else frames / duration

    @property
    def duration(self) -> float:
        """The seconds from the start of its first frame to the end of its last."""
        return self._native.facts()[3]

    @property
    def times(self) -> NDArray[np.float64]:
        """When each frame is shown, in seconds from the first."""
        return np.array(self._native.times(), np.float64)

    def __getitem__(self, frames: Any) -> "Clip":
        """A clip of one frame's number, of a sequence of them, or of a slice."""
        if isinstance(frames, slice):
            frames.indices(0)
            return Clip(self, "slice", frames)
        return self._checked("numbers", _whole_numbers(frames))

    def __iter__(self) -> Iterator["Clip"]:
        return self.batches(1)

    def at(self, seconds: Any) -> "Clip":
        """A clip of the frames that are on screen at one time, or at each of a sequence of times."""
        return self._checked("times", [float(time) for time in _as_list(seconds)])

    def sample(self, count: int | None = None, *, fps: float | None = None) -> "Clip":
        """A clip of frames from all over the video.

        Args:
            count: So many: the middle frame of each of as many equal spans. A short video repeats some.
            fps: Or so many a second: those on screen in the middle of each interval, and at least one.
        """
        if count is not None and fps is None:
            if not 1 <= operator.index(count) <= _MOST_FRAMES:
                raise ValueError(f"count: {count} is outside 1 to {_MOST_FRAMES}")
            return Clip(self, "count", operator.index(count))
        if fps is not None and count is None:
            if not 0 < float(fps) < math.inf:
                raise ValueError(f"fps: it must be positive, not {fps}")
            return Clip(self, "fps", float(fps))
        raise TypeError("count or fps: give one of the two")

    def batches(self, size: int) -> Iterator["Clip"]:
        """All its frames, as clips of `size`. The last may be shorter."""
        return self[:].batches(size)

    def _checked(self, kind: str, values: Any) -> "Clip":
        """A frame that is not there is refused at once if the file is open, and else when it is."""
        if self._native.is_open:
            self._native.numbers(kind, values)
        return Clip(self, kind, values)

    def __reduce__(self) -> tuple[type["Video"], tuple[str | bytes]]:
        return Video, (self._source,)

    def __repr__(self) -> str:
        return (
            f"Video({self._source!r})"
            if isinstance(self._source, str)
            else f"Video(<{len(self._source)} bytes>)"
        )


class Clip:
    """Some frames of a `Video`, which makes it. Nothing is decoded until `Preprocess` is given it."""

    def __init__(self, video: Video, kind: str, values: Any) -> None:
        self.video = video
        self._kind = kind
        self._values = values

    @property
    def indices(self) -> list[int]:
        """The numbers of its frames in the video."""
        if self._kind == "slice":
            return list(range(len(self.video))[self._values])
        return self.video._native.numbers(self._kind, self._values)

    @property
    def times(self) -> NDArray[np.float64]:
        """When each of its frames is shown, in seconds from the video's first."""
        return self.video.times[self.indices]

    def __len__(self) -> int:
        if self._needs_file():
            return len(self.indices)
        return int(self._values) if self._kind == "count" else len(self._values)

    def __getitem__(self, key: Any) -> NoReturn:
        # Transformers indexes each video before cuframe sees it, and would hide a TypeError or an IndexError.
        # NumPy takes a KeyError to mean that this is no sequence, so an array of objects can hold clips.
        raise KeyError(
            f"a Clip holds no pixels: {FRAMES_OF_CLIP} gives its frames. A whole processor of Transformers "
            "takes no Clip: give it the path as a str, with fps= or num_frames="
        )

    def batches(self, size: int) -> Iterator["Clip"]:
        """Its frames, as clips of `size`. The last may be shorter."""
        if operator.index(size) < 1:
            raise ValueError(f"size: it must be at least 1, not {size}")
        numbers = self.indices
        return (Clip(self.video, "numbers", numbers[n : n + size]) for n in range(0, len(numbers), size))

    def _needs_file(self) -> bool:
        """Whether only the open file tells how many frames it has."""
        return self._kind in ("slice", "fps")

    def _given(self) -> tuple[_native.Video, str, Any]:
        """As the compiled module takes it."""
        if self._needs_file():
            return self.video._native, "numbers", self.indices
        return self.video._native, self._kind, self._values

    def __repr__(self) -> str:
        return f"Clip({self.video!r}, {self._kind}={self._values!r})"


def _as_list(values: Any) -> list[Any]:
    """One number, a sequence or any library's array."""
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str | bytes):
        raise TypeError(f"frames are chosen by numbers, not by {type(values).__name__}")
    return list(values) if hasattr(values, "__iter__") else [values]


def _whole_numbers(frames: Any) -> list[int]:
    numbers = _as_list(frames)
    if any(isinstance(number, bool) for number in numbers):
        raise TypeError("frames are chosen by numbers, not by a mask: use np.flatnonzero")
    numbers = [operator.index(number) for number in numbers]
    if any(abs(number) >= 1 << 63 for number in numbers):
        raise IndexError("no video has so many frames")
    return numbers
