"""Random boxes for training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# After so many boxes that do not fit, a picture gets its middle.
_TRIES = 10


def random_resized_crops(
    sizes: Any,
    scale: Sequence[float] = (0.08, 1),
    ratio: Sequence[float] = (3 / 4, 4 / 3),
    seed: int | np.random.Generator | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """A box and a flip for each picture, drawn as by torchvision's RandomResizedCrop and a coin.

    Args:
        sizes: Rows of height and width, as `cuframe.sizes` gives them.
        scale: The least and the most of a picture's area that its box has.
        ratio: The least and the most of a box's width over its height.
        seed: With none, each call draws afresh from the system, so forked workers differ.

    Returns:
        `boxes` and `flips` for `Preprocess`.
    """
    sizes = np.asarray(sizes, np.float64)
    if sizes.shape[1:] != (2,) or not (np.isfinite(sizes) & (sizes >= 0)).all():
        raise ValueError("sizes: it must have a row of height and width for each picture")
    for name, bounds in ("scale", scale), ("ratio", ratio):
        if len(bounds) != 2 or not 0 < bounds[0] <= bounds[1] < np.inf:
            raise ValueError(f"{name}: it must be two positive numbers, the smaller first, not {bounds}")
    random = np.random.default_rng(seed)
    # A file that could not be read has a size of zero.
    heights, widths = np.maximum(sizes, 1).T
    tries = (_TRIES, len(sizes))
    areas = random.uniform(scale[0], scale[1], tries) * heights * widths
    ratios = np.exp(random.uniform(np.log(ratio[0]), np.log(ratio[1]), tries))
    sides = np.sqrt([areas * ratios, areas / ratios]).round()
    wholes = np.stack([widths, heights])
    fits = ((sides > 0) & (sides <= wholes[:, None])).all(0)
    pictures = np.arange(len(sizes))
    drawn = sides[:, fits.argmax(0), pictures]

    nearest = (widths / heights).clip(ratio[0], ratio[1])
    middle = np.minimum(wholes, np.maximum(np.stack([heights * nearest, widths / nearest]).round(), 1))
    is_drawn = fits.any(0)
    box_sides = np.where(is_drawn, drawn, middle)
    room = wholes - box_sides
    corners = np.where(is_drawn, np.floor(random.random(room.shape) * (room + 1)), room // 2)
    boxes = np.column_stack([pictures, *corners, *(corners + box_sides)]).astype(np.float32)
    return boxes, random.random(len(sizes)) < 0.5
