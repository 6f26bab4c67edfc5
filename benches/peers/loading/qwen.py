"""JPEGs become Qwen2-VL's patches, through Transformers' processor or through ours."""

from typing import TypeVar

from loading.peer_torchvision import as_tensors
from loading.photos import PhotoJob
from wall_clock import Clock

PICTURES_A_CALL = 8

File = TypeVar("File")


def in_calls(files: list[File]) -> list[list[File]]:
    starts = range(0, len(files), PICTURES_A_CALL)
    return [files[start : start + PICTURES_A_CALL] for start in starts]


def ours(job: PhotoJob, clock: Clock) -> float:
    import cuframe
    from transformers import Qwen2VLImageProcessor

    processor = cuframe.Processor(Qwen2VLImageProcessor(), device=clock.device)
    files, _ = job.read()
    calls = in_calls(files)

    def work() -> object:
        return [processor(call, return_tensors="pt") for call in calls]

    return clock.rate(work, len(files))


def theirs(job: PhotoJob, clock: Clock) -> float:
    """Transformers gets nvJPEG's pictures, and works on the GPU too."""
    from torchvision.io import decode_jpeg
    from transformers import Qwen2VLImageProcessor

    processor = Qwen2VLImageProcessor()
    files, _ = job.read()
    calls = in_calls(as_tensors(files))

    def work() -> object:
        decoded = (decode_jpeg(call, device=clock.device) for call in calls)
        return [
            processor(pictures, return_tensors="pt", device=clock.device)
            for pictures in decoded
        ]

    return clock.rate(work, len(files))
