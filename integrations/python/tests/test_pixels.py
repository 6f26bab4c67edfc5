"""Preprocess against Pillow and PyTorch, and the way back to the source."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from cuframe import Frame, Preprocess

CLOSE = {"atol": 1e-5}


@pytest.mark.parametrize("curve", ["nearest", "bilinear", "bicubic", "lanczos"])
def test_pictures_of_any_sizes_are_pillows(photos, pillow, curve):
    # At this size no centre lies between two samples, where Pillow's nearest may take either.
    batch = Preprocess((32, 64), interpolation=curve)(photos)
    assert_allclose(batch, [pillow(photo, (32, 64), curve) for photo in photos], **CLOSE)


@pytest.mark.parametrize("curve", ["bilinear", "bicubic"])
def test_with_no_antialiasing_they_are_pytorchs(photos, curve):
    source = torch.from_numpy(photos[1]).permute(2, 0, 1)[None] / 255
    wanted = torch.nn.functional.interpolate(source, (23, 17), mode=curve)
    assert_allclose(Preprocess((23, 17), interpolation=curve, antialias=False)(source), wanted, atol=1e-4)


@pytest.mark.parametrize(
    "sizes", [(10, 5), (7, 3), (3, 7), (64, 64), (480, 224), (1999, 333), (4032, 1024)], ids=str
)
def test_with_no_antialiasing_nearest_takes_left_edges(sizes):
    length, scaled = sizes
    ramp, wanted = np.arange(length, dtype="u2")[None].repeat(2, 0), np.arange(scaled) * length // scaled

    def codes(size, picture, **arguments):
        prepare = Preprocess(size, interpolation="nearest", antialias=False)
        return (prepare(picture, **arguments)[0, 0].ravel() * 65535).round()

    assert_array_equal(codes((1, scaled), ramp), wanted)
    assert_array_equal(codes((scaled, 1), ramp.T.copy()), wanted)
    assert_array_equal(codes((1, scaled), ramp, flips=[True]), wanted[::-1])
    framed = np.pad(ramp, 9, constant_values=60000)
    assert_array_equal(codes((1, scaled), framed, boxes=[[0, 9, 9, 9 + length, 11]]), wanted)


def test_with_no_antialiasing_a_nearest_letterbox_is_pytorchs(photos):
    source = torch.from_numpy(photos[0]).permute(2, 0, 1)[None]
    wanted = torch.nn.functional.pad(torch.nn.functional.interpolate(source, (15, 20)), (0, 0, 2, 3))
    prepare = Preprocess(20, fit="letterbox", interpolation="nearest", antialias=False, dtype="uint8")
    assert_array_equal(prepare(source), wanted)


def test_with_no_antialiasing_lanczos_has_opencvs_four_lobes(photos):
    row = photos[0][:1, :, 0] // 2 + 64
    distances = (np.arange(23)[:, None] + 0.5) * 64 / 23 - 0.5 - np.arange(64)
    weights = np.sinc(distances) * np.sinc(distances / 4) * (abs(distances) < 4)
    wanted = weights @ row[0] / weights.sum(1) / 255
    made = Preprocess((1, 23), interpolation="lanczos", antialias=False)(row)[0, 0, 0]
    # The first and the last pixel have taps beyond the edge.
    assert_allclose(made[1:-1], wanted[1:-1], **CLOSE)


@pytest.mark.parametrize("fit", ["letterbox", "letterbox_top_left"])
@pytest.mark.parametrize(("rounding", "rows"), [(None, 301), ("nearest", 301), ("torchvision", 300)])
def test_a_letterbox_rounds_to_the_nearest_pixel_unless_told(fit, rounding, rows):
    # 478 rows of 509 become 300.51 rows of 320.
    batch = Preprocess(320, fit=fit, rounding=rounding)(np.full((478, 509), 255, "u1"))
    assert batch[0, 0].any(1).sum() == rows


def test_a_centre_crop_rounds_as_torchvision_does(photos, pillow):
    # 64x48 becomes 42x32, and not 43x32. Its margins of 11 and 1 start at 6 and 0.
    prepare = Preprocess(31, fit="center_crop", resize=32, mean=0.5, std=(0.2, 0.25, 0.5))
    wanted = (pillow(photos[0], (32, 42))[:, :31, 6:37] - 0.5) / np.reshape([0.2, 0.25, 0.5], (3, 1, 1))
    assert_allclose(prepare(photos[:1])[0], wanted, atol=1e-4)


@pytest.mark.parametrize(("fit", "top"), [("letterbox", 4), ("letterbox_top_left", 0)])
def test_a_letterbox_and_the_way_back(photos, pillow, fit, top):
    prepare, wanted = Preprocess(32, fit=fit, pad=(114, 0, 255)), np.zeros((3, 32, 32))
    wanted[:] = np.reshape([114 / 255, 0, 1], (3, 1, 1))
    wanted[:, top : top + 24] = pillow(photos[0], (24, 32))
    assert_allclose(prepare(photos[:1])[0], wanted, **CLOSE)
    found = torch.tensor([[0, top, 32, top + 24], [8, top + 1, 9, top + 2]])
    assert prepare.to_source(found, (48, 64)).tolist() == [[0, 0, 64, 48], [16, 2, 18, 4]]


def test_boxes_are_cut_out_flipped_and_mapped_back(photos, pillow):
    prepare = Preprocess((8, 10))
    batch = prepare(photos, boxes=[(1, 10, 20, 50, 36), (0, 2.5, 0.25, 22.5, 9)], flips=[0, 2])
    assert_allclose(batch[0], pillow(photos[1][20:36, 10:50], (8, 10)), **CLOSE)
    assert_allclose(
        batch[1], pillow(photos[0][:9, 2:23], (8, 10), box=(0.5, 0.25, 20.5, 9))[..., ::-1], **CLOSE
    )
    assert prepare.to_source([1, 2, 3, 4], box=(10, 20, 50, 36), flip=True).tolist() == [38, 24, 46, 28]


def test_no_pictures_or_no_boxes_make_an_empty_batch(photos):
    assert Preprocess(4)([]).shape == Preprocess(4)(photos, boxes=[]).shape == (0, 3, 4, 4)


@pytest.mark.parametrize("dtype", ["uint8", np.float16, torch.bfloat16, np.dtype("f4")])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("channels", ["rgb", "bgr", "gray"])
def test_each_type_layout_and_order(photos, pillow, dtype, layout, channels):
    batch = Preprocess((5, 7), dtype=dtype, layout=layout, channels=channels)([torch.from_numpy(photos[0])])
    rgb = pillow(photos[0], (5, 7))
    wanted = {"rgb": rgb, "bgr": rgb[::-1], "gray": np.tensordot([[0.299, 0.587, 0.114]], rgb, 1)}[channels]
    made = batch[0].float() / (255 if dtype == "uint8" else 1)
    assert_allclose(made if layout == "NCHW" else made.permute(2, 0, 1), wanted, atol=0.003)


def test_hdr_is_tone_mapped_and_sdr_is_not():
    def gray(code, **tags):
        return Frame(np.repeat(np.array([code, code, 512], "u2") << 6, 4).reshape(3, 4), "p010le", **tags)

    # 573 is white in PQ, and 0.58 as it is coded.
    batch = Preprocess(1, dtype="uint8")([gray(573, transfer="pq"), gray(573), gray(573, transfer="bt709")])
    assert batch[:, 0, 0, 0].tolist() == [213, 148, 148]


@pytest.mark.parametrize(
    ("primaries", "matrix"),
    [
        (None, np.eye(3)),
        ("smpte170m", np.eye(3)),
        # To BT.709, in linear light. The second is from ITU-R BT.2407.
        ("p3", [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),
        ("bt2020", [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]),
    ],
)
def test_only_wide_primaries_are_converted(primaries, matrix):
    color = np.array([180, 120, 90], "u1")
    frame = Frame(np.tile(color, (8, 8, 1)), primaries=primaries, transfer="bt709")
    wanted = (matrix @ (color / 255) ** 2.4) ** (1 / 2.4)
    assert_allclose(Preprocess(1)(frame).ravel(), wanted, atol=0.0015)
