from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, final

__all__ = [
    "VERSION",
    "Buffer",
    "DecodedPlane",
    "Description",
    "Filter",
    "Pending",
    "Preprocess",
    "Scheduler",
    "Task",
    "Video",
    "check_counts",
    "check_gpu",
    "check_rows",
    "close_decoders",
    "devices_as_json",
    "empty",
    "is_capturing",
    "load_ffmpeg",
    "set_decoder_limits",
    "set_ffmpeg_wheel",
    "sizes",
    "start_clips",
    "start_decoding",
    "start_files",
    "upload",
]

VERSION: str

@final
class Buffer:
    """An array that any library takes with its `from_dlpack`, with no copy."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

@final
class DecodedPlane:
    def __new__(
        cls, address: int, rows: int, words: int, pitch_bytes: int, gpu: int, frame: Any
    ) -> DecodedPlane: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Description:
    def __new__(cls, format: str | None, tags: Sequence[str | None]) -> Description: ...

@final
class Filter:
    def __new__(cls, chain: str, input_layout: str | None) -> Filter: ...
    @property
    def warnings(self) -> list[str]: ...
    def run(
        self,
        frame: tuple[Description, Sequence[Any]],
        empty: Callable[[Sequence[int], str], Any],
        gpu: int | None,
        stream: tuple[int, Any],
    ) -> tuple[list[Any], str, list[str | None]]: ...
    def run_on_array(
        self, array: Any, empty: Callable[[Sequence[int], str], Any], gpu: int | None, stream: tuple[int, Any]
    ) -> Any: ...

@final
class Task:
    @staticmethod
    def regions(boxes: Any, flips: Any, are_on_gpu: bool, colors: Any) -> Task: ...
    @staticmethod
    def matrices(matrices: Any, index: Any, are_on_gpu: bool) -> Task: ...
    @staticmethod
    def quads(quads: Any, index: Any) -> Task: ...
    @staticmethod
    def places(places: Sequence[tuple[Any, ...]], patches: tuple[Any, ...] | None, clears: bool) -> Task: ...

@final
class Preprocess:
    def __new__(cls, settings: Mapping[str, Any]) -> Preprocess: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def size(self) -> list[int]: ...
    def run(
        self,
        images: Any,
        task: Task,
        out: Any,
        gpu: int | None,
        stream: tuple[int, Any],
        is_operator: bool,
        uploads: bool,
    ) -> None: ...
    def labels(
        self,
        masks: Any,
        dtype: str,
        pad: int,
        task: Task,
        out: Any,
        gpu: int | None,
        stream: tuple[int, Any],
        is_operator: bool,
        uploads: bool,
    ) -> None: ...
    def sizes(self, images: Any, gpu: int | None, stream: tuple[int, Any]) -> list[tuple[int, int]]: ...
    def corners(self, edges: Sequence[float], is_flipped: bool) -> list[list[float]]: ...

@final
class Video:
    def __new__(cls, source: str | bytes) -> Video: ...
    @property
    def is_open(self) -> bool: ...
    def facts(self) -> tuple[int, tuple[int, int], float | None, float]: ...
    def times(self) -> list[float]: ...
    def numbers(self, kind: str, values: Any) -> list[int]: ...

@final
class Scheduler:
    def __new__(cls, gpu: int | None) -> Scheduler: ...
    @property
    def memory_bytes(self) -> int: ...

@final
class Pending:
    @property
    def share(self) -> float: ...
    @property
    def batch_bytes(self) -> int: ...
    def finish(self, gpu: int | None, stream: tuple[int, Any]) -> list[tuple[int, Exception]]: ...
    def cancel(self) -> None: ...

def check_gpu(gpu: int) -> None: ...
def load_ffmpeg() -> None: ...
def set_ffmpeg_wheel(folder: Path) -> None: ...
def start_clips(
    prepare: Preprocess,
    scheduler: Scheduler,
    clips: Sequence[tuple[Video, str, Any]],
    clip_length: int | None,
    task: Task,
    out: Any,
    gpu: int | None,
    stream: tuple[int, Any],
) -> Pending: ...
def start_files(
    prepare: Preprocess,
    images: list[Any],
    uploads: bool,
    is_awaited: bool,
    task: Task,
    out: Any,
    gpu: int | None,
    stream: tuple[int, Any],
) -> Pending: ...
def start_decoding(
    prepare: Preprocess,
    files: list[Any],
    arrays: Sequence[Any],
    left_out: Sequence[int],
    gpu: int | None,
    stream: tuple[int, Any],
) -> Pending: ...
def sizes(files: list[Any]) -> tuple[list[list[int]], list[tuple[int, Exception]]]: ...
def set_decoder_limits(decoders: int | None, cpu_helpers: int | None, memory_bytes: int | None) -> None: ...
def close_decoders() -> None: ...
def check_counts(pictures: int, boxes: int) -> None: ...
def check_rows(name: str, count: int) -> None: ...
def is_capturing(gpu: int, stream: tuple[int, Any]) -> bool: ...
def upload(elements: bytes, shape: Sequence[int], dtype: str, gpu: int) -> Buffer: ...
def devices_as_json() -> str: ...
def empty(shape: Sequence[int], dtype: str, gpu: int | None) -> Buffer: ...
