"""`Preprocess.warp`, held against PyTorch's `grid_sample`."""

import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image

from cuframe import Filter, Frame, Preprocess

CLOSE = {"atol": 0.003}
SPREAD = [[0.4, 0.4, 5], [0.4, 0.4, 5], [2e-3, 2e-3, 0]]
MATRICES = np.eye(3) + np.random.default_rng(5).uniform(-1, 1, (4, 3, 3)) * SPREAD
INDEX = [1, 1, 0, 2]

plain = Preprocess((24, 32), antialias=False, pad=114)


def sampled(photo, matrix):
    """CHW from 0 to 1, bilinear, with 114 outside the photo."""
    y, x = np.mgrid[:24, :32]
    square = np.vstack([matrix, [0, 0, 1]])[:3]
    places = np.stack([x, y, np.ones_like(x)], -1) @ np.linalg.inv(square).T
    grid = (places[..., :2] / places[..., 2:] + 0.5) / photo.shape[1::-1] * 2 - 1
    source = torch.from_numpy(photo - 114.0).permute(2, 0, 1)[None]
    warped = torch.nn.functional.grid_sample(source, torch.from_numpy(grid)[None], align_corners=False)
    return (warped[0].numpy() + 114) / 255


@pytest.mark.parametrize("rows", [2, 3])
def test_matrices_and_index_on_either_side(photos, put, rows):
    matrices = MATRICES[:, :rows]
    want = [sampled(photos[picture], matrix) for picture, matrix in zip(INDEX, matrices, strict=True)]
    for given in matrices, list(matrices), matrices.tolist(), put(matrices):
        for index in INDEX, put(INDEX):
            assert_allclose(plain.warp(list(map(put, photos)), given, index).cpu(), want, **CLOSE)


def test_with_no_index_a_warp_has_its_own_picture_or_the_only_one(photos, put):
    pictures = list(map(put, photos))
    matrices = put(MATRICES[:3])
    assert torch.equal(plain.warp(pictures, matrices), plain.warp(pictures, matrices, [0, 1, 2]))
    assert torch.equal(plain.warp(pictures[0], matrices), plain.warp(pictures, matrices, [0, 0, 0]))
    assert plain.warp(pictures, []).shape == (0, 3, 24, 32)


def test_a_quads_corners_become_the_corner_pixels(photos, put):
    quad = [[40, 3], [60, 30], [30, 45], [5, 20]]
    out = put(np.zeros((1, 3, 24, 32), "f4"))
    assert plain.warp(put(photos[0]), quads=put([quad]), out=out) is out
    corners = out[0, :, [0, 0, -1, -1], [0, -1, -1, 0]].T.cpu()
    assert_allclose(corners, [photos[0][y, x] / 255 for x, y in quad], **CLOSE)
    upside_down = plain.warp(photos[0], quads=[quad[::-1]])
    assert_allclose(upside_down[:, :, ::-1], out.cpu(), **CLOSE)


def test_files_are_warped_upright_and_a_bad_one_is_padding(encoded, put, device):
    files, pixels = encoded
    failed = []
    prepare = Preprocess(24, device=device, library="torch", on_error=lambda index, _: failed.append(index))
    want = Preprocess(24).warp(pixels, MATRICES, INDEX)
    assert_allclose(prepare.warp(files, put(MATRICES), put(INDEX)).cpu(), want, **CLOSE)
    (got,) = prepare.map([{"images": [b"", *files[1:]], "matrices": MATRICES, "index": INDEX}])
    want[2] = 0
    assert_allclose(got.cpu(), want, **CLOSE)
    with pytest.raises(ValueError, match=r"matrices\[1\]: "):
        prepare.warp(files[0], [np.eye(3), np.zeros((3, 3))])
    assert failed == [0]


def test_nv12_is_converted_as_it_is_warped(put):
    y, x = np.mgrid[:48, :64]
    nv12 = Filter("format=nv12")(Frame(np.dstack([x * 2, y * 3, x + y]).astype("u1") + 50, "rgb24"))
    rgb = (Preprocess((48, 64), layout="NHWC")(nv12)[0] * 255).astype("f8")
    matrix = np.array([[1, 0.2, -15], [-0.2, 1, -5]])
    got = plain.warp(Frame(put(nv12.array), "nv12", matrix=nv12.matrix, siting=nv12.siting), matrix[None])
    assert_allclose(got[0].cpu(), sampled(rgb, matrix), atol=0.005)


def test_antialiasing_fades_stripes_that_are_too_fine(put):
    stripes = put(np.tile(np.uint8([0, 255]), (400, 200)))
    matrix = [[[0.19, 0.05, -25], [-0.05, 0.19, -15]]]
    assert Preprocess((24, 32)).warp(stripes, matrix).std() < 0.02
    assert plain.warp(stripes, matrix).std() > 0.2


