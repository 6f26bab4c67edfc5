"""Arrays on a GPU. `pytest -m gpu` runs these."""

import subprocess

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import cuframe
from cuframe import Filter, Frame, Preprocess

pytestmark = pytest.mark.gpu

prepare = Preprocess((24, 32))
BOXES = np.array([[1, 2.5, 3, 40, 50], [0, 0, 0, 64, 48]], "f4")
CLOSE = {"atol": 0.0015}


def on_gpu(arrays):
    return [torch.from_numpy(array).cuda() for array in arrays]


def test_pytorch_on_a_side_stream_behind_a_slow_kernel(photos):
    ready, side = on_gpu([*photos, BOXES]), torch.cuda.Stream()
    scale = Filter("scale=32:24")
    # The first round loads each kernel, PyTorch's too, and the driver may then wait for the GPU.
    for cycles in 1, 2_000_000_000:
        late = [torch.zeros_like(tensor) for tensor in ready]
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(cycles)
            torch._foreach_copy_(late, ready)
            batch = prepare(late[:3], boxes=late[3], flips=[True, False])
            smaller = scale(late[0])
            # The default stream may now reuse their memory, unless the calls have kept it.
            del late
        junk = [torch.full_like(tensor, 7) for tensor in ready]
    assert not side.query(), "a call waited for the slow kernel"
    torch.cuda.synchronize()
    assert_allclose(batch.cpu(), prepare(photos, BOXES, [True, False]), **CLOSE)
    assert_allclose(smaller.cpu().int(), Filter("scale=32:24")(photos[0]), atol=1)
    assert all((tensor == 7).all() for tensor in junk)


def test_cupy_on_a_side_stream_behind_a_slow_kernel(photos):
    import cupy

    sleep = cupy.RawKernel(
        'extern "C" __global__ void f() { for (long t = clock64(); clock64() - t < 2e8;); }', "f"
    )
    ready = [cupy.asarray(array) for array in (*photos, BOXES)]
    prepare(ready[:3])
    late = [cupy.zeros_like(array) for array in ready]
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        sleep((1,), (1,), ())
        for target, source in zip(late, ready, strict=True):
            target[...] = source
        batch = (prepare(late[:3], boxes=late[3]) + 0).get()
    assert_allclose(batch, prepare(photos, BOXES), **CLOSE)


def test_jax_behind_a_slow_kernel(photos):
    import jax

    @jax.jit
    def late(photo):
        zeros = jax.lax.fori_loop(0, 200, lambda _, x: x @ x, jax.numpy.zeros((4096, 4096)) * photo[0, 0, 0])
        return photo + zeros[0, 0].astype("uint8")

    prepare([late(photos[0])])
    batch = prepare([late(photos[0])]) + 0
    assert next(iter(batch.devices())).platform == "gpu"
    assert_allclose(batch, prepare(photos[:1]), **CLOSE)


def test_a_captured_graph_and_a_compiled_function(photos):
    pictures, (boxes,) = on_gpu(photos), on_gpu([BOXES])
    compiled = torch.compile(lambda: prepare(pictures, boxes=boxes) + 1, fullgraph=True)
    assert_allclose(compiled().cpu(), prepare(photos, BOXES) + 1, **CLOSE)
    prepare(pictures)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = prepare(pictures, boxes=boxes)
    boxes[0, 3] = 20
    graph.replay()
    assert_allclose(batch.cpu(), prepare(photos, boxes.cpu()), **CLOSE)


def test_memory_is_flat_over_batches_of_changing_sizes():
    random = np.random.default_rng(5)

    def free_after(batches):
        for height, width in random.integers(1, 200, (batches, 2)).tolist():
            nv12 = torch.empty(3 * height, 2 * width, dtype=torch.uint8, device="cuda")
            prepare([Frame(nv12, "nv12"), torch.empty(height, width, 3, dtype=torch.uint8, device="cuda")])
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    before = free_after(100)
    assert free_after(10_000) > before - (16 << 20)


def test_devices_must_not_be_mixed(photos):
    with pytest.raises(
        ValueError, match=r"images\[1\]: it is on the host, but the first picture is on GPU 0"
    ):
        prepare([*on_gpu(photos[:1]), photos[1]])
    assert cuframe.devices()[0]["name"] == torch.cuda.get_device_name(0)


@pytest.mark.parametrize(
    ("codec", "coded", "format"), [("libx264", "yuv420p", "nv12"), ("libx265", "yuv420p10le", "p010le")]
)
def test_the_frames_of_pynvvideocodec(codec, coded, format, tmp_path):
    """This also needs an ffmpeg on the path, to make the clip and to decode it in software."""
    import PyNvVideoCodec

    def ffmpeg(arguments):
        return subprocess.check_output(["ffmpeg", "-v", "error", *arguments.split()], cwd=tmp_path)

    ffmpeg(f"-f lavfi -i testsrc2=s=638x354 -frames 4 -c:v {codec} -pix_fmt {coded} in.mp4")
    samples = np.frombuffer(
        ffmpeg(f"-i in.mp4 -pix_fmt {format} -f rawvideo -"), "u1" if format == "nv12" else "u2"
    )
    wanted = prepare([Frame(frame, format) for frame in samples.reshape(4, -1, 638)])
    decoder = PyNvVideoCodec.SimpleDecoder(str(tmp_path / "in.mp4"), use_device_memory=True)
    frames = decoder.get_batch_frames(4)
    torch.cuda.synchronize()
    assert_allclose(torch.from_dlpack(prepare(frames)).cpu(), wanted, **CLOSE)
