"""Regions of different sizes in one array, which `Processor` is built on."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image

from cuframe._placer import Patches, Place, Placer

CLOSE = {"atol": 0.003}


@pytest.fixture(params=["arrays", "images", "files", "mixed"])
def given(request, encoded, put, tmp_path):
    files, pixels = encoded
    (path := tmp_path / "photo").write_bytes(files[1])
    return {
        "arrays": list(map(put, pixels)),
        "images": list(map(Image.fromarray, pixels)),
        "files": files,
        "mixed": [files[0], path, put(pixels[2])],
    }[request.param]


def test_each_region_has_its_own_size_and_place(given, encoded, device, pillow):
    pixels = encoded[1]
    placer = pickle.loads(pickle.dumps(Placer(pad=51, device=device, library="torch")))
    pictures = placer.read(given)
    assert pictures.sizes == [picture.shape[:2] for picture in pixels]
    places = [
        Place(1, (30, 40), (10, 12), 0, corner=(-5, -7)),
        Place(0, (6, 8), (10, 12), 360, corner=(1, 2)),
        Place(1, (5, 6), (10, 12), 720, box=(0, 0, 100, 67), rect=(2, 3, 5, 7)),
        Place(2, (10, 12), (10, 12), 1440),
    ]
    want = np.zeros((5, 3, 10, 12))
    want[0] = pillow(pixels[1], (30, 40))[:, 5:15, 7:19]
    want[1] = want[2, :, 2:7, 3:10] = 0.2
    want[1, :, 1:7, 2:10] = pillow(pixels[0], (6, 8))
    want[2, :, 2:7, 3:9] = pillow(pixels[1], (5, 6))
    want[4] = pillow(pixels[2], (10, 12))
    assert_allclose(placer.run(pictures, places, want.shape, clear=True).cpu(), want, **CLOSE)


def test_pictures_fill_the_frames_of_patches(given, encoded, device, pillow):
    placer = Placer(device=device, library="torch")
    places = [
        Place(source, (8, 12), (8, 12), n // 2 * 576, time=n % 2) for n, source in enumerate((1, 0, 2, 2))
    ]
    got = placer.run(placer.read(given), places, (48, 24), Patches((2, 2), merge=2, frames=2))
    frames = np.stack([pillow(encoded[1][n], (8, 12)) for n in (1, 0, 2, 2)])
    want = frames.reshape(2, 2, 3, 2, 2, 2, 3, 2, 2).transpose(0, 3, 6, 4, 7, 2, 1, 5, 8)
    assert_allclose(got.cpu(), want.reshape(48, 24), **CLOSE)


def test_padding_may_be_zeros_that_are_not_standardised(photos):
    placer = Placer(pad=None, mean=0.5, std=0.5, floats_run_to_255=True)
    pictures = placer.read([photos[0], photos[0].astype("f4")])
    places = [Place(n, (2, 4), (4, 4), 48 * n) for n in range(2)]
    got = placer.run(pictures, places, (2, 3, 4, 4), library="torch")
    assert isinstance(got, torch.Tensor) and got[:, :, :2].all() and not got[:, :, 2:].any()
    assert_allclose(got[1], got[0], atol=1e-4)


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ([Place(3, (4, 4), (4, 4))], "names picture 3"),
        ([Place(0, (4, 4), (4, 4), 49)], "need 388 bytes, but the output has 384"),
        ([Place(0, (4, 4), (4, 4), 2**63)], "but the output has 384"),
        ([Place(0, (4, 4), (4, 4)), Place(1, (4, 4), (4, 4), 47)], "overlap"),
        ([Place(0, (4, 4), (4, 4), box=(0, 0, 0, 0))], "it is empty"),
    ],
)
def test_wrong_places(photos, places, message):
    placer = Placer()
    with pytest.raises(ValueError, match=f"^places.*{message}"):
        placer.run(placer.read(photos), places, (96,))


def test_a_bad_file_is_named(photos):
    with pytest.raises(ValueError, match=r"^images\[1\]: "):
        Placer().read([photos[0], b"<html>"])
