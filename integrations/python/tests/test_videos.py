"""Videos and clips. These need the `ffmpeg` program, with x264 and x265, and FFmpeg's libraries."""

import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import cuframe
from cuframe import Filter, Frame, Preprocess, Video
from cuframe._placer import Patches, Place, Placer

CARD = "-f lavfi -i testsrc2=s=192x144:r=25:d=4"
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -g 20"
CLOSE = {"atol": 0.003}


def ffmpeg(arguments):
    return subprocess.run(
        ["ffmpeg", "-v", "error", *arguments.split()], check=True, capture_output=True
    ).stdout


def planes_of(path, dtype="u1"):
    """Each frame of a plain decode, as it is stored."""
    raw = np.frombuffer(ffmpeg(f"-noautorotate -i {path} -fps_mode passthrough -f rawvideo -"), dtype)
    return [[f[:144], *f[144:].reshape(2, 72, 96)] for f in raw.reshape(-1, 216, 192).copy()]


def host(batch):
    return np.asarray(batch.cpu() if hasattr(batch, "cpu") else batch)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "é.mp4"
    ffmpeg(f"{CARD} {H264} {path}")
    return path


@pytest.fixture(scope="module")
def frames(path):
    return [Frame(planes, "yuv420p", siting="left") for planes in planes_of(path)]


@pytest.fixture(scope="module")
def plain(frames):
    return Preprocess(32)(frames)


def test_a_video_says_what_it_is(path):
    for video in Video(path), Video(path.read_bytes()), pickle.loads(pickle.dumps(Video(str(path)))):
        assert (len(video), video.size, video.fps, video.duration) == (100, (144, 192), 25, 4)
        assert_allclose(video.times, np.arange(100) / 25)


def test_each_way_to_choose_gives_its_frames(path, plain, device):
    video, prepare = Video(path), Preprocess(32, device=device)
    for clip, numbers in [
        (video[[7, 3, 3, -1]], [7, 3, 3, 99]),
        (video[5], [5]),
        (video[np.array([2, 1])], [2, 1]),
        (video[90:10:-25], [90, 65, 40, 15]),
        (video.at([0, 0.119, 0.12, 4]), [0, 2, 3, 99]),
        (video.sample(4), [12, 37, 62, 87]),
        (video.sample(fps=1), [12, 37, 62, 87]),
        (video.sample(fps=0.01), [50]),
        (pickle.loads(pickle.dumps(video[1:3])), [1, 2]),
    ]:
        assert (clip.indices, len(clip)) == (numbers, len(numbers))
        assert_allclose(host(prepare(clip)), plain[numbers], **CLOSE)
    assert prepare(video[:0]).shape == (0, 3, 32, 32)


def test_a_frame_that_is_not_there_is_an_index_error(path):
    with pytest.raises(IndexError, match="é.mp4: it has 100 frames, and no frame 100"):
        Preprocess(8)(Video(path)[100])
    video = Video(path)
    assert len(video) == 100
    for choose in lambda: video[[-101]], lambda: video.at(4.1), lambda: video.at(float("nan")):
        with pytest.raises(IndexError):
            choose()


def test_a_list_of_clips_has_boxes_and_flips_for_whole_clips(path, frames, device):
    clips = [Video(path)[[1, 50]], Video(path)[60:80:10]]
    boxes, flips = [(1, 10, 20, 110.5, 90), (0, 0, 0, 50, 50), (1, 0, 0, 192, 144)], [True, False, False]
    batch = host(Preprocess(16, device=device)(clips, boxes, flips))
    for row, (clip, *edges), flip in zip(batch, boxes, flips, strict=True):
        chosen = [frames[number] for number in clips[clip].indices]
        assert_allclose(row, Preprocess(16)(chosen, [(0, *edges), (1, *edges)], [flip] * 2), **CLOSE)
    with pytest.raises(ValueError, match=r"images\[1\].* has 3 frames, but images\[0\] has 2"):
        Preprocess(16)([clips[0], Video(path).sample(3)])


def test_map_keeps_the_order_and_gives_the_batches_before_a_wrong_call(path, frames, plain, device):
    video, prepare = Video(path), Preprocess(32, device=device)
    for size in 1, 7, 64:
        assert_allclose(np.concatenate([host(it) for it in prepare.map(video.batches(size))]), plain, **CLOSE)
    batches = prepare.map([video[:3], frames[3:5], {"images": video[5], "flips": [True]}, video[6], 7])
    for wanted in plain[:3], plain[3:5], plain[5:6, ..., ::-1], plain[6:7]:
        assert_allclose(host(next(batches)), wanted, **CLOSE)
    with pytest.raises(TypeError):
        next(batches)


def test_one_decoder_serves_a_call_inside_a_map_and_one_after_a_map_that_is_given_up(path, plain, device):
    video, prepare = Video(path), Preprocess(32, device=device)
    cuframe.set_decoder_limits(1, memory=0)
    try:
        for number, batch in zip(range(30), prepare.map(video.batches(1)), strict=False):
            assert_allclose(host(batch), host(prepare(video[number])), **CLOSE)
        assert_allclose(host(prepare(video[40:45])), plain[40:45], **CLOSE)
    finally:
        cuframe.set_decoder_limits()


