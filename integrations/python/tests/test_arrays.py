"""The libraries, and the ways that a picture can lie in their arrays."""

import contextlib
import tracemalloc
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import cuframe
from cuframe import Filter, Frame, Preprocess

prepare = Preprocess((6, 8))


class Foreign:
    """An array of a library that has only the first version of DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        (np.array, np.ndarray),
        (torch.tensor, torch.Tensor),
        (jax.numpy.array, jax.Array),
        (Foreign, cuframe.Buffer),
    ],
)
def test_a_result_is_of_the_pictures_library(photos, given, kind):
    boxes, flips = np.array([[2, 1, 2, 8, 9], [0, 0, 0, 64, 48]]), np.array([True, False])
    batch = prepare([given(photo) for photo in photos], boxes=given(boxes), flips=given(flips))
    assert isinstance(batch, kind)
    assert_array_equal(np.from_dlpack(batch), prepare(photos, boxes, flips))
    smaller = Filter("scale=8:-1")(given(photos[0]))
    assert isinstance(smaller, kind)
    assert_array_equal(np.from_dlpack(smaller), Filter("scale=8:6")(photos[0]))


def test_a_buffer_comes_only_from_a_call():
    with pytest.raises(TypeError, match="cannot create"):
        cuframe.Buffer((4, 4), "uint8", None)


@pytest.mark.parametrize(
    "given",
    [
        np.array,
        torch.tensor,
        jax.numpy.array,
        Foreign,
        Image.fromarray,
        lambda photo: photo.transpose(2, 0, 1),
        lambda photo: photo[..., 0],
        lambda photo: Frame(photo[..., 0], "nv12"),
    ],
)
def test_one_picture_counts_as_a_list_of_one(photos, given):
    picture, boxes = given(photos[0]), [[0, 1, 2, 8, 9], [0, 3, 3, 20, 20]]
    assert prepare(picture).shape == (1, 3, 6, 8)
    assert_array_equal(np.from_dlpack(prepare(picture)), np.from_dlpack(prepare([picture])))
    assert_array_equal(np.from_dlpack(prepare(picture, boxes)), np.from_dlpack(prepare([picture], boxes)))


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("side", [1, 3, 4])
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_a_shape_that_could_be_either_needs_input_layout(channels, side, layout):
    height, width = (side, 40) if layout == "HWC" else (40, side)
    hwc = np.random.default_rng(6).integers(0, 256, (height, width, channels), "u1")
    given = hwc if layout == "HWC" else hwc.transpose(2, 0, 1).copy()
    named = Frame(hwc, {1: "gray", 3: "rgb24", 4: "rgba"}[channels])
    for images in given, [given], given[None], [Frame(given)]:
        with pytest.raises(ValueError, match="could be HWC or CHW: say which with input_layout="):
            prepare(images)
        for name in layout, f"N{layout}":
            assert_allclose(Preprocess((6, 8), input_layout=name)(images), prepare([named]), atol=1e-6)
    with pytest.raises(ValueError, match="could be HWC or CHW: say which with input_layout="):
        Filter("hflip")(given)
    if (layout, channels) != ("CHW", 4):
        flipped = np.flip(given, layout.index("W"))
        assert_array_equal(Filter("hflip", input_layout=layout)(given).ravel(), flipped.ravel())


def test_input_layout_holds_only_for_arrays_that_name_no_format(photos):
    planar, strip = Preprocess((6, 8), input_layout="CHW"), photos[0][:3]
    wanted = Preprocess((6, 8), input_layout="HWC")([strip] * 2)
    assert_array_equal(planar([Image.fromarray(strip), Frame(strip, "rgb24")]), wanted)
    assert_array_equal(prepare(Image.fromarray(strip)), wanted[:1])
    assert_array_equal(planar(strip[..., 0]), prepare(strip[..., 0]))
    with pytest.raises(ValueError, match=r"images\[0\]: its shape \[48, 64, 3\] is not CHW"):
        planar(photos)


def test_jax_finds_a_gpu_by_its_number_in_a_process_that_has_only_that_one(monkeypatch):
    second = SimpleNamespace(local_hardware_id=1)
    monkeypatch.setattr(jax, "local_devices", lambda backend: {"cuda": [second]}[backend])
    assert cuframe._libraries._Jax(1).device() is second


def test_pytorch_is_switched_to_a_gpu_that_is_not_its_current_one(monkeypatch):
    current = [0]

    @contextlib.contextmanager
    def device(gpu):
        current.append(gpu)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    monkeypatch.setattr(torch.cuda, "device", device)
    for gpu, during in (None, [0]), (0, [0]), (1, [0, 1]):
        with cuframe._libraries.current_gpu(gpu):
            assert current == during
        assert current == [0]


def test_jax_gets_bfloat16_and_maps_its_own_boxes(photos):
    batch = Preprocess((6, 8), dtype=jax.numpy.bfloat16)([jax.numpy.array(photos[0])])
    assert batch.dtype == jax.numpy.bfloat16
    assert_allclose(batch.astype("f4"), prepare(photos[:1]), atol=0.003)
    assert prepare.to_source(jax.numpy.array([[1, 1, 2, 3]]), (48, 64), flip=True).tolist() == [
        [48, 8, 56, 24]
    ]


def read_only(array):
    array.flags.writeable = False
    return array


# Each gives the same picture as a view, and says whether that is read where it lies.
VIEWS = {
    "channels first": (lambda photo: photo.transpose(2, 0, 1).copy(), True),
    "channels first as a view": (lambda photo: photo.transpose(2, 0, 1), True),
    "channels last as a view": (lambda photo: photo.transpose(2, 0, 1).copy().transpose(1, 2, 0), True),
    "from BGR": (lambda photo: photo[..., ::-1].copy()[..., ::-1], True),
    "from planar BGR": (lambda photo: photo.transpose(2, 0, 1)[::-1].copy()[::-1], True),
    "a crop": (lambda photo: np.pad(photo, [(1, 2), (3, 4), (0, 0)])[1:-2, 3:-4], True),
    "every other row": (lambda photo: photo.repeat(2, 0)[::2], True),
    "read-only": (lambda photo: read_only(photo.copy()), True),
    "with alpha": (lambda photo: np.dstack([photo, photo[..., 0]]), True),
    "planes with alpha": (lambda photo: np.dstack([photo, photo[..., 0]]).transpose(2, 0, 1).copy(), True),
    "16 bits": (lambda photo: photo.astype("u2") * 257, True),
    "16-bit planes": (lambda photo: photo.transpose(2, 0, 1).astype("u2", order="C") * 257, True),
    "floats": (lambda photo: photo / np.float32(255), True),
    "without its alpha": (lambda photo: np.dstack([photo, photo[..., 0]])[..., :3], False),
    "every other column": (lambda photo: photo.repeat(2, 1)[:, ::2], False),
    "upside down": (lambda photo: photo[::-1].copy()[::-1], False),
    "mirrored": (lambda photo: photo[:, ::-1].copy()[:, ::-1], False),
    "in Fortran's order": (np.asfortranarray, False),
    "big-endian": (lambda photo: (photo.astype("u2") * 257).astype(">u2"), False),
}


@pytest.mark.parametrize("name", VIEWS)
def test_any_strides_give_the_same_batch(photos, name):
    photo = photos[0].repeat(8, 0).repeat(8, 1)
    view, is_read_in_place = VIEWS[name]
    given, wanted = view(photo), prepare([photo])
    tracemalloc.start()
    batch = prepare([given])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(batch, wanted, atol=1e-5)
    assert (peak < photo.nbytes) == is_read_in_place


def test_a_batch_and_a_broadcast(photos):
    batch = torch.from_numpy(np.stack([photos[0], photos[0][::-1]]))
    wanted = prepare(list(batch))
    assert_array_equal(prepare(batch), wanted)
    assert_allclose(prepare(batch.permute(0, 3, 1, 2) / 255), wanted, atol=1e-5)
    assert_array_equal(prepare(batch[:1].expand(3, -1, -1, -1))[2], wanted[0])
    assert_array_equal(prepare([batch[0, :, :, 0]]), prepare([batch[0, :, :, :1].expand(-1, -1, 3)]))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "CMYK", "1"])
def test_pillows_images_are_as_it_converts_them(photos, mode):
    image = Image.fromarray(photos[0]).convert(mode)
    assert_allclose(
        prepare([image, photos[1]]), prepare([np.array(image.convert("RGB")), photos[1]]), atol=1e-6
    )


@pytest.mark.parametrize(("mode", "dtype"), [("I;16", "<u2"), ("I;16L", "<u2"), ("I;16B", ">u2")])
def test_pillows_deep_gray_keeps_its_depth(photos, mode, dtype):
    gray = photos[0][..., 0].astype("u2") * 250
    image = Image.frombytes(mode, gray.shape[::-1], gray.astype(dtype).tobytes())
    assert_array_equal(prepare([image]), prepare([gray]))


def test_autograd_learns_that_out_has_changed(photos):
    out = torch.zeros(3, 3, 6, 8)
    loss = (torch.ones(1, requires_grad=True) * out).sum()
    prepare(photos, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_out_is_filled_and_returned(photos):
    batches = torch.zeros(5, 3, 6, 8)
    out = batches[1:4]
    assert prepare(photos, out=out) is out
    assert_array_equal(batches, np.pad(prepare(photos), [(1, 1), (0, 0), (0, 0), (0, 0)]))


@pytest.mark.parametrize(
    ("dtype", "format", "planar"), [("u1", "nv12", "yuv420p"), ("u2", "p016le", "yuv420p16le")]
)
def test_a_frame_may_lie_in_one_array_or_several(dtype, format, planar):
    surface = np.random.default_rng(2).integers(0, np.iinfo(dtype).max, (36, 40), dtype)
    stacked = surface[:, :32]
    y, uv = stacked[:24], stacked[24:]
    u, v = uv[:, 0::2], uv[:, 1::2]
    wanted = prepare([Frame(stacked.copy(), format)])
    for frame in (
        Frame(stacked, format),
        Frame([y, uv], format),
        Frame([y, uv.reshape(12, 16, 2)], format),
        Frame([y, u, v], format),
        Frame([y, u.copy(), v.copy()], format),
        Frame([y.repeat(2, 1)[:, ::2], u, v], format),
        Frame([y, u, v], planar),
        Frame(np.concatenate([y, u, v], axis=None).reshape(36, 32), planar),
    ):
        assert_allclose(prepare([frame]), wanted, atol=1e-6, err_msg=repr(frame))
    assert abs(prepare([Frame(stacked, format, matrix="bt709", range="full")]) - wanted).max() > 0.01


def test_a_decoders_frame_says_its_own_format():
    class Decoded(Foreign):
        format = type("Format", (), {"name": "NV12"})
        GetPtrToPlane = None

    nv12 = np.random.default_rng(3).integers(0, 256, (36, 32), "u1")
    assert_array_equal(np.from_dlpack(prepare([Decoded(nv12)])), prepare([Frame(nv12, "nv12")]))


@pytest.mark.parametrize(
    ("chain", "format", "shapes"),
    [
        ("scale=-2:12", "nv12", [(18, 16)]),
        ("format=yuv420p10le", "yuv420p10le", [(36, 32)]),
        ("scale=5:3", "nv12", [(3, 5), (2, 6)]),
        ("transpose,format=bgra", "bgra", [(32, 24, 4)]),
        ("format=rgbpf16", "rgbpf16", [(3, 24, 32)]),
        ("format=yuyv422", "yuyv422", [(24, 32, 2)]),
        ("format=gray", "gray", [(24, 32)]),
    ],
)
def test_a_filter_gives_a_frame_that_can_be_filtered_again(chain, format, shapes):
    source = Frame(np.repeat(np.array([200, 200, 128], "u1"), 384).reshape(36, 32), "nv12", range="full")
    made = Filter(chain)(source)
    assert (made.format, [plane.shape for plane in made.arrays], made.range) == (format, shapes, "full")
    assert (Filter("format=rgb24")(made).array == 200).all()


def test_a_filter_converts_tags_and_warns_of_what_it_approximates():
    with pytest.warns(UserWarning, match="desat"):
        to_sdr = Filter("tonemap_cuda=desat=1")
    made = to_sdr(Frame(np.zeros((3, 2), "u2"), "p010le", transfer="hlg"))
    assert (made.matrix, made.primaries, made.transfer) == ("bt709",) * 3


@pytest.mark.parametrize(
    ("tag", "given", "printed"),
    [
        ("matrix", "smpte170m", "bt601"),
        ("range", "pc", "full"),
        ("siting", "TopLeft", "topleft"),
        ("primaries", "smpte432", "p3"),
        ("primaries", "bt470bg", "5"),
        ("primaries", "unknown", None),
        ("transfer", "smpte2084", "pq"),
        ("transfer", "6", "6"),
    ],
)
def test_a_result_has_the_usual_name_of_each_tag(tag, given, printed):
    frame = Frame(np.zeros((6, 4), "u1"), "nv12", **{tag: given})
    assert getattr(Filter("null")(frame), tag) == printed
