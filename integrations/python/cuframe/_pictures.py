"""A call's pictures, and the compiled module's call for each kind of them."""

from dataclasses import dataclass
from typing import Any

from . import _native
from ._clips import Clips, has_clips
from ._images import has_files, read_files_and_images, read_images
from ._libraries import Library, current_gpu, gpu_of
from ._pending import MOST_BYTES_IN_FLIGHT, OnError, Started

# The streams of calls on each device's video decoders, by the GPU's number.
Schedulers = dict[int | None, _native.Scheduler]


@dataclass
class Pictures:
    """The argument `images`, as the compiled module takes it."""

    given: Any
    # The first picture's array, if there is one.
    first: Any
    # How many sources a task can name.
    count: int
    # Whether they are clips, or a list that has files.
    need_decoding: bool = False
    # If each source is a whole clip, the number of its frames.
    clip_length: int | None = None

    @staticmethod
    def read(images: Any, on_error: OnError | None) -> "Pictures":
        """From a list, a batch or a clip. The clips of a list must have one length."""
        if has_clips(images):
            clips = Clips(images)
            if on_error is None:
                clips.raise_fault()
            length = clips.common_length()
            if clips.is_list:
                return Pictures(clips, None, len(clips.given), True, length)
            return Pictures(clips, None, length, True)
        if has_files(images):
            sources, first = read_files_and_images(images)
            return Pictures(sources, first, len(sources), True)
        return Pictures(*read_images(images))

    def check_rows(self, rows: int) -> None:
        """Refuses a batch of too many rows, before its memory is taken."""
        slots_in_row = 1 if self.clip_length is None else self.clip_length
        _native.check_counts(self.count * slots_in_row, rows * slots_in_row)


@dataclass
class Call:
    """Pictures, what is made of them, and the array that it is written to."""

    pictures: Pictures
    task: _native.Task
    library: Library
    batch: Any
    # Whether the batch is the caller's `out`.
    is_callers: bool

    @property
    def uploads(self) -> bool:
        """Whether the arrays are on the host, though the batch is on a GPU."""
        return self.library.gpu is not None and gpu_of(self.pictures.first) is None

    def result(self) -> Any:
        return self.batch if self.is_callers else self.library.finished(self.batch)

    def run(self, prepare: _native.Preprocess, on_error: OnError | None, is_operator: bool = False) -> Any:
        """Gives the batch, once any files are decoded."""
        if self.pictures.need_decoding:
            return self.start(prepare, on_error, {}, is_awaited=True).finish()
        gpu = self.library.gpu
        with current_gpu(gpu):
            stream = self.library.stream()
            prepare.run(self.pictures.given, self.task, self.batch, gpu, stream, is_operator, self.uploads)
        return self.result()

    def start(
        self,
        prepare: _native.Preprocess,
        on_error: OnError | None,
        schedulers: Schedulers,
        is_awaited: bool = False,
    ) -> Started:
        """Starts to decode clips, or a list that has files. If it `is_awaited`, `finish` follows at once."""
        given = self.pictures.given
        gpu = self.library.gpu
        most_bytes = MOST_BYTES_IN_FLIGHT
        with current_gpu(gpu):
            output = (self.task, self.batch, gpu, self.library.stream())
            if isinstance(given, Clips):
                if gpu not in schedulers:
                    schedulers[gpu] = _native.Scheduler(gpu)
                scheduler = schedulers[gpu]
                most_bytes = min(most_bytes, scheduler.memory_bytes // 4 + 1)
                length = self.pictures.clip_length
                pending = _native.start_clips(prepare, scheduler, given.given, length, *output)
            else:
                pending = _native.start_files(prepare, given, self.uploads, is_awaited, *output)
        return Started(pending, self.library, self.result, pending.batch_bytes / most_bytes, on_error)
