"""Calls of `Preprocess` on clips, which are decoded while Python goes on."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import _native
from ._libraries import Library, current_gpu
from ._video import Clip, Video

# A file's own faults. Any other exception is the machine's, and is raised whatever `on_error` is.
_FAULTS = (OSError, ValueError, IndexError)

# `map` keeps so many runs in flight for each decoder, unless their batches would take more memory
# than this, or than a quarter of the decoders' own bound.
_RUNS_FOR_EACH_DECODER = 8
_MOST_BYTES_IN_FLIGHT = 1 << 30
_MOST_CALLS_IN_FLIGHT = 4096

OnError = Callable[[int, Exception], object]


def has_clips(images: Any) -> bool:
    first = images[0] if isinstance(images, list | tuple) and images else images
    return isinstance(first, Clip | Video)


class Clips:
    """The argument `images`, if it is one clip or a list of clips of one length."""

    def __init__(self, images: Any) -> None:
        self.is_list = isinstance(images, list | tuple)
        clips = [
            image[:] if isinstance(image, Video) else image
            for image in (images if self.is_list else [images])
        ]
        for index, clip in enumerate(clips):
            if not isinstance(clip, Clip):
                raise TypeError(f"images[{index}]: it is a {type(clip).__name__}, in a list of clips")
        # The files that cannot be opened, by their clips' indices.
        self.faults = _open_files(clips)
        given = {n: clip._given() for n, clip in enumerate(clips) if n not in self.faults}
        lengths = {n: values if kind == "count" else len(values) for n, (_, kind, values) in given.items()}
        first, self.length = next(iter(lengths.items()), (0, 0))
        for index, length in lengths.items():
            if length != self.length:
                raise ValueError(
                    f"images[{index}]: this clip of {clips[index].video} has {length} frames, but "
                    f"images[{first}] has {self.length}. `sample(count)` gives any video the same number"
                )
        # A file that cannot be opened fails again as it is decoded, and its slots are then padded.
        self.given = [
            given.get(n) or (clip.video._native, "numbers", [0] * self.length) for n, clip in enumerate(clips)
        ]

    def shape(self, boxes: Any) -> tuple[int, ...]:
        """The batch's axes before those of one picture."""
        sources = len(self.given) if self.is_list else self.length
        rows = sources if boxes is None else boxes.shape[0]
        _native.check_counts(len(self.given) * self.length, rows * (self.length if self.is_list else 1))
        return (rows, self.length) if self.is_list else (rows,)


def _open_files(clips: list[Clip]) -> dict[int, Exception]:
    """Opens the files that the clips' lengths depend on, side by side."""

    def fault_of(video: Video) -> Exception | None:
        try:
            len(video)
        except _FAULTS as fault:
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


class Started:
    """A call whose frames are being decoded into `batch`."""

    def __init__(
        self,
        pending: _native.Pending,
        scheduler: _native.Scheduler,
        library: Library,
        batch: Any,
        batch_bytes: int,
        is_callers: bool,
        on_error: OnError | None,
    ) -> None:
        self.pending = pending
        self.scheduler = scheduler
        self.library = library
        self.batch = batch
        self.batch_bytes = batch_bytes
        self.is_callers = is_callers
        self.on_error = on_error

    def finish(self) -> Any:
        with current_gpu(self.library.gpu):
            failures = self.pending.finish(self.library.gpu, self.library.stream())
        for index, error in failures:
            if self.on_error is None or not isinstance(error, _FAULTS):
                raise error
            self.on_error(index, error)
        return self.batch if self.is_callers else self.library.finished(self.batch)


def in_order(
    calls: Iterable[Any], start: Callable[[Any], Any], may_overlap: Callable[[Any], bool]
) -> Iterator[Any]:
    """Each call's batch. `start` gives that, or a call that has `Started`."""
    flight: deque[Started] = deque()
    remaining = iter(calls)
    try:
        while True:
            try:
                call = next(remaining)
            except StopIteration:
                break
            except Exception:
                yield from _finish_all(flight)
                raise
            if not may_overlap(call):
                yield from _finish_all(flight)
                started = start(call)
                yield started.finish() if isinstance(started, Started) else started
                continue
            try:
                flight.append(start(call))
            except Exception:
                # The batches before a wrong call are not lost.
                yield from _finish_all(flight)
                raise
            while _is_full(flight):
                yield flight.popleft().finish()
        yield from _finish_all(flight)
    finally:
        for started in flight:
            started.pending.cancel()


def _finish_all(flight: deque[Started]) -> Iterator[Any]:
    while flight:
        yield flight.popleft().finish()


def _is_full(flight: deque[Started]) -> bool:
    """One call always stays in flight, so that a decoder can go on from it to the next."""
    if len(flight) < 2:
        return False
    scheduler = flight[-1].scheduler
    return (
        len(flight) > _MOST_CALLS_IN_FLIGHT
        or sum(it.batch_bytes for it in flight) > min(_MOST_BYTES_IN_FLIGHT, scheduler.memory_bytes // 4)
        or sum(it.pending.runs for it in flight) > _RUNS_FOR_EACH_DECODER * scheduler.decoders
    )
