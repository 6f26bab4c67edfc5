"""Pictures that are given as paths or bytes, held against Pillow."""

import io
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from torchvision.transforms import RandomResizedCrop

import cuframe
from cuframe import Preprocess

CLOSE = {"atol": 0.003}
EXAMPLES = Path(__file__).parents[1] / "examples"


def photo(seed, kind="JPEG", mode="RGB", turn=1, **options):
    random = np.random.default_rng(seed)
    size = tuple(map(int, random.integers(40, 200, 2)))
    picture = Image.fromarray(random.integers(0, 256, (9, 9, 4), "u1")).resize(size, Image.BICUBIC)
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = turn
    picture.convert(mode).save(file, kind, exif=exif, **options)
    return file.getvalue()


def upright(file):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file)))


def host(array):
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


@pytest.fixture(scope="module")
def files():
    kinds = [{"subsampling": number} for number in range(3)] + [{"turn": turn} for turn in range(2, 9)]
    kinds += [
        {"mode": "L"},
        {"progressive": True},
        {"kind": "PNG", "turn": 6},
        {"kind": "WEBP", "lossless": True},
    ]
    return [photo(seed, **kind) for seed, kind in enumerate(kinds)]


def test_sizes_and_pixels_are_pillows(files, tmp_path, device):
    (path := tmp_path / "é 1.JPG").write_bytes(files[5])
    given = [*files, path, str(path), bytearray(files[0]), memoryview(files[1])]
    wanted = [np.asarray(upright(file).convert("RGB")) for file in (*files, files[5], files[5], *files[:2])]
    assert_array_equal(cuframe.sizes(given), [picture.shape[:2] for picture in wanted])
    for got, picture in zip(cuframe.decode(given, device=device), wanted, strict=True):
        assert_array_equal(host(got), picture)
    assert cuframe.sizes(path).shape == (1, 2) and cuframe.sizes([]).shape == (0, 2)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"interpolation": "bicubic", "antialias": False, "fit": "letterbox", "pad": 90},
        {"interpolation": "nearest", "antialias": False},
        {"interpolation": "lanczos", "fit": "center_crop", "resize": 40},
    ],
)
def test_a_batch_of_files_is_that_of_their_pictures(files, device, settings):
    files = [*files, photo(20, "PNG", "RGBA")]
    pictures = [upright(file) for file in files]
    boxes, flips = cuframe.random_resized_crops(cuframe.sizes(files), seed=1)
    boxes = np.concatenate([boxes[::-1], [[4, -5.5, 3, 20.25, 300], [4, 30, 30, 38, 39]]])
    flips = [*flips, True, False]
    prepare, on_cpu = Preprocess(32, device=device, **settings), Preprocess(32, **settings)
    assert_allclose(host(prepare(files)), on_cpu(pictures), **CLOSE)
    assert_allclose(host(prepare(files, boxes, flips)), on_cpu(pictures, boxes, flips), **CLOSE)


def test_odd_headers_are_read_as_pillow_reads_them(device):
    short, long = (
        b"\x01\x12\0%b\0\0\0\x01%b" % it for it in ((b"\x03", b"\0\x06\0\0"), (b"\x04", b"\0\0\0\x06"))
    )
    turned_by_a_long = photo(1, turn=6).replace(short, long)
    assert long in turned_by_a_long
    plain = photo(2, subsampling=0)
    one_name = bytearray(plain)
    frame, scan = plain.index(b"\xff\xc0"), plain.index(b"\xff\xda")
    one_name[frame + 10 : frame + 19 : 3] = one_name[scan + 5 : scan + 11 : 2] = b"\1\1\1"
    files, wanted = [turned_by_a_long, one_name], [upright(turned_by_a_long), upright(plain)]
    assert_array_equal(cuframe.sizes(files), [picture.size[::-1] for picture in wanted])
    for got, picture in zip(cuframe.decode(files, device=device), wanted, strict=True):
        assert_array_equal(host(got), picture)


def test_files_mix_with_arrays_and_come_alone_or_as_a_column(files, photos, device):
    prepare, pictures = Preprocess(16, device=device), [upright(file) for file in files[:2]]
    wanted = Preprocess(16)([pictures[0], photos[0], pictures[1]])
    for array in photos[0], torch.from_numpy(photos[0]).to(device):
        assert_allclose(host(prepare([files[0], array, files[1]])), wanted, **CLOSE)
    assert_allclose(host(prepare(files[0])), wanted[:1], **CLOSE)
    assert_allclose(host(prepare(np.array(files[:2], object))), wanted[::2], **CLOSE)
    with pytest.raises(TypeError, match=r"images\[1\]"):
        prepare([files[0], 7])


