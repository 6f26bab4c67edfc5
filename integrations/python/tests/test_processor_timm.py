"""Preprocess.from_timm against the transforms that timm makes from a config."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision.transforms import functional

from cuframe import Preprocess

CONFIG = {"input_size": (3, 48, 48), "mean": (0.4, 0.5, 0.6), "std": (0.5, 0.4, 0.3), "crop_pct": 0.8}
VARIANTS = [
    # Each has the size that a picture of 100 by 151 is scaled to.
    ({}, (60, 90)),
    ({"crop_mode": "squash", "crop_pct": 1.0, "interpolation": "bilinear"}, (48, 48)),
    ({"crop_mode": "squash"}, (60, 60)),
    ({"input_size": (3, 32, 56)}, (46, 70)),
    ({"crop_mode": "border", "crop_pct": 1.0}, (32, 48)),
]


@pytest.fixture
def image(photos):
    return Image.fromarray(photos[0][:9, :9] // 2 + 64).resize((151, 100))


@pytest.mark.parametrize(("changes", "scaled"), VARIANTS, ids=str)
def test_each_crop_mode(image, changes, scaled):
    config = CONFIG | changes
    _, height, width = config["input_size"]
    resized = image.resize(scaled[::-1], Image.Resampling[config.get("interpolation", "bicubic").upper()])
    padded = functional.pad(resized, [0, max(height - scaled[0], 0) // 2], fill=(102, 128, 153))
    wanted = functional.to_tensor(functional.center_crop(padded, [height, width]))
    wanted = functional.normalize(wanted, config["mean"], config["std"])
    prepare = pickle.loads(pickle.dumps(Preprocess.from_timm(config)))
    assert_allclose(prepare(image)[0], wanted, atol=1.5 / 255 / 0.3)


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_stretch_gives_torchvisions_resized_crop_for_training(image, mode):
    crop = functional.resized_crop(image, 20, 10, 50, 110, [48, 48], functional.InterpolationMode.BICUBIC)
    wanted = functional.normalize(functional.to_tensor(crop), CONFIG["mean"], CONFIG["std"])
    prepare = Preprocess.from_timm(CONFIG | {"crop_mode": mode}, fit="stretch")
    assert_allclose(prepare(image, [[0, 10, 20, 120, 70]])[0], wanted, atol=1.5 / 255 / 0.3)


def test_a_model_or_a_hubs_config_will_do(image):
    wanted = Preprocess.from_timm(CONFIG, dtype="float16")(image)
    assert wanted.dtype == np.float16
    for config in (
        SimpleNamespace(pretrained_cfg=CONFIG),
        SimpleNamespace(**CONFIG),
        {"pretrained_cfg": CONFIG},
    ):
        assert_array_equal(Preprocess.from_timm(config, dtype="float16")(image), wanted)


@pytest.mark.parametrize(
    "changes",
    [{"interpolation": "random"}, {"crop_mode": "rrc"}, {"input_size": (4, 8, 8)}, {"crop_border_pixels": 2}],
    ids=str,
)
def test_what_would_differ_is_refused_by_name(changes):
    with pytest.raises(ValueError, match=f"^config: its {next(iter(changes))}"):
        Preprocess.from_timm(CONFIG | changes)


@pytest.mark.model
def test_resnet_finds_the_same_class_in_real_photos(image):
    import skimage.data
    import timm

    for changes, _ in VARIANTS:
        wanted = timm.data.create_transform(**timm.data.resolve_data_config(CONFIG | changes))(image)
        assert_allclose(Preprocess.from_timm(CONFIG | changes)(image)[0], wanted, atol=1.5 / 255 / 0.3)
    names = "astronaut brick camera chelsea coffee coins grass gravel hubble_deep_field rocket".split()  # noqa: SIM905
    photos = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in names]
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    theirs = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.inference_mode():
        wanted = model(torch.stack([theirs(photo) for photo in photos])).argmax(1).tolist()
        found = model(Preprocess.from_timm(model, library="torch")(photos)).argmax(1).tolist()
    assert found == wanted and len(set(found)) >= 8