def test_matrices_that_need_no_conversion_are_still_checked(photos, put):
    pictures = list(map(put, photos))
    matrices = put(MATRICES.astype("f4"))
    index = put(np.int32(INDEX))
    assert_allclose(plain.warp(pictures, matrices, index).cpu(), plain.warp(photos, MATRICES, INDEX), **CLOSE)
    with pytest.raises(ValueError, match="matrices: it needs a gradient"):
        plain.warp(pictures, matrices.requires_grad_(), index)


def test_jax_and_torch_compile(photos):
    want = plain.warp(photos, MATRICES, INDEX)
    got = plain.warp(list(map(jax.numpy.array, photos)), jax.numpy.array(MATRICES), jax.numpy.array(INDEX))
    assert isinstance(got, jax.Array)
    assert_allclose(got, want, **CLOSE)
    with pytest.raises(TypeError, match="matrices: JAX is tracing it"):
        jax.jit(lambda matrices: plain.warp(photos, matrices, INDEX))(MATRICES)

    def model(pictures, matrices, quads):
        return plain.warp(pictures, matrices, INDEX) + plain.warp(pictures[0], quads=quads)

    quads = torch.tensor([[[0, 0], [30, 2], [33, 40], [1, 35]]])
    arguments = list(map(torch.from_numpy, photos)), torch.from_numpy(MATRICES), quads
    assert torch.equal(
        torch.compile(model, fullgraph=True, backend="aot_eager")(*arguments), model(*arguments)
    )


@pytest.mark.gpu
def test_a_graph_reads_matrices_at_each_replay_and_pads_wrong_ones(photos):
    pictures = [torch.from_numpy(photo).cuda() for photo in photos]
    matrices = torch.from_numpy(MATRICES).float().cuda()
    index = torch.tensor(INDEX, device="cuda")
    want = plain.warp(pictures, matrices, index)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = plain.warp(pictures, matrices, index)
    matrices[0] = torch.nan
    index[1] = -1
    graph.replay()
    want[:2] = 114 / 255
    assert_allclose(batch.cpu(), want.cpu(), **CLOSE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "matrices or quads: give one of the two"),
        ({"matrices": np.eye(3)}, "matrices: its shape is [3, 3], but must be (N, 2, 3) or (N, 3, 3)"),
        ({"matrices": "all"}, "matrices: "),
        ({"matrices": MATRICES}, "index: there are 4 matrices and 3 pictures"),
        ({"matrices": MATRICES, "index": [0, 1, 2, 3]}, "index[3]: it names picture 3"),
        ({"matrices": MATRICES, "index": [0, 1]}, "index: its shape is [2], but must be [4]"),
        ({"matrices": MATRICES, "index": [0, 0.5, 1, 1]}, "index: it must hold integers"),
        ({"matrices": np.zeros((3, 2, 3))}, "matrices[0]: "),
        ({"matrices": np.full((3, 3, 3), np.nan)}, "matrices[0]: "),
        ({"matrices": np.broadcast_to(np.eye(3), (2**20 + 1, 3, 3))}, "matrices: there are 1048577"),
        ({"matrices": torch.ones(3, 2, 3, requires_grad=True)}, "matrices: it needs a gradient"),
        ({"quads": np.ones((3, 8))}, "quads: its shape is [3, 8], but must be (N, 4, 2)"),
        ({"quads": [[[0, 0], [9, 0], [0, 9], [9, 9]]], "index": [0]}, "quads[0]: it is not convex"),
        ({"quads": [[[0, 0], [9, 0], [2, 2], [0, 9]]], "index": [0]}, "quads[0]: it is not convex"),
        ({"quads": np.ones((3, 4, 2))}, "quads[0]: "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_arguments(photos, arguments, message):
    with pytest.raises((TypeError, ValueError), match="^" + re.escape(message)):
        plain.warp(photos, **arguments)


def test_the_example_sets_a_slanted_card_straight(tmp_path):
    card = np.zeros((200, 200, 3), "u1")
    card[:100, :, 0] = card[:, :100, 1] = 255
    # The card's top left corner comes to the left, at y = 141.4.
    Image.fromarray(card).rotate(45, expand=True).save(tmp_path / "photo.png")
    example = Path(__file__).parents[1] / "examples/align.py"
    command = [sys.executable, example, "photo.png", "6,141", "141,6", "277,141", "141,277"]
    subprocess.run(command, check=True, cwd=tmp_path)
    crop = np.asarray(Image.open(tmp_path / "photo-0.png"))
    assert (
        crop[[20, 20, -20, -20], [20, -20, -20, 20]].tolist() == card[[0, 0, -1, -1], [0, -1, -1, 0]].tolist()
    )
