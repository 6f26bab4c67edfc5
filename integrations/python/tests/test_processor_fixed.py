"""Preprocess.from_processor against the image processors of Transformers."""

import functools
import pickle

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cuframe import Preprocess, Processor
from cuframe._processor import trial
from cuframe._processor.families import FAMILIES

LARGE_STRIPS = {
    "do_pan_and_scan": True,
    "pan_and_scan_min_crop_size": 900,
    "pan_and_scan_max_num_crops": 4,
    "pan_and_scan_min_ratio_to_activate": 1.2,
}


def processor(kind, **settings):
    return getattr(transformers, f"{kind}ImageProcessorPil")(**settings)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ViT", {}),
        ("ViT", {"size": {"height": 40, "width": 60}, "do_normalize": False, "resample": 1}),
        ("ViT", {"do_rescale": False, "image_mean": 128, "image_std": 64}),
        ("CLIP", {}),
        ("Siglip", {"rescale_factor": 1 / 127.5}),
        ("Bit", {"size": {"shortest_edge": 256}}),
        ("ConvNext", {"size": {"shortest_edge": 224}}),
        ("ConvNext", {}),
    ],
    ids=str,
)
def test_each_is_reproduced(photos, kind, settings):
    # These are smooth and keep clear of black and white, as Pillow clips between its two passes.
    sizes = (451, 300), (333, 500)
    images = [
        Image.fromarray(photo // 2 + 64).resize(size) for photo, size in zip(photos[:2], sizes, strict=True)
    ]
    theirs = processor(kind, **settings)
    wanted = theirs(images, return_tensors="np")["pixel_values"]
    # Pillow rounds to 8 bits after each pass.
    code = (theirs.rescale_factor if theirs.do_rescale else 1) / (
        np.min(theirs.image_std) if theirs.do_normalize else 1
    )
    assert_allclose(Preprocess.from_processor(theirs)(images), wanted, atol=1.2 * code)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("Siglip2", {}, "use cuframe.Processor"),
        ("Detr", {}, "use cuframe.Processor"),
        ("GotOcr2", {"crop_to_patches": True}, "use cuframe.Processor"),
        ("ViT", {"do_resize": False}, "use cuframe.Processor"),
        ("CLIP", {"do_center_crop": False}, "use cuframe.Processor"),
        ("ViT", {"resample": 5}, "its resample"),
        ("Gemma3", LARGE_STRIPS, "its do_pan_and_scan"),
    ],
    ids=str,
)
def test_what_would_differ_is_refused(kind, settings, message):
    with pytest.raises(ValueError, match=f"^processor: .*{message}"):
        Preprocess.from_processor(processor(kind, **settings))


@pytest.mark.parametrize("name", [name for name in FAMILIES if name.endswith("ImageProcessor")])
def test_it_takes_every_fixed_size_that_processor_does(name, smooth):
    ours = Processor(getattr(transformers, name)(**({"apply_ocr": False} if "LayoutLM" in name else {})))
    blanks = [np.zeros((*size, 3), "u1") for size in ((300, 451), (600, 200), (224, 224))]
    shapes = {ours.plan(blank)["pixel_values"] for blank in blanks}
    if len(shapes) > 1 or len(next(iter(shapes))) != 4:
        with pytest.raises(ValueError, match="use cuframe.Processor"):
            Preprocess.from_processor(ours)
        return
    wanted = ours(smooth, return_tensors="np")
    wanted = wanted if isinstance(wanted, np.ndarray) else wanted.pixel_values
    errors = np.abs(Preprocess.from_processor(ours)(smooth) - wanted) / np.ptp(wanted)
    # A crop that is a box does not read the picture beyond it, which shows in the outermost pixels.
    assert errors[..., 3:-3, 3:-3].max() < 0.002 and errors.mean() < 0.0005


