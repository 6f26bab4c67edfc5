"""Arrays on a GPU. `pytest -m gpu` runs these."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import cuframe
from cuframe import Filter, Frame, Preprocess

pytestmark = pytest.mark.gpu

prepare = Preprocess((24, 32))
BOXES = np.array([[1, 2.5, 3, 40, 50], [0, 0, 0, 64, 48]], "f4")
CLOSE = {"atol": 0.0015}
SLEEP = 'extern "C" __global__ void f() { for (long t = clock64(); clock64() - t < 2e8;); }'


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

    sleep = cupy.RawKernel(SLEEP, "f")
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
    cut = prepare([late(photos[0])], boxes=jax.numpy.array(BOXES[1:]), flips=[True])
    assert_allclose(cut, prepare(photos[:1], BOXES[1:], [True]), **CLOSE)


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


@pytest.mark.parametrize("boxes_on", [None, "cuda", "cpu"])
def test_reduce_overhead_replays_with_new_pictures_and_boxes(photos, boxes_on):
    def model(pictures, boxes):
        # Both the pictures and the batch lie in the graph's own memory.
        return prepare([255 - picture for picture in pictures], boxes=boxes) * 2

    torch.compiler.reset()
    compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
    for step in range(5):
        pictures = [np.roll(photo, step, 0) for photo in photos]
        boxes = boxes_on and torch.from_numpy(BOXES + np.float32([0, step, step, 0, 0]))
        made = compiled(on_gpu(pictures), boxes_on and boxes.to(boxes_on))
        assert_allclose(made.cpu(), model(pictures, boxes), atol=2 * CLOSE["atol"])
    if boxes_on != "cpu":
        graphs = torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False)
        assert list(graphs.get_roots()), "no CUDA graph was recorded"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_works_on_the_host_after_its_parent_has_used_the_gpu(photos):
    pictures, flip = [torch.from_numpy(photo) for photo in photos], Filter("hflip")

    def collate(pictures):
        flipped = [flip(picture) for picture in pictures]
        return prepare(flipped, boxes=torch.from_numpy(BOXES), flips=torch.tensor([True, False]))

    prepare(on_gpu(photos))
    loader = torch.utils.data.DataLoader(
        pictures, batch_size=3, num_workers=1, collate_fn=collate, multiprocessing_context="fork", timeout=60
    )
    assert_array_equal(torch.cat(list(loader)), collate(pictures))


def test_cupys_per_thread_default_stream(photos):
    import cupy

    sleep = cupy.RawKernel(SLEEP, "f")
    ready = cupy.asarray(photos[0])
    prepare(ready)
    late = cupy.zeros_like(ready)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream.ptds:
        sleep((1,), (1,), ())
        late[...] = ready
        batch = (prepare(late) + 0).get()
    assert_allclose(batch, prepare(photos[0]), **CLOSE)


def test_floats_alpha_and_nearest_are_as_on_the_cpu(photos):
    floats = photos[0] * np.float32(3) - 200
    assert_allclose(prepare(on_gpu([floats])).cpu(), prepare(floats), atol=CLOSE["atol"] * 565)
    assert_array_equal(Filter("hflip")(*on_gpu([floats])).cpu(), floats[:, ::-1])
    rgba = np.dstack([photos[0], photos[0][::-1, :, 0]])
    for given in rgba, rgba.transpose(2, 0, 1).copy():
        made = prepare(Frame(*on_gpu([given]), alpha="straight"))
        assert_allclose(made.cpu(), prepare(Frame(rgba, alpha="straight")), **CLOSE)
    for size in (24, 32), (21, 45), (100, 128):
        nearest = Preprocess(size, interpolation="nearest", antialias=False, dtype="uint8")
        assert_array_equal(nearest(on_gpu(photos)).cpu(), nearest(photos))
    with pytest.raises(ValueError, match="boxes: .* they must be on the host"):
        nearest(on_gpu(photos), *on_gpu([BOXES]))


def test_a_processors_floats_and_integers_share_a_batch(photos):
    import transformers

    ours = Preprocess.from_processor(transformers.ViTImageProcessorPil())
    mixed = on_gpu([photos[0], photos[1].astype("f4"), photos[2]])
    assert_allclose(ours(mixed).cpu(), ours(photos), atol=2 * CLOSE["atol"])
    with pytest.raises(ValueError, match="boxes: .* they must be on the host"):
        ours(mixed, *on_gpu([BOXES]))


def test_a_gradient_is_refused_and_a_full_gpu_is_a_memory_error(photos):
    (picture,) = on_gpu(photos[:1])
    with pytest.raises(ValueError, match="it needs a gradient"):
        prepare((picture / 255).requires_grad_())
    with pytest.raises(MemoryError) as raised:
        Preprocess(8192)(picture, boxes=BOXES[1:].repeat(10_000, 0))
    assert isinstance(raised.value, torch.cuda.OutOfMemoryError)


def test_memory_is_flat_over_batches_of_changing_sizes():
    random, prepare = np.random.default_rng(5), Preprocess((24, 32), input_layout="HWC")

    def free_after(batches):
        for height, width in random.integers(1, 200, (batches, 2)).tolist():
            nv12 = torch.empty(3 * height, 2 * width, dtype=torch.uint8, device="cuda")
            prepare([Frame(nv12, "nv12"), torch.empty(height, width, 3, dtype=torch.uint8, device="cuda")])
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    before = free_after(100)
    assert free_after(10_000) > before - (16 << 20)


def test_a_decoders_deep_frame_is_read_by_its_addresses():
    """It stands in for PyNvVideoCodec, whose 16-bit frames have the wrong strides in DLPack."""
    words = np.random.default_rng(7).integers(0, 65536, (36, 40), "u2")
    (surface,) = on_gpu([words])

    class Decoded:
        format = SimpleNamespace(name="P016")

        def GetPtrToPlane(self, plane):
            return surface[24 * plane].data_ptr()

        def cuda(self):
            return [SimpleNamespace(__cuda_array_interface__={"shape": (24, 32, 1)})]

        def __dlpack_device__(self):
            return 2, 0

    wanted = prepare(Frame(words[:, :32], "p016le"))
    assert_allclose(torch.from_dlpack(prepare(Decoded())).cpu(), wanted, **CLOSE)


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


@pytest.mark.parametrize(("kind", "orientation", "programs"), [("JPEG", 1, 2), ("JPEG", 6, 2), ("PNG", 1, 1)])
def test_a_first_call_on_a_file_compiles_only_what_it_runs(tmp_path, kind, orientation, programs):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (64, 48)).save(tmp_path / "picture", kind, exif=exif)
    code = "import cuframe; cuframe.Preprocess(8, device='cuda')('picture')"
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path, env=variables)
    assert sum(path.is_file() for path in (tmp_path / "cuframe").rglob("*")) == programs
