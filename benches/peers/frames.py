"""Frames of noise on the GPU."""

import torch
from torch import Tensor

from cases import PLANES, Case, Shape

# The planes of a source, and those of its output.
FramePair = tuple[list[Tensor], list[Tensor]]


def noise(*shape: int, device: str = "cuda") -> Tensor:
    return torch.randint(0, 256, shape, dtype=torch.uint8, device=device)


def planes(shape: Shape) -> list[Tensor]:
    """Each is rows by columns by channels."""
    return [
        noise(shape.height // step, shape.width // step, channels * depth).view(
            torch.uint8 if depth == 1 else torch.uint16
        )
        for step, channels, depth in PLANES[shape.format]
    ]


def pool_of(case: Case, as_format: str | None = None) -> list[FramePair]:
    source, output = (
        shape._replace(format=as_format or shape.format)
        for shape in (case.source, case.output)
    )
    return [(planes(source), planes(output)) for _ in range(case.pool)]
