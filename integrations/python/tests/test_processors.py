"""Preprocess against the image processors of Transformers."""

import numpy as np
import pytest
import transformers
from numpy.testing import assert_allclose
from PIL import Image

from cuframe import Preprocess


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
    ("kind", "settings", "name"),
    [
        ("Siglip2", {}, "Siglip2ImageProcessor"),
        ("ViT", {"do_resize": False}, "do_resize"),
        ("ViT", {"do_pad": True}, "do_pad"),
        ("ViT", {"resample": 5}, "resample"),
        ("ViT", {"do_center_crop": True, "crop_size": 100}, "crop_size"),
        ("CLIP", {"do_center_crop": False}, "do_center_crop"),
        ("CLIP", {"crop_size": 300}, "crop_size"),
        ("CLIP", {"size": {"shortest_edge": 224, "longest_edge": 300}}, "size"),
    ],
    ids=str,
)
def test_what_would_differ_is_refused_by_name(kind, settings, name):
    with pytest.raises(ValueError, match=f"processor: (its|a) {name}"):
        Preprocess.from_processor(processor(kind, **settings))


@pytest.mark.model
def test_resnet_finds_the_same_class_in_real_photos():
    import skimage.data
    import torch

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
