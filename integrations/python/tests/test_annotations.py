"""Masks, boxes and points that go with pictures, and each picture's colour matrix."""

import importlib
import io
import pickle
import re

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision import tv_tensors

from cuframe import Preprocess

CLOSE = {"atol": 0.003}
MASK = np.arange(48, dtype="u1").reshape(6, 8)
ROWS = [[0, 1, 2, 30, 40], [0, 5, 5, 20, 20], [2, 0, 0, 9, 9]]
LISTS = [[row[1:] for row in ROWS if row[0] == picture] for picture in range(3)]
COLOR = np.eye(3, 4) + np.random.default_rng(2).uniform(-0.3, 0.3, (3, 3, 4))

prepare = Preprocess((12, 16), fit="letterbox")


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
def test_labels_keep_every_bit(put, dtype):
    limits = np.iinfo(dtype)
    mask = np.random.default_rng(1).integers(limits.min, limits.max, (384, 768), dtype, endpoint=True)
    pad = limits.min + 3 if limits.min else limits.max - 3
    got = Preprocess(256, fit="letterbox").labels([put(mask)] * 2, flips=[False, True], pad=pad).cpu().numpy()
    want = np.full((2, 256, 256), pad, dtype)
    want[:, 64:192] = mask[1::3, 1::3], mask[1::3, 1::3][:, ::-1]
    assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("fit", ["stretch", "letterbox", "center_crop"])
def test_labels_have_the_pictures_geometry(photos, put, fit, antialias):
    nearest = Preprocess(17, fit=fit, interpolation="nearest", antialias=antialias, dtype="uint8", pad=255)
    masks = [put(photo[..., 0]) for photo in photos]
    for boxes in None, LISTS, *([put(ROWS)] if antialias else []):
        want = nearest(masks, boxes, [True, False, True])[:, 0]
        assert torch.equal(nearest.labels(masks, boxes, [True, False, True]), want)


def test_masks_of_every_kind():
    want = MASK.repeat(2, 0).repeat(2, 1)[None]
    palette = Image.fromarray(MASK)
    palette.putpalette(bytes(range(255, -1, -1)) * 3)
    strided = np.asfortranarray(MASK)
    kinds = MASK, [MASK[None]], MASK[None], MASK[None, None], strided, palette, jax.numpy.array(MASK)
    for masks in *kinds, tv_tensors.Mask(MASK), MASK.astype(">i4"):
        assert_array_equal(prepare.labels(masks), want)
    for masks in MASK > 9, Image.fromarray(MASK > 9):
        assert_array_equal(prepare.labels(masks, pad=0).view("u1"), want > 9)
    assert prepare.labels([]).shape == (0, 12, 16)


@pytest.mark.parametrize(("dtype", "pad"), [("?", False), ("i1", -1), ("u1", 255), ("i8", 255)])
def test_every_type_of_mask_has_a_default_pad(dtype, pad):
    mask = torch.from_numpy(np.ones((6, 6), dtype))
    compiled = torch.compile(prepare.labels, fullgraph=True, backend="eager")
    for labels in prepare.labels(mask), compiled(mask):
        assert labels[0, 0].tolist() == [pad] * 2 + [1] * 12 + [pad] * 2


def test_jax_narrows_no_label():
    mask = MASK.astype("i8") << 40
    for_jax = Preprocess((6, 8), library="jax")
    with pytest.raises(TypeError, match="^masks: they hold int64, which the batch's library makes int32"):
        for_jax.labels(mask)
    with jax.enable_x64():
        assert_array_equal(for_jax.labels(mask)[0], mask)


def test_masks_on_the_host_go_to_the_device(device):
    got = Preprocess((6, 8), device=device, library="torch").labels(MASK.astype("i8"))
    assert got.device.type == device and got.tolist() == [MASK.tolist()]


def test_boxes_as_a_list_for_each_picture(photos, encoded, put, device):
    pictures = list(map(put, photos))
    typed = [
        tv_tensors.BoundingBoxes(put(own).reshape(-1, 4), format="XYXY", canvas_size=(9, 9)) for own in LISTS
    ]
    for boxes in LISTS, list(map(np.array, LISTS)), list(map(put, LISTS)), typed:
        assert_allclose(prepare(pictures, boxes).cpu(), prepare(photos, ROWS), **CLOSE)
    files, pixels = encoded
    got = Preprocess((12, 16), fit="letterbox", device=device, library="torch")(files, typed)
    assert_allclose(got.cpu(), prepare(pixels, ROWS), **CLOSE)
    assert len(prepare(pictures, [[], [], []])) == 0