def test_a_bad_file_fails_alone_by_name(path, plain, tmp_path, device):
    (tmp_path / "text.mp4").write_bytes(b"<html>")
    videos = [Video(tmp_path / "absent.mp4"), Video(path), Video(tmp_path / "text.mp4")]
    for choose in lambda video: video.sample(4), lambda video: video[12::25]:
        seen = {}
        batch = host(Preprocess(32, pad=51, device=device, on_error=seen.__setitem__)([*map(choose, videos)]))
        assert_allclose(batch[1], plain[12::25], **CLOSE)
        assert_allclose(batch[[0, 2]], 0.2, **CLOSE)
        assert [type(error) for error in seen.values()] == [FileNotFoundError, ValueError]
        assert "absent.mp4" in str(seen[0]) and "text.mp4" in str(seen[2])
        with pytest.raises(ValueError, match="text.mp4"):
            Preprocess(32, device=device)([*map(choose, videos[1:])])


def test_a_lone_bad_clip_is_padding_if_its_length_is_known_and_else_empty(tmp_path):
    ffmpeg(f"{CARD} {tmp_path}/whole.gif")
    whole, seen = (tmp_path / "whole.gif").read_bytes(), []
    assert len(Video(whole)) == 100
    video, prepare = (
        Video(whole[: len(whole) // 2]),
        Preprocess(8, on_error=lambda _, error: seen.append(error)),
    )
    batches = prepare.map([video[:6:2], [video[:6:2]], video.sample(fps=1), [video[:]]])
    assert [batch.shape[:-3] for batch in batches] == [(3,), (1, 3), (0,), (1, 0)]
    assert len(seen) == 4 and all("cut off" in str(error) for error in seen)


def test_a_turn_and_a_sample_shape_are_applied(path, frames, tmp_path, device):
    ffmpeg(f"-display_rotation 90 -i {path} -c copy {tmp_path}/turned.mp4")
    ffmpeg(f"-i {path} -c copy -bsf:v h264_metadata=sample_aspect_ratio=2/1 -aspect 8:3 {tmp_path}/wide.mp4")
    turned, wide = Video(tmp_path / "turned.mp4"), Video(tmp_path / "wide.mp4")
    assert (turned.size, wide.size) == ((192, 144), (144, 384))
    prepare, on_cpu = (Preprocess(32, fit="letterbox", device=it) for it in (device, "cpu"))
    for boxes, stored in (None, None), ([(0, 8, 20, 98, 140)], [(0, 52, 8, 172, 98)]):
        assert_allclose(
            host(prepare(turned[30], boxes)), np.rot90(on_cpu(frames[30], stored), 1, (2, 3)), **CLOSE
        )
        widened = Filter("scale=384:144")(frames[30])
        assert_allclose(host(prepare(wide[30], boxes)), on_cpu(widened, boxes), atol=0.02)
    # The same decoder goes on to a file that has no turn.
    assert_allclose(host(Preprocess(32, device=device)(Video(path)[30])), Preprocess(32)(frames[30]), **CLOSE)


def test_hdr_is_tone_mapped(tmp_path, device):
    tags = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"
    ffmpeg(f"{CARD} -t 1 -vf format=yuv420p10le,{tags} -c:v libx265 -preset ultrafast {tmp_path}/hdr.mp4")
    planes = planes_of(tmp_path / "hdr.mp4", "<u2")[20]
    frame = Frame(planes, "yuv420p10le", matrix="bt2020nc", primaries="bt2020", transfer="pq", siting="left")
    batch = Preprocess(32, device=device)(Video(tmp_path / "hdr.mp4")[20])
    assert_allclose(host(batch), Preprocess(32)(frame), atol=0.01)


def test_device_and_library_say_where_the_batch_is_made(path, photos, plain):
    batch = pickle.loads(pickle.dumps(Preprocess(32, library="torch", on_error=print)))(Video(path)[:2])
    assert_array_equal(batch.numpy(), plain[:2])
    assert isinstance(Preprocess(8, device=torch.device("cpu"), library="torch")(photos), torch.Tensor)
    out = torch.empty(2, 3, 32, 32)
    assert Preprocess(32)(Video(path)[:2], out=out) is out and (out == batch).all()
    for settings, words in ({"device": "gpu"}, "device"), ({"library": "tf"}, "library"):
        with pytest.raises(ValueError, match=words):
            Preprocess(8, **settings)
    with pytest.raises(ValueError, match="numpy has no arrays on a GPU"):
        Preprocess(8, device="cuda", library="numpy")(photos)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy", "jax"])
def test_clips_and_host_pictures_go_to_any_library_on_a_gpu(path, photos, plain, library):
    prepare = Preprocess(32, device="cuda", library=library)
    for images, wanted in (Video(path)[:40], plain[:40]), (photos, Preprocess(32)(photos)):
        batch = prepare(images)
        assert type(batch).__module__.startswith(library)
        assert_allclose(torch.from_dlpack(batch).cpu(), wanted, **CLOSE)


@pytest.mark.gpu
def test_a_batch_waits_for_the_work_that_still_reads_its_memory(path, plain):
    prepare, out = Preprocess(32, device="cuda"), torch.zeros(40, 3, 32, 32, device="cuda")
    prepare(Video(path)[:2])
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        before = out.clone()
        after = prepare(Video(path)[:40], out=out).clone()
        assert not before.any()
        assert_allclose(after.cpu(), plain[:40], **CLOSE)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_dataloaders_workers_decode_after_the_parent_has(path, plain, method):
    video, prepare = Video(path), Preprocess(32, library="torch")
    begun = prepare.map(video.batches(3))
    next(begun)
    clips = [video[number : number + 2] for number in range(0, 80, 10)]
    loader = torch.utils.data.DataLoader(
        clips, batch_size=2, num_workers=1, collate_fn=prepare, multiprocessing_context=method, timeout=60
    )
    assert_array_equal(torch.cat(list(loader)), plain.reshape(10, 10, 3, 32, 32)[:8, :2])
    assert_array_equal(next(begun), plain[3:6])


def test_ctrl_c_stops_a_long_call_and_the_next_one_works(path, plain, request):
    # A process that a shell starts in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    # Each video is opened and decoded by itself, so this would take minutes.
    clips = [Video(path).sample(20) for _ in range(20_000)]
    # Python discards an interrupt that arrives in a finaliser, and other tests leave garbage with those.
    gc.collect()
    gc.disable()
    request.addfinalizer(gc.enable)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        Preprocess(1)(clips)
        time.sleep(5)
    assert_array_equal(Preprocess(32)(Video(path)[:2]), plain[:2])


def run_apart(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_memory_is_flat_over_ten_times_the_files(path):
    code = f"""
import cuframe, json, resource
prepare, peaks = cuframe.Preprocess(32), []
for calls in 40, 400:
    for _ in prepare.map([cuframe.Video({str(path)!r})[[1, 21]]] for _ in range(calls)):
        pass
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print(json.dumps(peaks))
"""
    first, second = json.loads(run_apart(code))
    assert second - first < 8 << 10


def test_without_ffmpeg_the_message_says_what_to_install(tmp_path):
    code = "import cuframe\ntry: cuframe.Video('a.mp4')\nexcept ImportError as error: print(error)"
    assert "pip install 'cuframe[video]'" in run_apart(code, CUFRAME_FFMPEG=str(tmp_path))


def test_the_libraries_in_pyavs_wheel_will_do(path):
    import av

    code = f"import cuframe; print(cuframe.Preprocess(8)(cuframe.Video({str(path)!r})[::10]).shape)"
    folder = Path(av.__file__).parent.with_name("av.libs")
    assert run_apart(code, CUFRAME_FFMPEG=str(folder)) == "(10, 3, 8, 8)\n"


def test_the_example_runs(path):
    example = Path(__file__).parents[1] / "examples/letterbox_video.py"
    lines = subprocess.run(
        [sys.executable, example, path], check=True, capture_output=True
    ).stdout.splitlines()
    assert len(lines) == 7 and lines[-1].startswith(b"from 3.84 s: (4, 3, 640, 640)")


def test_a_clips_frames_share_its_colour_matrix_and_its_warp(path, frames, device):
    prepare = Preprocess(16, device=device)
    on_host = Preprocess(16)
    clips = [Video(path)[[3, 40]], Video(path)[[7, 8]]]
    chosen = [frames[n] for n in (3, 40, 7, 8)]
    color = np.eye(3, 4) * [[[1]], [[0.5]]]
    want = on_host(chosen, color=color.repeat(2, 0))
    assert_allclose(host(prepare(clips, color=color)), want.reshape(2, 2, 3, 16, 16), **CLOSE)
    matrices = np.array([[[0.2, 0.1, -3], [0, 0.2, 1]], [[0.5, 0, 0], [0.1, 0.5, -9]]])
    want = on_host.warp(chosen, matrices.repeat(2, 0), [2, 3, 0, 1])
    assert_allclose(host(prepare.warp(clips, matrices, [1, 0])), want.reshape(2, 2, 3, 16, 16), **CLOSE)
    assert_allclose(host(prepare.warp(clips[0], matrices)), on_host.warp(chosen[:2], matrices), **CLOSE)


def test_clips_of_different_lengths_fill_the_frames_of_patches(path, frames, device):
    placer = Placer(device=device)
    pictures = placer.read([Video(path)[[3, 40, 41]], Video(path)[9]])
    assert pictures.sizes == [(144, 192)] * 4
    places = [Place(n, (8, 8), (8, 8), n // 2 * 384, time=n % 2) for n in range(4)]
    got = placer.run(pictures, places, (2, 3, 2, 8, 8), Patches((8, 8), frames=2))
    want = Preprocess(8)([frames[n] for n in (3, 40, 41, 9)])
    assert_allclose(host(got), want.reshape(2, 2, 3, 8, 8).swapaxes(1, 2), **CLOSE)
