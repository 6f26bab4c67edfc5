"""Wrong input raises an ordinary exception that names the argument."""

import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from PIL import Image

from cuframe import Filter, Frame, Preprocess

PHOTO = np.zeros((8, 8, 3), "u1")
FLOATS = np.zeros((1, 3, 4, 4), "f4")
# It has all the attributes of a decoder's plane.
PLANE = SimpleNamespace(address=4096, rows=8, words=8, pitch_bytes=16, gpu=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 0},
        {"size": (1, 2, 3)},
        {"size": 2.5},
        {"size": {"height": 4, "width": 4}},
        {"mean": {0: 0.5, 1: 0.5, 2: 0.5}},
        {"size": 32768},
        {"fit": "pad"},
        {"resize": 256},
        {"interpolation": "cubic"},
        {"mean": (1, 2)},
        {"mean": "red"},
        {"mean": float("nan")},
        {"mean": 0.5, "dtype": "uint8"},
        {"std": 0},
        {"dtype": "float64"},
        {"layout": "CHW"},
        {"channels": "rgba"},
        {"pad": 256},
        {"rounding": "up"},
        {"input_layout": "WHC"},
    ],
    ids=str,
)
def test_wrong_settings(settings):
    with pytest.raises((TypeError, ValueError), match=f"^[a-z ]*{next(iter(settings))}[a-z ]*:"):
        Preprocess(**({"size": 4} | settings))


