"""Pictures of noise, and what Pillow makes of them."""

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def photos():
    random = np.random.default_rng(1)
    return [random.integers(0, 256, (*size, 3), "u1") for size in ((48, 64), (100, 67), (13, 9))]


@pytest.fixture
def pillow():
    def resized(photo, size, curve="bilinear", box=None):
        """CHW from 0 to 1. Pillow works in floats here, so that it does not round between its passes."""
        planes = (Image.fromarray(photo[..., c].astype("f4")) for c in range(3))
        made = [plane.resize(size[::-1], Image.Resampling[curve.upper()], box) for plane in planes]
        return np.stack(made).clip(0, 255) / 255

    return resized
