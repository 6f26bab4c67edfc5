"""Pictures of noise, what Pillow makes of them, and the devices that tests run on."""

import io
import os

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

# JAX would take three quarters of the GPU's memory, and starve the other processes that use it.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def put(device):
    return lambda values: torch.as_tensor(np.array(values)).to(device)


@pytest.fixture
def encoded(photos):
    """The photos as files, and their pixels. The first is a PNG, and the second a JPEG with a turn."""
    files = []
    pixels = []
    for photo, kind, turn in zip(photos, ("PNG", "JPEG", "JPEG"), (1, 6, 1), strict=True):
        exif = Image.Exif()
        exif[274] = turn
        Image.fromarray(photo).save(file := io.BytesIO(), kind, exif=exif)
        files.append(file.getvalue())
        pixels.append(np.array(ImageOps.exif_transpose(Image.open(file))))
    return files, pixels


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