def test_a_geometry_that_is_no_fit_serves_every_method(smooth, tmp_path):
    theirs = processor("Sam", size={"longest_edge": 64}, pad_size=64)
    prepare = pickle.loads(pickle.dumps(Preprocess.from_processor(theirs)))
    tall = np.ascontiguousarray(smooth[:, :150])
    wanted = pixel_values(theirs, [smooth, np.ascontiguousarray(tall[:, ::-1])])
    Image.fromarray(tall).save(tmp_path / "tall.png")
    call = {"images": [smooth, tmp_path / "tall.png"], "flips": [False, True]}
    for made in prepare(**call), *prepare.map([call]):
        assert_allclose(made, wanted, atol=1.2 / 255 / 0.224)
    labels = prepare.labels([np.ones((300, 451), "u1"), np.ones((300, 150), "u1")], flips=[False, True])
    assert_array_equal(labels == 1, wanted[:, 0] != 0)
    assert_allclose(prepare.to_source([0, 0, 32, 64], (300, 150)), [0, 0, 150, 300], atol=1e-3)
    points = np.array([[[451, 300]], [[0, 300]]], "f4")
    placed = prepare.to_batch(points, [(300, 451), (300, 150)], flip=[False, True])
    assert_allclose(placed, [[[64, 43]], [[32, 64]]], atol=1e-3)
    with pytest.raises(ValueError, match="^boxes"):
        prepare(smooth, [[0, 0, 0, 9, 9]])
    with pytest.raises(ValueError, match="^size"):
        Preprocess.from_processor(theirs, size=32)


def test_a_limit_on_the_longer_side_is_followed(smooth):
    theirs = processor("CLIP", size={"shortest_edge": 32, "longest_edge": 200}, crop_size=32)
    strip = smooth[:40]
    assert np.abs(Preprocess.from_processor(theirs)(strip) - pixel_values(theirs, [strip])).mean() < 0.02


@pytest.mark.parametrize("kind", ["CLIPImageProcessor", "CLIPImageProcessorPil"])
@pytest.mark.parametrize(
    "settings",
    [
        {"data_format": "channels_last"},
        {"input_data_format": "channels_first"},
        {"device": "cuda:99"},
        {"image_mean": [0.5], "image_std": [0.5]},
    ],
    ids=str,
)
def test_an_untested_version_is_tried_whatever_input_it_expects(smooth, kind, settings, monkeypatch):
    make = functools.partial(
        getattr(transformers, kind), size=32, crop_size=32, image_mean=0.5, image_std=0.5
    )
    wanted = Preprocess.from_processor(make())(smooth)
    monkeypatch.setattr(trial, "TESTED_VERSIONS", ())
    monkeypatch.setattr(trial, "_passed", set())
    assert_array_equal(Preprocess.from_processor(make(**settings))(smooth), wanted)


def test_a_picture_may_be_made_square_first(smooth):
    theirs = processor("Llava", do_pad=True)
    assert np.abs(Preprocess.from_processor(theirs)(smooth) - pixel_values(theirs, [smooth])).mean() < 0.01


