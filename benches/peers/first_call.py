#!/usr/bin/env python3
"""Times the first `Preprocess` call with no kernel cache, as in a new container.

Prints the median seconds, for a tensor and for a JPEG. The imports and PyTorch's own
start of CUDA are not timed, but making the `Preprocess` is.
"""

import io
import os
import statistics
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image

from wall_clock import Clock


def first_call(source: str, clock: Clock, cache: str) -> float:
    # cuframe finds its cache on import. The second cache is the driver's.
    os.environ["XDG_CACHE_HOME"] = cache
    os.environ["CUDA_CACHE_PATH"] = cache
    import cuframe

    pixels = np.random.default_rng(1).integers(0, 256, (375, 500, 3), np.uint8)
    tensor = torch.from_numpy(pixels).to(clock.device)
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG")
    pictures = [tensor if source == "tensor" else jpeg.getvalue()]
    clock.wait()
    return clock.seconds_a_call(
        lambda: cuframe.Preprocess(224, device=clock.device)(pictures)
    )


def in_a_new_process(source: str, clock: Clock) -> float:
    with (
        TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, get_context("fork")) as process,
    ):
        return process.submit(first_call, source, clock, cache).result()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    clock = Clock(options.device)
    for source in "tensor", "jpeg":
        times = [in_a_new_process(source, clock) for _ in range(options.rounds)]
        print(f"{source}\t{statistics.median(times):.2f}", flush=True)
    # This comes last, since CUDA does not work in the fork of a process that used it.
    print(f"# {clock.describe()}")


if __name__ == "__main__":
    main()
