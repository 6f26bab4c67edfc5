#!/usr/bin/env python3
"""Times the making of a model's batch from tensors, by `Preprocess` and by its peers.

Prints TSV: job, label, microseconds a batch. A plain label is the wall time of a call,
and `-kernels` is the GPU's share of it. The peers get RGB where cuframe gets NV12.
"""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Self

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from cases import Times
from crops import MEAN, STD, Box, Size, draw_box, draw_crop_size, draw_imagenet_size
from frames import noise
from timing import queued
from wall_clock import Clock, Work, add_clock_arguments, clock_of

HD = (1920, 1080)
PROFILED_CALLS = 3
FLOOR_POOL = 4


@dataclass(frozen=True)
class Job:
    sizes: list[Size]
    # Each box comes with the index of its picture.
    boxes: list[tuple[int, Box]]
    side: int = 224
    curve: str = "bilinear"
    is_nv12: bool = False

    def small(self) -> Self:
        boxes = [(index, box) for index, box in self.boxes if index < 2]
        return replace(self, sizes=self.sizes[:2], boxes=boxes)

    def rgb(self, device: str) -> list[Tensor]:
        return [noise(height, width, 3, device=device) for width, height in self.sizes]


def draw_jobs() -> dict[str, Job]:
    rng = Random(1)

    def random_crops(sizes: list[Size]) -> Job:
        crops = [draw_crop_size(rng, size) for size in sizes]
        boxes = [draw_box(rng, *pair) for pair in zip(sizes, crops, strict=True)]
        return Job(sizes, list(enumerate(boxes)))

    def detection() -> Box:
        return draw_box(rng, HD, (rng.randint(32, 400), rng.randint(32, 400)))

    large = [(rng.randint(1000, 4000), rng.randint(1000, 3000)) for _ in range(64)]
    whole = [Box(0, 0, *size) for size in large]
    return {
        "train-small": random_crops([draw_imagenet_size(rng) for _ in range(256)]),
        "train-1080": random_crops([HD] * 256),
        "whole-photos": Job(large, list(enumerate(whole)), 336, "bicubic"),
        "detections": Job(
            [HD] * 16, [(n // 32, detection()) for n in range(512)], is_nv12=True
        ),
    }


def measure(label: str, work: Work, clock: Clock) -> Times:
    times = {label: 1e6 / clock.rate(work, 1)}
    if clock.on_gpu:
        with profile(activities=[ProfilerActivity.CUDA]) as trace:
            for _ in range(PROFILED_CALLS):
                work()
                clock.wait()
        total = sum(event.self_device_time_total for event in trace.key_averages())
        times[f"{label}-kernels"] = total / PROFILED_CALLS
    return times


def plain_floor(job: Job, clock: Clock) -> Times:
    if not clock.on_gpu:
        return {}
    import floor

    pixels = sum(box.area for _, box in job.boxes)
    read = pixels * 3 // 2 if job.is_nv12 else pixels * 3
    written = len(job.boxes) * job.side**2 * 3 * torch.float16.itemsize
    pairs = [(noise(read), noise(written)) for _ in range(FLOOR_POOL)]
    return {"floor": queued(floor.PLAIN, pairs)}


def time_cuframe(job: Job, clock: Clock) -> Times:
    import cuframe

    prepare = cuframe.Preprocess(
        job.side, interpolation=job.curve, mean=MEAN, std=STD, dtype="float16"
    )
    if job.is_nv12:
        pictures = [
            cuframe.Frame(noise(height * 3 // 2, width, device=clock.device), "nv12")
            for width, height in job.sizes
        ]
    else:
        pictures = job.rgb(clock.device)
    rows = torch.tensor([(index, *box) for index, box in job.boxes]).float()
    return measure("cuframe", lambda: prepare(pictures, boxes=rows), clock)


def time_torchvision(job: Job, clock: Clock) -> Times:
    from torchvision.transforms.v2 import InterpolationMode
    from torchvision.transforms.v2.functional import resize

    pictures = [picture.permute(2, 0, 1) for picture in job.rgb(clock.device)]
    curve = InterpolationMode(job.curve)
    mean = 255 * torch.tensor(MEAN, device=clock.device).view(3, 1, 1)
    std = 255 * torch.tensor(STD, device=clock.device).view(3, 1, 1)

    def work() -> Tensor:
        crops = [
            resize(pictures[index][:, top:bottom, left:right], [job.side] * 2, curve)
            for index, (left, top, right, bottom) in job.boxes
        ]
        return ((torch.stack(crops) - mean) / std).half()

    return measure("torchvision", work, clock)


def time_cvcuda(job: Job, clock: Clock) -> Times:
    """It only resizes, into images that are made beforehand."""
    if not clock.on_gpu:
        return {}
    import cvcuda

    pictures = job.rgb(clock.device)
    curves = {"bilinear": cvcuda.Interp.LINEAR, "bicubic": cvcuda.Interp.CUBIC}
    regions = [(box.top, box.left, box.bottom, box.right) for _, box in job.boxes]
    batch = noise(len(job.boxes), job.side, job.side, 3)
    outputs = cvcuda.as_images(list(batch), cvcuda.Format.RGB8)

    def sources() -> object:
        """An image for each box. As in cuframe, a call wraps each picture once."""
        wrapped = cvcuda.as_images(pictures, cvcuda.Format.RGB8)
        if len(pictures) == len(job.boxes):
            return wrapped
        images = list(wrapped)
        repeated = cvcuda.ImageBatchVarShape(len(job.boxes))
        repeated.pushback([images[index] for index, _ in job.boxes])
        return repeated

    def work() -> None:
        cvcuda.hq_resize_into(
            outputs,
            sources(),
            antialias=True,
            roi=regions,
            interpolation=curves[job.curve],
        )

    return measure("cvcuda", work, clock)


CONTESTANTS: dict[str, Callable[[Job, Clock], Times]] = {
    "floor": plain_floor,
    "cuframe": time_cuframe,
    "torchvision": time_torchvision,
    "cvcuda": time_cvcuda,
}


def main() -> None:
    jobs = draw_jobs()
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=CONTESTANTS)
    parser.add_argument("--small", action="store_true", help="two pictures in a job")
    add_clock_arguments(parser, seconds=0, rounds=10)
    options = parser.parse_args()
    clock = clock_of(options)

    print(f"# {clock.describe()}")
    for contestant in options.only:
        for name in options.jobs:
            job = jobs[name].small() if options.small else jobs[name]
            try:
                times = CONTESTANTS[contestant](job, clock)
            except ImportError as missing:
                print(f"# {contestant} is not installed: {missing}", flush=True)
                break
            for label, time in times.items():
                print(f"{name}\t{label}\t{time:.1f}", flush=True)
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