@pytest.fixture
def smooth(photos):
    return np.array(Image.fromarray(photos[0] // 2 + 64).resize((451, 300)))


def pixel_values(theirs, images):
    return np.stack([np.asarray(picture) for picture in theirs(images)["pixel_values"]])


@pytest.mark.parametrize("kind", ["CLIPImageProcessor", "CLIPImageProcessorPil", "ViTImageProcessor"])
@pytest.mark.parametrize(("do_rescale", "white"), [(True, 255), (False, 1)])
def test_floats_are_read_as_the_processor_reads_them(smooth, kind, do_rescale, white):
    theirs, floats = getattr(transformers, kind)(do_rescale=do_rescale), smooth.astype("f4") / (255 / white)
    ours = pickle.loads(pickle.dumps(Preprocess.from_processor(theirs)))
    # Pillow also truncates floats to 8 bits before it scales them.
    assert_allclose(ours(floats), pixel_values(theirs, [floats]), atol=2.2 / 255 / min(theirs.image_std))


def test_floats_and_integers_may_share_a_batch(smooth):
    ours = Preprocess.from_processor(processor("CLIP"))
    integers = [smooth, smooth[::-1], smooth[:200], smooth[:, 99:]]
    mixed = [integers[0], integers[1].astype("f4"), integers[2].astype("f4"), integers[3]]
    for boxes in None, [[picture, 5, 5, 100, 150] for picture in (2, 0, 3, 1, 1)]:
        assert_allclose(ours(mixed, boxes), ours(integers, boxes), atol=1e-4)


def test_torch_compile_reads_floats_as_the_processor_does(smooth):
    ours, floats = Preprocess.from_processor(processor("ViT")), torch.from_numpy(smooth).float()
    compiled = torch.compile(lambda picture: ours(picture), fullgraph=True, backend="aot_eager")
    assert_allclose(compiled(floats), ours(smooth), atol=1e-4)


@pytest.mark.parametrize("kind", ["CLIPImageProcessor", "CLIPImageProcessorPil", "SiglipImageProcessorPil"])
@pytest.mark.parametrize(
    "given",
    [Image.fromarray, np.asarray, lambda rgba: torch.from_numpy(rgba).permute(2, 0, 1).contiguous()],
    ids=["Pillow", "HWC", "CHW"],
)
def test_alpha_is_read_as_the_processor_reads_it(smooth, kind, given):
    theirs, rgba = getattr(transformers, kind)(), np.dstack([smooth, smooth[::-1, :, 0]])
    try:
        wanted = pixel_values(theirs, [given(rgba)])
    except ValueError as error:
        # Transformers 5.17 takes alpha only in a Pillow image. Ours reads an array like that image.
        assert "channel dimension" in str(error)
        wanted = pixel_values(theirs, [Image.fromarray(rgba)])
    # The processor also rounds to 8 bits when it flattens.
    code = 1 / 255 / min(theirs.image_std)
    assert_allclose(Preprocess.from_processor(theirs)(given(rgba)), wanted, atol=2.2 * code)


def test_a_version_that_drops_alpha_is_followed_too(smooth, monkeypatch):
    kind = transformers.CLIPImageProcessorPil
    monkeypatch.setattr(kind, "convert_to_rgb", lambda self, image, **_: np.array(image.convert("RGB")))
    ours = Preprocess.from_processor(kind())
    assert_allclose(ours(Image.fromarray(np.dstack([smooth, smooth[..., 0]]))), ours(smooth), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "overrides", "same"),
    [
        ("ViT", {"size": (40, 60)}, {"size": {"height": 40, "width": 60}}),
        ("CLIP", {"size": (224, 224)}, {}),
        ("CLIP", {"size": 336, "resize": 336}, {"size": {"shortest_edge": 336}, "crop_size": 336}),
        ("CLIP", {"resize": 256}, {"size": {"shortest_edge": 256}}),
        ("CLIP", {"mean": 0.1, "std": 0.7}, {"image_mean": 0.1, "image_std": 0.7}),
    ],
    ids=str,
)
def test_overrides_are_honoured(smooth, kind, overrides, same):
    wanted = Preprocess.from_processor(processor(kind, **same))(smooth)
    assert_allclose(Preprocess.from_processor(processor(kind), **overrides)(smooth), wanted, atol=1e-6)


@pytest.mark.parametrize("kind", ["CLIP", "DeiT"])
@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_another_fit_replaces_the_scaling_and_the_crop(smooth, kind, fit):
    theirs = processor(kind)
    plain = Preprocess(48, fit=fit, interpolation="bicubic", mean=theirs.image_mean, std=theirs.image_std)
    boxes = [[0, 10, 20, 310, 220]]
    made = Preprocess.from_processor(theirs, fit=fit, size=48)(smooth, boxes)
    assert_allclose(made, plain(smooth, boxes), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "overrides", "name"),
    [
        ({}, {"size": 336}, "size"),
        ({}, {"size": 112}, "size"),
        ({}, {"resize": 112}, "resize"),
        ({}, {"size": (200, 336), "resize": 256}, "resize"),
        ({}, {"fit": "letterbox", "resize": 256}, "resize"),
        ({}, {"dtype": "uint8"}, "mean and std"),
        ({}, {"pad": 114}, "pad"),
        ({"do_normalize": False}, {"dtype": "uint8"}, "dtype"),
        ({"do_rescale": False}, {"mean": 0.5}, "mean"),
    ],
    ids=str,
)
def test_overrides_that_cannot_be_honoured_are_refused(smooth, settings, overrides, name):
    with pytest.raises(ValueError, match=f"^{name}:"):
        Preprocess.from_processor(processor("CLIP", **settings), **overrides)(smooth.astype("f4"))


@pytest.mark.model
def test_resnet_finds_the_same_class_in_real_photos():
    import skimage.data

    names = [
        "astronaut",
        "brick",
        "camera",
        "chelsea",
        "coffee",
        "coins",
        "grass",
        "gravel",
        "hubble_deep_field",
        "rocket",
    ]
    photos = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in names]
    theirs = transformers.ConvNextImageProcessorPil.from_pretrained("microsoft/resnet-50")
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    batches = theirs(photos, return_tensors="np")["pixel_values"], Preprocess.from_processor(theirs)(photos)
    with torch.inference_mode():
        wanted, found = (model(torch.from_numpy(batch)).logits.argmax(1).tolist() for batch in batches)
    assert found == wanted and len(set(found)) >= 8