def test_each_picture_has_its_own_colour_matrix(encoded, put, device):
    files, pixels = encoded
    plain = Preprocess(8)(pixels, ROWS)
    want = (np.einsum("nij,njyx->niyx", COLOR[..., :3], plain) + COLOR[..., 3, None, None]).clip(0, 1) * 2 - 1
    standardise = Preprocess(8, mean=0.5, std=0.5, device=device, library="torch")
    for images in files, pixels, list(map(put, pixels)):
        for color in COLOR, COLOR.tolist(), put(COLOR):
            assert_allclose(standardise(images, put(ROWS), color=color).cpu(), want, atol=0.01)
        (mapped,) = standardise.map([{"images": images, "boxes": ROWS, "color": COLOR}])
        assert_allclose(mapped.cpu(), want, atol=0.01)
    bgr = Preprocess(8, mean=0.5, std=0.5, channels="bgr")
    assert_allclose(bgr(pixels, ROWS, color=COLOR), want[:, ::-1], atol=0.01)


def test_map_takes_each_calls_colours_as_they_are_at_its_start():
    Image.fromarray(np.full((1500, 1500), 255, "u1")).save(file := io.BytesIO(), "PNG")

    def calls():
        color = np.zeros((1, 3, 4), "f4")
        for gray in 0.25, 0.5, 0.75:
            color[..., 3] = gray
            yield {"images": [file.getvalue()], "color": color}

    assert [batch.max() for batch in prepare.map(calls())] == [0.25, 0.5, 0.75]


def test_a_calls_own_boxes_and_flips_serve_for_mapping(put):
    points = np.ones((3, 2))
    want = prepare.to_batch(points, box=[row[1:] for row in ROWS])
    assert_array_equal(prepare.to_batch(points, box=put(ROWS), flip=None), want)
    edges = tuple(put(np.float32(ROWS[0][1:])).requires_grad_())
    assert_array_equal(prepare.to_batch(points[0], box=edges), want[0])


def test_to_batch_finds_where_the_batch_shows_a_point():
    picture = np.zeros((60, 160), "u1")
    picture[20:30, 100:110] = 255
    for flip in False, True:
        x, y = prepare.to_batch([105, 25], (60, 160), flip=flip).astype(int)
        batch = prepare(picture, flips=[flip])[0, 0]
        assert batch[y, x] == batch.max() > 0


@pytest.mark.parametrize("numbers", [2, 4])
def test_each_picture_has_its_own_size_or_box(put, numbers):
    found = put(np.sort(np.random.default_rng(3).uniform(0, 12, (3, 5, numbers))))
    flips = [True, False, True]
    for name, rows in ("size", [(48, 64), (100, 67), (13, 9)]), ("box", [row[1:] for row in ROWS]):
        want = [prepare.to_source(found[n], **{name: rows[n]}, flip=flips[n]).cpu() for n in range(3)]
        regions = {name: put(rows), "flip": put(flips)}
        in_sources = prepare.to_source(found, **regions)
        assert_array_equal(in_sources.cpu(), want)
        assert_allclose(prepare.to_batch(in_sources, **regions).cpu(), found.cpu(), atol=1e-4)
        assert prepare.to_source(found[:0], **{name: put(rows)[:0]}).shape == (0, 5, numbers)
        ragged = prepare.to_source([found[n, :n] for n in range(3)], **regions)
        assert [own.tolist() for own in ragged] == [want[n][:n].tolist() for n in range(3)]


def test_torch_compile_takes_colours_labels_and_lists_of_boxes(photos, put):
    copy = pickle.loads(pickle.dumps(prepare))

    def augment(pictures, masks, boxes, color):
        return copy(pictures, boxes, color=color) + 1, copy.labels(masks, boxes, pad=-100) + 1

    masks = [put(photo[..., 0].astype("i8")) for photo in photos]
    arguments = list(map(put, photos)), masks, list(map(put, LISTS)), put(COLOR)
    compiled = torch.compile(augment, fullgraph=True, backend="aot_eager")
    assert all(map(torch.equal, compiled(*arguments), augment(*arguments)))


