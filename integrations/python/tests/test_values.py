"""Floats, alpha, gray, and the scale of mean and std."""

import io

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cuframe import Filter, Frame, Preprocess

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

prepare = Preprocess((6, 8))


@pytest.fixture
def logo(photos):
    """RGBA, with every opacity."""
    return np.dstack([photos[0], photos[0][::-1, :, 0]])


def on_white(rgba):
    opacity = rgba[..., 3:] / 255
    return (rgba[..., :3] / 255 * opacity + 1 - opacity).astype("f4")


@pytest.mark.parametrize(("low", "high"), [(0, 255), (-1, 1), (300, 9000)])
@pytest.mark.parametrize("curve", ["bilinear", "bicubic"])
def test_floats_keep_their_range(photos, low, high, curve):
    source = torch.from_numpy(photos[0]).permute(2, 0, 1)[None] / 255 * (high - low) + low
    wanted = torch.nn.functional.interpolate(source, (20, 30), mode=curve, antialias=True)
    assert_allclose(Preprocess((20, 30), interpolation=curve)(source), wanted, atol=1e-5 * high)


def test_a_filter_moves_a_depth_map_unchanged(photos):
    depth = photos[0][..., 0] * np.float32(37.3) - 5
    assert_array_equal(Filter("hflip")(depth), depth[:, ::-1])


@pytest.mark.parametrize("settings", [{"mean": MEAN, "std": STD}, {"mean": MEAN}, {"std": 255}], ids=str)
def test_a_mean_or_std_for_codes_is_right_for_floats_and_refused_for_integers(photos, settings):
    for_255, floats = Preprocess((6, 8), **settings), photos[0].astype("f4")
    mean, std = (np.reshape(settings.get(*named), (-1, 1, 1)) for named in (("mean", 0), ("std", 1)))
    assert_allclose(for_255(floats), (prepare(photos[0]) * 255 - mean) / std, atol=1e-3)
    for images in photos[0], photos[0].astype("u2"), Frame(photos[0][..., 0], "nv12"), [floats, photos[0]]:
        with pytest.raises(ValueError, match="mean and std: .* divide both by 255"):
            for_255(images)
    with pytest.raises(ValueError, match="pad: floats that may run to 255"):
        Preprocess(8, fit="letterbox", pad=114, **settings)(floats)


@pytest.mark.parametrize("size", [8, 576, 577, (32, 1280)], ids=str)
def test_gray_has_pillows_weights_at_every_size(size):
    red = Image.new("RGB", (16, 16), "red")
    assert (Preprocess(size, channels="gray", dtype="uint8")(red) == red.convert("L").getpixel((0, 0))).all()


def as_png(image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", **options)
    return Image.open(file)


# Each is an image with another kind of transparency.
TRANSPARENT = {
    "RGBA": lambda image: image,
    "premultiplied": lambda image: image.convert("RGBa"),
    "LA": lambda image: image.convert("LA"),
    "PA": lambda image: image.quantize().convert("PA"),
    "a palette with alpha": lambda image: image.quantize(),
    "a PNG's palette": lambda image: as_png(image.quantize()),
    "a clear index": lambda image: as_png(image.convert("RGB").quantize(4), transparency=1),
    "a clear gray": lambda image: as_png(image.convert("L").point(lambda gray: gray & 128), transparency=0),
    "a clear colour": lambda image: as_png(
        image.convert("RGB").point(lambda code: code & 128), transparency=(0, 0, 0)
    ),
}


@pytest.mark.parametrize("kind", TRANSPARENT)
def test_pillows_alpha_is_flattened_on_white(logo, kind):
    image = TRANSPARENT[kind](Image.fromarray(logo))
    batch, flipped = prepare(image), Filter("hflip")(image)
    rgba = np.array(image.convert("RGBA"))
    assert rgba[..., 3].min() < 128
    assert_allclose(batch, prepare(on_white(rgba)), atol=1e-5)
    assert_array_equal(flipped, rgba[:, ::-1])


def test_premultiplied_gray_and_deep_gray_keep_their_transparency():
    deep = as_png(Image.fromarray(np.array([[1000, 40000]], "u2")), transparency=1000)
    assert_allclose(Preprocess((1, 2))(deep)[0, 0, 0], [1, 40000 / 65535], atol=1e-5)
    assert_allclose(Preprocess(1)(Image.new("La", (2, 2), (0, 51))), 0.8, atol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)], ids=str)
def test_an_arrays_fourth_channel_counts_only_with_a_tag(logo, dtype, axes):
    given = logo.transpose(axes).astype(dtype, order="C") * (np.iinfo(dtype).max // 255)
    assert_allclose(prepare(given), prepare(logo[..., :3]), atol=1e-5)
    assert_allclose(prepare(Frame(given, alpha="straight")), prepare(on_white(logo)), atol=1e-5)


def test_a_pillow_images_orientation_is_not_applied(photos):
    exif = Image.Exif()
    exif[274] = 6
    assert_array_equal(prepare(as_png(Image.fromarray(photos[0]), exif=exif)), prepare(photos[0]))
