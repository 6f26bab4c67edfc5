#!/usr/bin/env python3
"""Times Pillow on the jobs of `cuda-filters/benches/photo.rs`, in microseconds.

It needs Pillow and NumPy, and no GPU.
"""

import statistics
import timeit
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 224
MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
STD = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)
SCALE, BIAS = 1 / (255 * STD), -MEAN / STD
CURVES = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def prepare(
    photo: Image.Image, curve: Image.Resampling, tensor: NDArray[np.float32]
) -> None:
    resized = np.asarray(photo.resize((SIDE, SIDE), curve))
    np.multiply(resized.transpose(2, 0, 1), SCALE, out=tensor)
    tensor += BIAS


def main() -> None:
    random, tensor = np.random.default_rng(1), np.empty((3, SIDE, SIDE), np.float32)
    for width, height in (500, 375), (1920, 1080), (4032, 3024):
        photo = Image.fromarray(random.integers(0, 256, (height, width, 3), np.uint8))
        for name, curve in CURVES.items():
            work = partial(prepare, photo, curve, tensor)
            seconds = statistics.median(timeit.repeat(work, repeat=25, number=1))
            print(f"{width}x{height} {name}", f"{seconds * 1e6:.0f}", sep="\t")


if __name__ == "__main__":
    main()
