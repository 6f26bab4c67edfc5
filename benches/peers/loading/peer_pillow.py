"""Pillow, in a process for each core. Its pictures stay in those, as bytes."""

import io
import multiprocessing

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crops import Box
from loading.photos import Photo, PhotoJob
from wall_clock import Clock

# Several batches go to the pool at once, so that its processes are seldom idle.
BATCHES_IN_A_CALL = 8

# The processes inherit the files, so that only their numbers go through a pipe.
inherited: list[Photo] = []


def load(file: bytes, box: Box, side: int) -> NDArray[np.uint8]:
    picture = Image.open(io.BytesIO(file))
    if box == Box(0, 0, *picture.size):
        # This lets libjpeg decode at a half, a quarter or an eighth of the size.
        picture.draft("RGB", (2 * side, 2 * side))
        box = Box(0, 0, *picture.size)
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR, box))


def load_inherited(number: int, side: int) -> None:
    load(*inherited[number], side)


def photos(job: PhotoJob, clock: Clock) -> float:
    inherited[:] = zip(*job.read(), strict=True)
    tasks = [(number, job.side) for number in range(len(inherited))] * BATCHES_IN_A_CALL
    with multiprocessing.get_context("fork").Pool() as pool:
        return clock.rate(lambda: pool.starmap(load_inherited, tasks), len(tasks))