def test_a_bad_file_fails_alone_by_name(files, tmp_path, device):
    whole = photo(1, quality=95)
    half = whole[: (whole.index(b"\xff\xda") + len(whole)) // 2] + b"\xff\xd9"
    size_at = whole.index(b"\xff\xc0") + 5
    huge = whole[:size_at] + b"\x7f\xff\x7f\xff" + whole[size_at + 4 :]
    given, seen = [whole, half, b"<html>", tmp_path / "absent.jpg", huge, tmp_path, b"", whole], {}
    batch = host(Preprocess(8, pad=51, device=device, on_error=seen.__setitem__)(given))
    assert list(seen) == [1, 2, 3, 4, 5, 6] and isinstance(seen[3], FileNotFoundError)
    assert "images[1]: " in str(seen[1]) and "absent.jpg: " in str(seen[3])
    assert_allclose(batch[1:7], 0.2, **CLOSE)
    assert_allclose(batch[[0, 7]], Preprocess(8)([upright(whole)] * 2), **CLOSE)
    with pytest.raises(ValueError, match=r"images\[1\]"):
        Preprocess(8, device=device)(given)

    with pytest.raises(ValueError, match=r"boxes\[0\]"):
        Preprocess(8, device=device, on_error=seen.__setitem__)(whole, [(0, 0, 0, 1e-7, 10)])

    seen.clear()
    pictures = cuframe.decode(given, device=device, on_error=seen.__setitem__)
    assert (
        [index for index, picture in enumerate(pictures) if picture is None]
        == list(seen)
        == [1, 2, 3, 4, 5, 6]
    )
    assert not cuframe.sizes(given, on_error=seen.__setitem__)[2:7].any()
    with pytest.raises(FileNotFoundError):
        cuframe.sizes(given[3])


def test_map_gives_each_calls_batch_in_order(files, device):
    prepare = pickle.loads(pickle.dumps(Preprocess(16, device=device)))
    calls = [files[n : n + 1 + n % 3] for n in range(12)] + [{"images": files[:2], "flips": [True, False]}]
    for call, batch in zip(calls, list(prepare.map(iter(calls))), strict=True):
        assert_array_equal(host(batch), host(prepare(**call) if isinstance(call, dict) else prepare(call)))


def test_map_reports_a_calls_failures_just_before_its_batch(files, device):
    failed = {}
    prepare = Preprocess(8, device=device, on_error=failed.__setitem__)
    whole = photo(1, quality=95)
    cut = whole[: (whole.index(b"\xff\xda") + len(whole)) // 2]
    calls = [[whole, whole], [whole, cut], [b"<html>", whole, cut], [whole], [cut]] * 3
    for call, _ in zip(calls, prepare.map(calls), strict=True):
        assert list(failed) == [index for index, file in enumerate(call) if file != whole]
        failed.clear()


def test_a_wrong_call_of_map_is_told_the_right_form(files):
    border = {"input_size": (3, 8, 8), "crop_mode": "border"}
    for prepare in Preprocess(8), Preprocess.from_timm(border):
        for call, words in [
            ((files, [0, 1]), r"or a dict such as dict\(images="),
            (({"images": files}, [0, 1]), "Keep labels outside"),
            ({"images": files, "labels": [0]}, "'labels' is not .* images, boxes, flips, color, out$"),
            ({"images": files, "quads": [], "boxes": []}, "'boxes' is not .* matrices, quads, index"),
            ({"boxes": []}, "must have the key images"),
        ]:
            with pytest.raises(TypeError, match=f"^calls: .*{words}"):
                list(prepare.map([call]))


def test_random_crops_are_spread_as_torchvisions():
    torch.manual_seed(1)
    for size in (300, 500), (40, 900), (1, 1):
        boxes, flips = cuframe.random_resized_crops([size] * 2000, seed=1)
        draw = RandomResizedCrop.get_params
        theirs = np.array([draw(torch.empty(size), (0.08, 1), (3 / 4, 4 / 3)) for _ in range(2000)])
        ours = np.column_stack([boxes[:, [2, 1]], boxes[:, [4, 3]] - boxes[:, [2, 1]]])
        assert_array_equal(boxes[:, 0], np.arange(2000))
        assert (ours[:, :2] >= 0).all() and (ours[:, 2:] > 0).all() and (boxes[:, [4, 3]] <= size).all()
        for measure in np.mean, np.std:
            assert_allclose(measure(ours, 0), measure(theirs, 0), rtol=0.1, atol=0.5)
        assert 0.45 < flips.mean() < 0.55
    assert_array_equal(*(cuframe.random_resized_crops([(50, 60)], seed=3)[0] for _ in range(2)))


def test_memory_is_flat_over_ten_thousand_batches_of_changing_sizes(files, device):
    def used():
        free, total = torch.cuda.mem_get_info() if device == "cuda" else (0, 0)
        return np.array([int(Path("/proc/self/statm").read_text().split()[1]) << 12, total - free])

    prepare, jpegs = Preprocess(8, device=device), files[:10]
    marks = []
    for count in 1000, 10_000:
        assert sum(1 for _ in prepare.map(jpegs[n % 7 : n % 7 + 1 + n % 3] for n in range(count))) == count
        marks.append(used())
    assert (marks[1] - marks[0] < 16 << 20).all(), marks


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two classes of photos that differ in colour, and one bad file."""
    folder = tmp_path_factory.mktemp("photos")
    for name, color in ("red", (200, 40, 40)), ("blue", (40, 40, 200)):
        (folder / name).mkdir()
        for number in range(24):
            Image.new("RGB", (60 + number, 80), color).save(folder / name / f"{number}.jpg")
    (folder / "red/bad.jpg").write_bytes(b"<html>")
    return folder


def run_example(name, folder):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, folder], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "bad.jpg" in done.stdout + done.stderr
    return done.stdout


def test_the_training_example_learns_from_the_whole_photos_alone(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "photos")
    whole = photo(1, quality=95)
    (folder / "red/cut.jpg").write_bytes(whole[: (whole.index(b"\xff\xda") + len(whole)) // 2])
    assert cuframe.sizes(folder / "red/cut.jpg").all()
    assert run_example("train.py", folder).endswith("trained on 38, validated on 10, 100% right\n")


def test_the_ray_stage_runs_on_two_workers(folder, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    assert "48 photos of (3, 224, 224)" in run_example("ray_stage.py", folder)
