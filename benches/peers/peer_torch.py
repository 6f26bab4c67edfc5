"""PyTorch's antialiased `interpolate`, and its `rot90`."""

import torch
from torch.cuda import Stream
from torch.nn.functional import interpolate

from cases import Case, Times
from frames import FramePair, pool_of
from timing import replay


def measure(case: Case) -> Times:
    if not case.same_format or case.source.format == "p010le":
        return {}

    def turn(frames: FramePair, _stream: Stream) -> None:
        for source, output in zip(*frames, strict=True):
            output.copy_(torch.rot90(source, -1))

    # PyTorch has no 8-bit resize on the GPU, so the casts are part of its job.
    def scale(frames: FramePair, _stream: Stream) -> None:
        for source, output in zip(*frames, strict=True):
            image = source.permute(2, 0, 1)[None].half()
            image = interpolate(
                image, output.shape[:2], mode=case.kernel, antialias=True
            )
            output.copy_(image[0].permute(1, 2, 0).round_().clamp_(0, 255))

    work = {"clock": turn, "bilinear": scale, "bicubic": scale}.get(case.kernel)
    return {"torch": replay(work, pool_of(case))} if work else {}
