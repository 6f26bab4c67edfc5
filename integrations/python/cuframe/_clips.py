"""The argument `images`, when it is clips."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ._pending import FAULTS
from ._video import Clip, Video


def has_clips(images: Any) -> bool:
    first = images[0] if isinstance(images, list | tuple) and images else images
    return isinstance(first, Clip | Video)


class Clips:
    """The argument `images`, if it is one clip or a list of clips."""

    def __init__(self, images: Any) -> None:
        self.is_list = isinstance(images, list | tuple)
        self._clips = clips = [
            image[:] if isinstance(image, Video) else image
            for image in (images if self.is_list else [images])
        ]
        for index, clip in enumerate(clips):
            if not isinstance(clip, Clip):
                raise TypeError(f"images[{index}]: it is a {type(clip).__name__}, in a list of clips")
        # The files that cannot be opened, by their clips' indices.
        self._faults = _open_files(clips)
        given = {n: clip._given() for n, clip in enumerate(clips) if n not in self._faults}
        lengths = {n: values if kind == "count" else len(values) for n, (_, kind, values) in given.items()}
        # A file that cannot be opened fails again as it is decoded, and its slots are then padded.
        self._first, usual = next(iter(lengths.items()), None) or (0, _length_asked(clips[0]))
        self.lengths: list[int] = [lengths.get(n, usual) for n in range(len(clips))]
        self.given = [
            given.get(n) or (clip.video._native, "numbers", [0] * usual) for n, clip in enumerate(clips)
        ]

    def raise_fault(self) -> None:
        """Raises the error of the first file that could not be opened, if there is one."""
        for fault in self._faults.values():
            raise fault

    def common_length(self) -> int:
        usual = self.lengths[self._first]
        for index, length in enumerate(self.lengths):
            if length != usual:
                raise ValueError(
                    f"images[{index}]: this clip of {self._clips[index].video} has {length} frames, but "
                    f"images[{self._first}] has {usual}. `sample(count)` gives any video the same number"
                )
        return usual

    def frame_sizes(self) -> list[tuple[int, int]]:
        """The height and the width of each frame of each clip."""
        sizes = []
        for clip, length in zip(self._clips, self.lengths, strict=True):
            sizes += [clip.video.size] * length
        return sizes


def _length_asked(clip: Clip) -> int:
    """How many frames of padding stand in for a clip, when no file of its call can be opened."""
    frames = clip._values
    if (
        clip._kind != "slice"
        or frames.stop is None
        or min(frames.start or 0, frames.stop, frames.step or 1) < 0
    ):
        return 0
    return len(range(frames.stop)[frames])


def _open_files(clips: list[Clip]) -> dict[int, Exception]:
    """Opens the files that the clips' lengths depend on, side by side."""

    def fault_of(video: Video) -> Exception | None:
        try:
            len(video)
        except FAULTS as fault:
            return fault
        return None

    needed = {n: clip.video for n, clip in enumerate(clips) if clip._needs_file()}
    closed = {id(video): video for video in needed.values() if not video._native.is_open}
    if len(closed) > 1:
        threads = ThreadPoolExecutor()
        try:
            faults = dict(zip(closed, threads.map(fault_of, closed.values()), strict=True))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    else:
        faults = {key: fault_of(video) for key, video in closed.items()}
    return {n: fault for n, video in needed.items() if (fault := faults.get(id(video)))}
