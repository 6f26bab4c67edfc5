"""Random boxes, and the standardisation that follows them in a model's batch."""

import math
from random import Random
from typing import NamedTuple

# ImageNet's, for values from 0 to 1.
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

# Width and height.
Size = tuple[int, int]


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def area(self) -> int:
        return (self.right - self.left) * (self.bottom - self.top)


def draw_imagenet_size(rng: Random) -> Size:
    return rng.randint(300, 700), rng.randint(250, 600)


def draw_crop_size(rng: Random, picture: Size) -> Size:
    """From 8% to all of the picture, in about the shapes of `RandomResizedCrop`."""
    width, height = picture
    area = rng.uniform(0.08, 1) * width * height
    aspect = rng.uniform(0.75, 1.33)
    return (
        min(width, round(math.sqrt(area * aspect))),
        min(height, round(math.sqrt(area / aspect))),
    )


def draw_box(rng: Random, picture: Size, crop: Size) -> Box:
    left = rng.randint(0, picture[0] - crop[0])
    top = rng.randint(0, picture[1] - crop[1])
    return Box(left, top, left + crop[0], top + crop[1])
