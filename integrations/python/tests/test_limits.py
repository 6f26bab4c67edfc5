"""The most pictures and boxes in a call, and running out of memory."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from cuframe import Preprocess

PIXEL = np.full((1, 1), 255, "u1")
BOX = np.array([0, 0, 0, 1, 1], "f4")

prepare = Preprocess(1, channels="gray", dtype="uint8")


def test_the_most_pictures():
    def batch(count):
        return np.broadcast_to(PIXEL, (count, 1, 1, 1))

    assert prepare(batch(2**20), boxes=[[2**20 - 1, 0, 0, 1, 1]]).tolist() == [[[[255]]]]
    for images in batch(2**20 + 1), batch(10**12), [PIXEL] * (2**20 + 1):
        with pytest.raises(ValueError, match="images: there are .* at most 1048576"):
            prepare(images, boxes=[BOX])


def test_the_most_boxes():
    with pytest.raises(ValueError, match="boxes: there are 16777217, but a call takes at most 16777216"):
        prepare(PIXEL, boxes=np.broadcast_to(BOX, (2**24 + 1, 5)))


@pytest.mark.parametrize("given", [np.asarray, torch.from_numpy])
def test_a_batch_that_no_machine_could_hold(given):
    with pytest.raises(MemoryError):
        Preprocess(8192)(given(PIXEL), boxes=np.broadcast_to(BOX, (2**20, 5)))


@pytest.mark.parametrize(
    ("library", "call"),
    [
        ("numpy", "prepare(numpy.broadcast_to(pixel, (2**20, 1, 1, 1)), boxes=[box])"),
        ("numpy", "prepare(pixel, boxes=numpy.broadcast_to(box, (2**22, 5)))"),
        ("numpy", "prepare(numpy.broadcast_to(pixel, (30000, 30000)))"),
        ("numpy", "cuframe.Filter('scale=30000:30000')(pixel)"),
        ("torch", "prepare(torch.from_numpy(pixel).expand(30000, 30000))"),
    ],
    ids=["pictures", "boxes", "a copy", "a result", "PyTorch's copy"],
)
def test_running_out_of_memory_is_a_memory_error(library, call):
    code = f"""
import resource, numpy, {library}, pytest, cuframe
prepare = cuframe.Preprocess(1, channels="gray", dtype="uint8")
pixel, box = numpy.ones((1, 1), "u1"), numpy.array([0, 0, 0, 1, 1], "f4")
prepare(pixel)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (128 << 20),) * 2)
with pytest.raises(MemoryError):
    {call}
assert prepare(pixel) == 1
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"RAYON_NUM_THREADS": "2"})


def test_pytorchs_error_for_a_full_gpu_becomes_a_memory_error_too(monkeypatch):
    def empty(*_, **__):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch, "empty", empty)
    with pytest.raises(MemoryError, match="CUDA out of memory") as raised:
        prepare(torch.from_numpy(PIXEL))
    assert isinstance(raised.value, torch.cuda.OutOfMemoryError)
    assert type(pickle.loads(pickle.dumps(raised.value))) is raised.type