@pytest.mark.gpu
def test_a_graph_reads_colours_and_masks_at_each_replay(photos):
    picture = torch.from_numpy(photos[0]).cuda()
    mask = picture[..., 0].long()
    color = torch.eye(3, 4, device="cuda")[None]
    prepare(picture, color=color), prepare.labels(mask)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = prepare(picture, color=color)
        labels = prepare.labels(mask)
        with pytest.raises(ValueError, match="color: it must be on the GPU"):
            prepare(picture, color=COLOR[:1])
    color /= 2
    mask += 1000
    graph.replay()
    assert_allclose(batch.cpu(), prepare(photos[0]) / 2, **CLOSE)
    assert torch.equal(labels.cpu(), prepare.labels(mask.cpu()))


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_the_other_libraries_on_a_gpu(photos, library):
    array = importlib.import_module(library).asarray
    pictures = list(map(array, photos))
    got = prepare(pictures, list(map(array, LISTS)), color=COLOR)
    assert_allclose(got.tolist(), prepare(photos, ROWS, color=COLOR), **CLOSE)
    assert_array_equal(prepare.labels(array(MASK.astype("i4"))).tolist(), prepare.labels(MASK))
    matrices = np.float32([[[0.5, 0.1, 0], [0, 0.5, 1]]] * 2)
    got = prepare.warp(pictures, array(matrices), [2, 0])
    assert_allclose(got.tolist(), prepare.warp(photos, matrices, [2, 0]), **CLOSE)
    assert prepare.to_source(array([1, 1, 2, 3]), (48, 64), flip=True).tolist() == [56, 4, 60, 12]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prepare.labels(MASK.astype("f4")), "masks: they must hold integers or booleans"),
        (lambda: prepare.labels([MASK, MASK.astype("i4")]), "masks[1]: it holds int32, but the first"),
        (lambda: prepare.labels([np.dstack([MASK] * 3)]), "masks[0]: a mask is (H, W)"),
        (lambda: prepare.labels(MASK[..., None]), "masks: its shape (6, 8, 1) looks like one mask"),
        (lambda: prepare.labels(["mask.png"]), "masks[0]: it must be an array or a Pillow image"),
        (lambda: prepare.labels(MASK, pad=-1), "pad: -1 is outside 0 to 255"),
        (lambda: prepare.labels(MASK > 0, pad=255), "pad: 255 is outside 0 to 1"),
        (lambda: prepare(MASK, LISTS), "boxes: it has the boxes of 3 pictures, but there are 1"),
        (lambda: prepare(MASK, [ROWS]), "boxes[0]: its shape is (3, 5)"),
        (lambda: prepare(MASK, [torch.ones(1, 4, requires_grad=True)]), "boxes[0]: it needs a gradient"),
        (
            lambda: prepare(MASK, [tv_tensors.BoundingBoxes(LISTS[0], format="XYWH", canvas_size=(9, 9))]),
            "boxes[0]: its format is XYWH",
        ),
        (lambda: prepare(MASK, color=COLOR), "color: its shape is [3, 3, 4], but must be [1, 3, 4]"),
        (lambda: prepare(MASK, color=torch.ones(1, 3, 4, requires_grad=True)), "color: it needs a gradient"),
        (lambda: Preprocess(4, channels="gray")(MASK, color=COLOR[:1]), "color: "),
        (lambda: Preprocess(4, channels="gray", on_error=print)([b""], color=COLOR[:1]), "color: "),
        (
            lambda: prepare.to_batch(np.ones((3, 4)), [(8, 8)] * 2),
            "found: its shape is (3, 4), but its first",
        ),
        (lambda: prepare.to_batch([np.ones((3, 4))], [(8, 8)] * 2), "found: it has 1 arrays"),
        (lambda: prepare.to_batch(np.ones((2, 4)), [(8, 8)] * 2, flip=[1, 0, 1]), "flip: its shape"),
        (lambda: prepare.to_batch([1, 2], (8, 8, 3)), "size: its shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_calls(call, message):
    with pytest.raises((TypeError, ValueError), match="^" + re.escape(message)):
        call()
