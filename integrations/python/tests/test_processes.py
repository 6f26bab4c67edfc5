"""Threads, worker processes, torch.compile, and what is imported."""

import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from PIL import Image

import cuframe
from cuframe import Filter, Frame, Preprocess


def test_no_framework_is_imported():
    code = """
import sys, numpy, cuframe
cuframe.Preprocess(2)([numpy.zeros((5, 5, 3), "u1")])
assert not {"torch", "jax", "cupy", "PIL", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_with_no_driver_there_are_no_devices(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    subprocess.run([sys.executable, "-c", "import cuframe; assert cuframe.devices() == []"], check=True)
    assert cuframe.__version__.count(".") == 2


def test_all_three_pickle(photos):
    made = (
        Preprocess(5, fit="letterbox", pad=9, std=2, input_layout="HWC"),
        Filter("scale=9:7", "HWC"),
        Frame(photos[0], "bgr24"),
    )
    copies = pickle.loads(pickle.dumps(made))
    assert repr(copies) == repr(made)
    assert_array_equal(*(prepare([scale(frame)]) for prepare, scale, frame in (made, copies)))


def test_the_pickles_of_version_0_1_keep_their_meaning(photos):
    written = (
        b"(lp0\nccopy_reg\n_reconstructor\np1\n(ccuframe._preprocess\nPreprocess\np2\nc__builtin__\nobject\np3\n"
        b'Ntp4\nRp5\nV{"size": [8, 8], "fit": "letterbox", "resize": null, "interpolation": "bilinear", '
        b'"antialias": true, "mean": [0.5, 0.5, 0.5], "std": [1.0, 1.0, 1.0], "dtype": "float32", '
        b'"layout": "NCHW", "channels": "rgb", "pad": [9, 9, 9], "rounding": "torchvision"}\np6\n'
        b"baccuframe._filter\nFilter\np7\n(Vhflip\np8\ntp9\nRp10\na."
    )
    prepare, flip = pickle.loads(written)
    wanted = Preprocess(8, fit="letterbox", pad=9, mean=0.5, rounding="torchvision")
    assert_array_equal(prepare(photos), wanted(photos))
    assert_array_equal(flip(photos[0]), photos[0][:, ::-1])


def test_threads_share_one(photos):
    prepare = Preprocess(9)
    with ThreadPoolExecutor(4) as threads:
        batches = list(threads.map(lambda n: prepare([photos[n % 3]])[0], range(60)))
    assert_array_equal(batches, np.concatenate([prepare(photos)] * 20))


def test_the_gil_is_released():
    # This thread is never made to give the GIL up, so the other can run only inside a call.
    prepare, photo = Preprocess(256), np.zeros((1000, 1000, 3), "u1")
    out, may_run, has_run = prepare([photo]), threading.Event(), []
    other = threading.Thread(target=lambda: has_run.append(may_run.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        assert any(prepare([photo], out=out) is out and has_run for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_workers_collate_with_it(photos, start):
    prepare, pictures = Preprocess(9), [torch.from_numpy(photo) for photo in photos]
    # The parent's threads now exist, and a fork leaves them behind.
    wanted = prepare(pictures)
    loader = torch.utils.data.DataLoader(
        pictures, batch_size=2, num_workers=2, collate_fn=prepare, multiprocessing_context=start, timeout=120
    )
    assert_array_equal(torch.cat(list(loader)), wanted)


def test_cuda_is_not_asked_whether_a_host_tensor_is_pinned(photos, monkeypatch):
    """That question fails in the fork of a process that has used CUDA."""
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda _: pytest.fail("is_pinned was called"))
    prepare, flip, boxes = Preprocess(9), Filter("hflip"), [[0, 1, 1, 9, 9]]
    picture, out = torch.from_numpy(photos[0]), torch.empty(1, 3, 9, 9)
    prepare(flip(picture), torch.tensor(boxes), torch.tensor([True]), out)
    assert_array_equal(out, prepare(flip(photos[0]), boxes, [True]))


def test_torch_compile_takes_it_whole(photos):
    prepare, pictures = Preprocess((6, 8), dtype="float16"), [torch.from_numpy(photo) for photo in photos]

    def model(pictures, batch, nv12, boxes, out):
        frame = Frame(nv12, "nv12", matrix="bt709")
        prepare(batch, out=out)
        return prepare([*pictures, frame], boxes=boxes, flips=[True, False]) * 2 + prepare(pictures).sum(0)

    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    for count in (1, 2, 3):
        batch, nv12 = torch.stack([pictures[0]] * count), pictures[0][: 12 * count, :, 0].contiguous()
        arguments = pictures, batch, nv12, torch.tensor([[3, 0, 0, 9, 8], [1, 2, 3, 40, 50 + count]])
        outs = torch.zeros(2, count, 3, 6, 8, dtype=torch.float16)
        assert_array_equal(compiled(*arguments, outs[0]), model(*arguments, outs[1]))
        assert_array_equal(*outs)


def test_torch_compile_takes_one_picture(photos):
    prepare, picture = Preprocess(4, input_layout="HWC"), torch.from_numpy(photos[0][:3])

    def model(picture):
        return prepare(picture) + prepare(Frame(picture, "bgr24"))

    assert_array_equal(torch.compile(model, fullgraph=True, backend="aot_eager")(picture), model(picture))


def test_boxes_and_flips_on_the_host_are_kept_out_of_cuda_graphs(photos):
    prepare, picture, are_captured = Preprocess(4), torch.from_numpy(photos[0]), []

    def backend(graph, inputs):
        calls = (node.target for node in graph.graph.nodes if "cuframe" in str(node.target))
        are_captured.extend(torch.Tag.cudagraph_unsafe not in call.default.tags for call in calls)
        return graph

    def model(picture):
        return prepare(picture) + prepare(picture, boxes=[[0, 1, 1, 9, 9]]) + prepare(picture, flips=[True])

    assert_array_equal(torch.compile(model, fullgraph=True, backend=backend)(picture), model(picture))
    assert are_captured == [True, False, False]


def test_the_operators_call_prints_on_one_line(photos):
    """On a GPU, Inductor puts that text after a # in the Python that it generates."""
    prepare, pictures, printed = Preprocess(4), [torch.from_numpy(photo) for photo in photos], []

    def backend(graph, inputs):
        printed.extend(node.format_node() for node in graph.graph.nodes if "cuframe" in str(node.target))
        return graph

    torch.compile(lambda pictures: prepare(pictures), fullgraph=True, backend=backend)(pictures)
    assert [len(text.splitlines()) for text in printed] == [1]


def test_what_torch_compile_cannot_trace_breaks_the_graph(photos):
    prepare, scale, image = Preprocess(4), Filter("scale=9:7"), Image.fromarray(photos[1])

    def model(photo):
        return prepare([scale(photo + 1)]) + torch.from_numpy(prepare([image]))

    photo = torch.from_numpy(photos[0])
    assert_array_equal(torch.compile(model, backend="eager")(photo), model(photo))
