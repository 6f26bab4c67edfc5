"""torchvision's `decode_jpeg`, which is nvJPEG on a GPU, and what may follow it."""

import torch
from torch import Tensor

from crops import MEAN, STD
from loading.photos import PhotoJob
from wall_clock import Clock


def as_tensors(files: list[bytes]) -> list[Tensor]:
    return [torch.frombuffer(bytearray(file), dtype=torch.uint8) for file in files]


def photos(job: PhotoJob, clock: Clock) -> float:
    from torchvision.io import decode_jpeg
    from torchvision.transforms.v2.functional import resize

    files, boxes = job.read()
    encoded = as_tensors(files)
    mean = 255 * torch.tensor(MEAN, device=clock.device).view(3, 1, 1)
    std = 255 * torch.tensor(STD, device=clock.device).view(3, 1, 1)

    def work() -> Tensor:
        pictures = decode_jpeg(encoded, device=clock.device)
        crops = [
            resize(picture[:, top:bottom, left:right], [job.side, job.side])
            for picture, (left, top, right, bottom) in zip(pictures, boxes, strict=True)
        ]
        return ((torch.stack(crops) - mean) / std).half()

    return clock.rate(work, len(files))


def photos_then_cuframe(job: PhotoJob, clock: Clock) -> float:
    """torchvision only decodes, and cuframe does the rest."""
    import cuframe
    from torchvision.io import decode_jpeg

    files, boxes = job.read()
    encoded = as_tensors(files)
    rows = torch.tensor([(index, *box) for index, box in enumerate(boxes)]).float()
    prepare = cuframe.Preprocess(job.side, mean=MEAN, std=STD, dtype="float16")

    def work() -> Tensor:
        return prepare(decode_jpeg(encoded, device=clock.device), boxes=rows)

    return clock.rate(work, len(files))
