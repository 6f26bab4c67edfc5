"""Calls on the workspace's fake driver, whose work runs only when the host waits for it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import ctypes, functools, os, weakref
import numpy as np, pytest
import cuframe

driver = ctypes.CDLL(os.environ["CUFRAME_DRIVER"])
driver.fake_report.restype = ctypes.c_char_p
prepare = cuframe.Preprocess(4)

class Owner:
    pass

def on_gpu():
    "A picture, and a weak reference to what owns its memory."
    owner = Owner()
    plane = cuframe._native.DecodedPlane(1 << 20, 8, 8, 16, 0, owner)
    return cuframe.Frame([plane], "gray16le"), weakref.ref(owner)

def call(run=prepare):
    picture, owner = on_gpu()
    run(picture)
    return owner

def report(topic):
    return driver.fake_report(topic.encode()).decode().splitlines()

def fail(function, status=1):
    driver.fake_configure(f"fail_function {function} {status}".encode())
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs code in a process of its own, since a process loads only one driver."""
    source = Path(__file__).parents[3] / "fake-driver/cpp/driver.cpp"
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    subprocess.run(["c++", "-std=c++17", "-shared", "-fPIC", source, "-ldl", "-o", library], check=True)
    # With no NVRTC, the embedded kernels are loaded.
    variables = os.environ | {"CUFRAME_DRIVER": str(library), "CUFRAME_NVRTC": str(library.parent / "none")}

    def run_code(code):
        program = f"{PRELUDE}{code}\nassert not report('violations')"
        subprocess.run([sys.executable, "-c", program], check=True, env=variables)

    return run_code


def test_a_call_keeps_its_arrays_until_its_work_is_done(run):
    run("""
first = call()
for _ in range(15):
    call()
assert first() is not None
call()
assert first() is None
""")


def test_each_kind_of_call_is_one_launch(run):
    run("""
from cuframe._placer import Patches, Place, Placer

pictures = [on_gpu()[0], on_gpu()[0]]
matrices = cuframe._libraries.Library(0).upload(np.float32([np.eye(3)] * 3))
placer = Placer()
places = [Place(0, (4, 4), (4, 4)), Place(1, (3, 8), (4, 8), 48)]
calls = [
    lambda: prepare(pictures, color=[np.eye(3, 4)] * 2),
    lambda: prepare.labels([cuframe._native.empty((8, 8), "int64", 0)] * 2),
    lambda: prepare.warp(pictures, [np.eye(3)] * 3, [1, 0, 1]),
    lambda: prepare.warp(pictures, matrices, [1, 0, 1]),
    lambda: placer.run(placer.read(pictures), places, (200,), Patches((2, 2)), clear=True),
]
for each in calls:
    assert each().__dlpack_device__() == (2, 0) and len(report("launches")) == 1
""")


def test_the_warps_of_a_file_share_a_launch(run):
    run("""
import io
from PIL import Image

Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
out = cuframe._native.empty((5, 3, 4, 4), "float32", 0)
prepare.warp(file.getvalue(), [np.eye(3)] * 5, out=out)
assert len(report("launches")) == 1
""")


def test_pytorchs_operator_keeps_none(run):
    run("""
task = functools.partial(cuframe._boxes.region_task, None, None, None)
owner = call(lambda picture: prepare._run([picture], task, None, is_operator=True))
assert report("launches") and owner() is None
""")


@pytest.mark.parametrize("function", ["cuStreamIsCapturing", "cuEventCreate", "cuEventRecord"])
def test_arrays_are_leaked_if_the_end_of_their_work_cannot_be_marked(run, function):
    run(f"""
out = prepare(on_gpu()[0])
picture, owner = on_gpu()
report("launches")
fail("{function}")
with pytest.raises(RuntimeError, match="{function}"):
    prepare(picture, out=out)
del picture
assert report("launches") and owner() is not None
""")


def test_arrays_are_kept_if_the_driver_cannot_say_that_their_work_is_done(run):
    run("""
first = call()
fail("cuEventQuery")
fail("cuEventSynchronize")
for _ in range(15):
    call()
with pytest.raises(RuntimeError, match="cuEventSynchronize"):
    call()
assert first() is not None
""")


def test_the_per_thread_default_stream_is_borrowed_once(run):
    run("""
# This is its handle in CuPy. Each further borrow would push an older one out, and wait for it.
cuframe._libraries.Library.stream = lambda _: (2, None)
owners = [call() for _ in range(100)]
assert len(report("launches")) == 100 and "cuStreamSynchronize" not in report("calls")
assert [owner() is not None for owner in owners] == [False] * 84 + [True] * 16
""")


def test_a_forks_child_filters_on_the_host_and_refuses_the_gpu(run):
    run("""
call()
if os.fork() == 0:
    with pytest.raises(RuntimeError, match="start workers with 'spawn'"):
        call()
    assert np.allclose(prepare(np.full((8, 8), 255, "u1")), 1)
    os._exit(0)
assert os.wait()[1] == 0
""")