def test_a_checkpoints_name_is_no_processor():
    with pytest.raises(TypeError, match="^processor: .*from_pretrained"):
        Preprocess.from_processor("google/vit-base-patch16-224")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"images": 7}, "images: it must be a list"),
        ({"images": PHOTO[None, None]}, "images[0]: a picture is HW"),
        ({"images": [Frame([PLANE, PLANE], "p016le")]}, "images[0]: a SimpleNamespace is not an array"),
        (
            {"images": Frame(np.zeros((4, 8, 8), "f4"), alpha="straight")},
            "a picture with alpha holds one of uint8",
        ),
        ({"images": [PHOTO, None]}, "images[1]: it must be an array"),
        ({"images": [PHOTO, [PHOTO]]}, "images[1]: planes must be given as a Frame"),
        ({"images": [PHOTO, PHOTO[:0]]}, "images[1]: its shape is [0, 8, 3], so it is empty"),
        ({"images": [PHOTO[..., :2]]}, "images[0]: a picture is HW"),
        ({"images": [PHOTO[0, 0]]}, "images[0]: a picture is HW"),
        ({"images": [PHOTO.astype("f8")]}, "images[0]: it holds float64"),
        ({"images": [PHOTO.astype("O")]}, "images[0]:"),
        ({"images": [np.zeros((1, 40000), "u1")]}, "images[0]:"),
        ({"images": [Frame(PHOTO, "bgra")]}, "are not a frame of bgra"),
        ({"images": [Frame(PHOTO[..., 0], "p010le")]}, "it holds uint8, but p010le needs uint16"),
        ({"images": [Frame(PHOTO[:7, :, 0], "nv12")]}, "7 rows of 8 are not a whole frame of nv12"),
        ({"images": [Frame([PHOTO[..., 0]] * 2, "nv12")]}, "are not a frame of nv12"),
        ({"images": [Frame([PHOTO[..., 0]] * 3, "nv12")]}, "are not a frame of nv12"),
        ({"images": [Frame([PHOTO[..., 0], PHOTO[:4, :4, 0], PHOTO[:3, :4, 0]], "nv12")]}, "one shape"),
        ({"images": [Frame(PHOTO[:6], "yuv444p")]}, "does not have the planes of yuv444p"),
        ({"images": [Image.new("I", (4, 4))]}, "images[0]: a Pillow image of mode I"),
        ({"boxes": [[0, 0, 0, 4, np.inf]]}, "boxes[0]:"),
        ({"out": jax.numpy.array(FLOATS)}, "out: an array of JAX cannot be written"),
        ({"images": [Frame([PHOTO[..., 0]] * 2)]}, "needs a format"),
        ({"images": [Frame([PHOTO, 1], "nv12")]}, "images[0]: a int is not an array"),
        ({"boxes": [[0, 0, 4, 4]]}, "boxes: its shape is (1, 4), but it must have a row for each box"),
        ({"images": [PHOTO.astype("i8")]}, "images[0]: it holds int64"),
        ({"boxes": [0, 0, 0, 4, 4]}, "boxes: its shape is (5,), but it must have a row for each box"),
        ({"boxes": 3}, "boxes: its shape"),
        ({"boxes": "all"}, "boxes:"),
        ({"boxes": [[1, 0, 0, 4, 4]]}, "boxes[0]: it names picture 1"),
        ({"boxes": [[0.5, 0, 0, 4, 4]]}, "boxes[0]: it names picture 0.5"),
        ({"boxes": [[0, 0, 0, 4, 4], [0, 4, 0, 4, np.nan]]}, "boxes[1]:"),
        ({"flips": [True, False]}, "flips: its shape is [2], but must be [1]"),
        ({"out": FLOATS[0]}, "out: it is float32 of shape [3, 4, 4]"),
        ({"out": FLOATS.astype("f2")}, "out: it is float16"),
        ({"out": FLOATS[..., ::-1]}, "out: it must be contiguous"),
        (
            {"out": np.frombuffer(bytes(192), "f4").reshape(1, 3, 4, 4)},
            "out: it must be contiguous and writable",
        ),
        ({"out": [0]}, "out: a list is not an array"),
        ({"images": Frame(FLOATS[0], "rgbpf32"), "out": FLOATS}, "out: it shares memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError, BufferError), match=re.escape(message)):
        Preprocess(4)(**({"images": [PHOTO]} | arguments))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Frame(PHOTO, "nv13"), "format: unknown pixel format 'nv13'"),
        (lambda: Frame(PHOTO, matrix="bt999"), "matrix: .*bt709"),
        (lambda: Frame(PHOTO, range="tv,hflip"), "range: 'tv,hflip' is no name"),
        (lambda: Frame(PHOTO, transfer=16), "transfer: it must be a str"),
        (lambda: Frame([]), "data:"),
        (lambda: Filter("yadif"), "chain: .*use deinterlace"),
        (lambda: Filter("crop=9:9")(PHOTO), "chain: .*9x9"),
        (lambda: Filter("scale=5:3,format=nv12")(PHOTO), "frame: .*an array for each plane"),
        (lambda: Filter("hflip")(None), "frame:"),
        (lambda: Filter("hflip", input_layout="HW"), "input_layout:"),
        (lambda: Preprocess(4, dtype="bfloat16")([PHOTO]), "dtype: NumPy has no bfloat16"),
        (lambda: Preprocess(4).to_source([1, 2, 3], (8, 8)), "found:"),
        (lambda: Preprocess(4).to_source([1, 2, 3, 4]), "size or box:"),
    ],
)
def test_other_wrong_calls(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_arrays_of_any_shape_and_strides_are_read_or_refused():
    random, memory, read = np.random.default_rng(4), np.zeros(4096, "u1"), 0
    formats = [None, None, "nv12", "yuv420p", "yuv411p", "rgb24", "yuyv422", "rgbp", "gray"]
    for _ in range(5000):
        axes = random.integers(0, 5)
        shape, strides = random.integers(0, 7, axes), random.integers(-8, 20, axes)
        array = np.lib.stride_tricks.as_strided(memory[2048:], shape, strides)
        frame = Frame([array] * random.choice([1, 1, 1, 2, 3]), random.choice(formats))
        layout = random.choice([None, "HWC", "CHW"])
        try:
            read += Preprocess(2, input_layout=layout)([frame]).shape == (1, 3, 2, 2)
            Filter("hflip", layout)(frame)
        except ValueError:
            pass
    assert read > 200
