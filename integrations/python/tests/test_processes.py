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
cuframe.Preprocess(2)([numpy.zeros((4, 4, 3), "u1")])
assert not {"torch", "jax", "cupy", "PIL", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_with_no_driver_there_are_no_devices(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    subprocess.run([sys.executable, "-c", "import cuframe; assert cuframe.devices() == []"], check=True)
    assert cuframe.__version__.count(".") == 2


def test_all_three_pickle(photos):
    made = Preprocess(5, fit="letterbox", pad=9, std=2), Filter("scale=9:7"), Frame(photos[0], "bgr24")
    copies = pickle.loads(pickle.dumps(made))
    assert repr(copies) == repr(made)
    assert_array_equal(*(prepare([scale(frame)]) for prepare, scale, frame in (made, copies)))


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


def test_what_torch_compile_cannot_trace_breaks_the_graph(photos):
    prepare, scale, image = Preprocess(4), Filter("scale=9:7"), Image.fromarray(photos[1])

    def model(photo):
        return prepare([scale(photo + 1)]) + torch.from_numpy(prepare([image]))

    photo = torch.from_numpy(photos[0])
    assert_array_equal(torch.compile(model, backend="eager")(photo), model(photo))
