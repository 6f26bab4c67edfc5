"""Processor's inputs, options and refusals, and its place inside a processor of Transformers."""

import base64
import copy
import io
import pathlib
import pickle
import re
import subprocess

import numpy as np
import pytest
import tokenizers
import torch
import torchvision
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from torchvision.ops import box_iou

import cuframe
from cuframe import Processor
from cuframe._processor import trial

SMALL = {"shortest_edge": 3000, "longest_edge": 20000}
# One 8-bit step after CLIP's deviation. Transformers rounds after each of its two passes.
STEP = 1 / 255 / 0.26


@pytest.fixture
def images(photos):
    sizes = (151, 100), (90, 170)
    return [Image.fromarray(photo[:20, :20] // 2 + 64).resize(size) for photo, size in zip(photos, sizes)]  # noqa: B905


@pytest.fixture
def paths(images, tmp_path):
    """A PNG, and a JPEG that is stored on its side."""
    exif = Image.Exif()
    exif[0x0112] = 6
    images[0].save(tmp_path / "a.png")
    images[1].save(tmp_path / "b.jpg", exif=exif)
    return [str(tmp_path / "a.png"), str(tmp_path / "b.jpg")]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "a.mp4"
    arguments = f"-v error -f lavfi -i testsrc2=s=192x144:r=10:d=2.5,gblur=3 -pix_fmt yuv420p {path}"
    subprocess.run(["ffmpeg", *arguments.split()], check=True)
    return str(path)


def qwen(**settings):
    return transformers.Qwen2VLImageProcessor(size=dict(SMALL), **settings)


def assert_close(made, wanted, steps=1.5):
    assert set(made) == set(wanted)
    for key in set(wanted) - {"video_metadata"}:
        ours, theirs = torch.as_tensor(made[key]).cpu(), torch.as_tensor(wanted[key])
        assert ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, atol=steps * STEP, err_msg=key)


def test_arrays_images_and_files_give_the_same(paths, device):
    upright = [ImageOps.exif_transpose(Image.open(path)) for path in paths]
    arrays = [np.array(image) for image in upright]
    tensors = [torch.from_numpy(array).permute(2, 0, 1).to(device) for array in arrays]
    files = [io.FileIO(path).readall() for path in paths]
    data_url = f"data:image/png;base64,{base64.b64encode(files[0]).decode()}"
    floats = [array.astype("f4") for array in arrays]
    wanted = qwen()(upright, return_tensors="pt")
    for given in upright, arrays, tensors, floats, paths, files, [arrays[0], files[1]], [data_url, paths[1]]:
        made = Processor(qwen(), device=device)(given, return_tensors="pt")
        assert made.pixel_values.device.type == device
        assert_close(made, wanted)


def test_the_grid_comes_from_the_header_alone(images):
    images[0].save(file := io.BytesIO(), "PNG")
    header = file.getvalue()[:200]
    wanted = qwen()(images[0])
    planned = Processor(qwen(), device="cuda").plan([header])
    assert_array_equal(planned["image_grid_thw"], wanted.image_grid_thw)
    assert planned["pixel_values"] == wanted.pixel_values.shape
    with pytest.raises((OSError, ValueError)):
        Processor(qwen())([header])


def test_types(images, device):
    floats = Processor(qwen(), device=device)(images).pixel_values
    for dtype in torch.float16, torch.bfloat16:
        made = Processor(qwen(), device=device, dtype=dtype)(images).pixel_values
        torch.testing.assert_close(made, floats.to(dtype), atol=1e-4, rtol=torch.finfo(dtype).eps)
    unchanged = {"do_rescale": False, "do_normalize": False}
    wanted = qwen()(images, **unchanged)
    assert wanted.pixel_values.dtype == torch.uint8
    assert_close(Processor(qwen(), device=device, dtype="uint8")(images), wanted, 1 / STEP)
    assert_close(Processor(qwen(), device=device)(images, **unchanged), wanted, 1 / STEP)
    as_floats = [np.array(image, "f4") for image in images]
    assert_close(Processor(qwen(), device=device)(as_floats, **unchanged), qwen()(as_floats, **unchanged))


def test_floats_pass_through_two_resizes(images):
    theirs = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 70}, max_image_size={"longest_edge": 32}, do_image_splitting=False, resample=2
    )
    floats = [np.array(image, "f4") for image in images]
    assert_close(Processor(theirs)(floats), theirs(floats))


def test_an_old_torchvision_has_bicubic_in_place_of_lanczos(images, monkeypatch):
    kinds = transformers.ViTImageProcessor, transformers.ViTImageProcessorPil
    bicubic = Processor(kinds[0](resample=3))(images).pixel_values
    lanczos = Processor(kinds[1](resample=1))(images).pixel_values
    monkeypatch.setattr(torchvision, "__version__", "0.26.0+cu128")
    assert_array_equal(Processor(kinds[0](resample=1))(images).pixel_values, bicubic)
    assert_array_equal(Processor(kinds[1](resample=1))(images).pixel_values, lanczos)
    assert not np.array_equal(lanczos, bicubic)


def test_return_tensors(images):
    ours = Processor(transformers.Gemma3ImageProcessor(size=16))
    assert [type(value) for value in ours(images).values()] == [torch.Tensor, list]
    assert [type(value) for value in ours(images, return_tensors="np").values()] == [np.ndarray] * 2
    assert isinstance(Processor(transformers.ViTImageProcessorPil())(images).pixel_values, np.ndarray)
    theirs = transformers.CLIPImageProcessor(size=20, do_center_crop=False)
    for made, wanted in zip(Processor(theirs)(images).pixel_values, theirs(images).pixel_values, strict=True):
        assert_allclose(made, wanted, atol=1.5 * STEP)
    for kind in "pt", "jax":
        with pytest.raises(ValueError, match="^return_tensors"):
            Processor(theirs)(images, return_tensors=kind)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_settings_of_a_call_and_changed_attributes_are_followed(images):
    theirs = qwen()
    ours = Processor(theirs)
    for settings in {}, {"max_pixels": 5000}, {"image_mean": [0.0, 0.5, 1.0], "merge_size": 1}, {}:
        assert_close(ours(images, **settings), theirs(images, **settings))
    ours.patch_size = 7
    ours.size["longest_edge"] = 4000
    assert (theirs.patch_size, theirs.size["longest_edge"]) == (7, 4000)
    assert_close(ours.preprocess(images), theirs(images))


def test_alpha_is_flattened_as_the_processor_does_it(images):
    images[0].putalpha(images[0].getchannel(1))
    assert_close(Processor(qwen())(images), qwen()(images), 2.5)


@pytest.mark.parametrize(
    ("kind", "settings", "name"),
    [
        ("Owlv2", {}, "Owlv2ImageProcessor"),
        ("LayoutLMv3", {}, "apply_ocr"),
        ("ViT", {"resample": 0}, "resample"),
        ("ViT", {"size": {"longest_edge": 9}}, "size"),
        ("ViT", {"image_mean": [0.5, 0.5]}, "image_mean"),
        ("Qwen2VL", {"do_center_crop": True, "crop_size": 28}, "do_center_crop"),
        ("Qwen2VL", {"patch_size": 0}, "patch_size"),
        ("Gemma3", {"do_pan_and_scan": True}, "pan_and_scan_min_crop_size"),
        ("Aria", {"split_image": True}, "split_image"),
        ("LlavaNext", {"do_pad": False}, "do_pad"),
    ],
    ids=str,
)
def test_what_would_differ_is_refused_by_name(kind, settings, name):
    with pytest.raises(ValueError, match=f"^processor: (its|a) {name}"):
        Processor(getattr(transformers, f"{kind}ImageProcessor")(**settings))


def test_a_calls_faults_are_named(images):
    ours = Processor(transformers.DetrImageProcessor(size=32))
    assert "pixel_mask" in ours(images, None, annotations=None)
    for arguments, settings, name in (
        ([images], {"annotations": [{}, {}]}, "annotations"),
        ([images, [{}, {}]], {}, "annotations"),
        ([images], {"sharpen": 2}, "sharpen"),
        ([images], {"pad_size": 8}, "^pad_size"),
        ([[]], {}, "^images"),
    ):
        with pytest.raises(ValueError, match=name):
            ours(*arguments, **settings)
    with pytest.raises(ValueError, match=r"^images\[1\].*200 times"):
        Processor(qwen())([images[0], Image.new("RGB", (2, 500))])
    with pytest.raises(ValueError, match=r"^images\[0\].*multiples of 28"):
        Processor(qwen())(images, do_resize=False)


def test_wrong_kinds_of_argument_are_named(paths):
    with pytest.raises(FileNotFoundError, match="a.png.jpeg"):
        Processor(qwen())(f"{paths[0]}.jpeg")
    with pytest.raises(TypeError, match="^processor: it must be the processor"):
        Processor("facebook/detr-resnet-50")
    with pytest.raises(TypeError, match="^videos: each must be"):
        Processor(transformers.Qwen2VLVideoProcessor())([list(map(pathlib.Path, paths))])


def test_a_pillow_processor_leaves_its_result_beside_the_arrays(images, put, device):
    made = Processor(transformers.ViTImageProcessorPil(size=8))(put(images[0])).pixel_values
    assert torch.as_tensor(made).device.type == device


def test_a_subclass_may_change_settings_but_no_method(images):
    class Smaller(transformers.ViTImageProcessor):
        size = 8

    class Mirrored(Smaller):
        def resize(self, image, **settings):
            return super().resize(image, **settings).flip(-1)

    class ViTImageProcessor:
        pass

    assert Processor(Smaller())(images).pixel_values.shape == (2, 3, 8, 8)
    patched = Smaller()
    patched.resize = Mirrored().resize
    for theirs, name in (Mirrored(), "own resize"), (patched, "own resize"), (ViTImageProcessor(), "a ViT"):
        with pytest.raises(ValueError, match=name):
            Processor(theirs)


@pytest.mark.parametrize("kind", ["Qwen2VLImageProcessor", "Qwen3VLVideoProcessor"])
def test_an_untested_version_is_taken_only_if_it_gives_the_same(kind, monkeypatch):
    kind = getattr(transformers, kind)
    monkeypatch.setattr(trial, "TESTED_VERSIONS", ())
    monkeypatch.setattr(trial, "_passed", set())
    Processor(kind(size=dict(SMALL)))
    assert len(trial._passed) == 1
    trial._passed.clear()
    patchify = kind.patchify
    monkeypatch.setattr(kind, "patchify", lambda self, x, **rest: patchify(self, x.flip(-3), **rest))
    with pytest.raises(ValueError, match="of Transformers .* is not reproduced: its pixel_values"):
        Processor(kind(size=dict(SMALL)))


def test_it_pickles_and_copies(images):
    ours = Processor(qwen(), dtype="float16")
    for made in pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours), Processor(ours, dtype="float16"):
        assert type(made) is Processor
        assert_array_equal(made(images).pixel_values, ours(images).pixel_values)


def tokenizer(**special):
    words = ["?", "<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>", *special.values()]
    model = tokenizers.models.WordLevel({word: number for number, word in enumerate(words)}, "?")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(model),
        pad_token="?",
        additional_special_tokens=words[1:],
        **({"extra_special_tokens": special} if special else {}),
    )


def qwen3():
    videos = transformers.Qwen3VLVideoProcessor(size={"shortest_edge": 3000, "longest_edge": 60000})
    return transformers.Qwen3VLProcessor(qwen(), tokenizer(), videos)


def gemma3():
    special = {"boi_token": "<b>", "eoi_token": "<e>", "image_token": "<i>"}
    images = transformers.Gemma3ImageProcessor(size=32)
    return transformers.Gemma3Processor(images, tokenizer(**special), image_seq_length=4)


def idefics3():
    images = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 96}, max_image_size={"longest_edge": 32}
    )
    return transformers.Idefics3Processor(images, tokenizer(), image_seq_len=4)


@pytest.mark.parametrize(
    ("make", "token", "settings"),
    [
        (qwen3, "<|image_pad|>", {}),
        (gemma3, "<b>", {"do_pan_and_scan": True, "pan_and_scan_min_crop_size": 40}),
        (idefics3, "<image>", {}),
    ],
)
def test_the_tokenisers_side_works_unchanged(make, token, settings, paths, device, monkeypatch):
    processor = make()
    arguments = {"text": [token] * 2, "padding": True, "return_tensors": "pt", **settings}
    wanted = processor(images=[[ImageOps.exif_transpose(Image.open(path))] for path in paths], **arguments)
    processor.image_processor = Processor(processor.image_processor, device=device)
    monkeypatch.setattr("cuframe._processor.undecoded.decode", lambda _: pytest.fail("it was decoded early"))
    assert_close(processor(images=[[path] for path in paths], **arguments), wanted, 4)


def test_a_fetched_file_is_a_true_pillow_image(paths):
    fetched = Processor(qwen()).fetch_images(paths[1])
    assert fetched.size == (170, 90)
    assert_array_equal(np.array(fetched), ImageOps.exif_transpose(Image.open(paths[1])))


def test_the_whole_processor_is_saved_as_before(tmp_path):
    own = qwen3()
    parts = Processor(own.image_processor), own.tokenizer, Processor(own.video_processor)
    transformers.Qwen3VLProcessor(*parts).save_pretrained(tmp_path)
    assert transformers.Qwen3VLProcessor.from_pretrained(tmp_path).to_dict() == own.to_dict()


def test_a_video_is_sampled_and_timed_as_its_frames_are(video, device):
    processor = qwen3()
    frames = cuframe.Preprocess((144, 192), dtype="uint8")(cuframe.Video(video)[:])
    text = "<|vision_start|><|video_pad|><|vision_end|>"
    metadata = [{"total_num_frames": 25, "fps": 10}]
    arguments = {"text": text, "return_tensors": "pt", "return_metadata": True}
    wanted = processor(videos=[frames], video_metadata=metadata, **arguments)
    ours = processor.video_processor = Processor(processor.video_processor, device=device)
    made = processor(videos=[video], **arguments)
    assert made.video_metadata[0].timestamps == wanted.video_metadata[0].timestamps
    assert_array_equal(made.input_ids, wanted.input_ids)
    # Ours scales the YUV and clips once. The frames given to Transformers were clipped before.
    assert (made.pixel_values_videos.cpu() - wanted.pixel_values_videos).abs().mean() < 0.01
    chosen = cuframe.Video(video)[made.video_metadata[0].frames_indices]
    both = ours([cuframe.Video(video), chosen, cuframe.Video(video)[:2]])
    assert both.video_grid_thw[:, 0].tolist() == [3, 3, 1]
    rows = len(made.pixel_values_videos)
    assert torch.equal(both.pixel_values_videos[: 2 * rows], made.pixel_values_videos.repeat(2, 1))
    assert_array_equal(ours.plan(videos=video)["video_grid_thw"], made.video_grid_thw)


def encoded_clip(path, rate, filters):
    arguments = f"-v error -f lavfi -i testsrc2=s=64x64:r={rate}:d=6,{filters} -fps_mode passthrough {path}"
    subprocess.run(["ffmpeg", *arguments.split()], check=True)
    return str(path)


def prompt_times(processor, path, monkeypatch, **settings):
    """The times that Qwen3-VL's prompt gives to each pair of frames, and the video's metadata."""
    prompts = []
    tokenize = type(processor.tokenizer).__call__
    monkeypatch.setattr(
        type(processor.tokenizer),
        "__call__",
        lambda self, text, **rest: prompts.extend(text) or tokenize(self, text, **rest),
    )
    made = processor(text="<|video_pad|>", videos=[path], return_metadata=True, **settings)
    return list(map(float, re.findall("<([0-9.]+) seconds>", prompts[0]))), made.video_metadata[0]


def test_an_uneven_video_is_sampled_evenly_in_time_and_has_its_true_times(tmp_path, monkeypatch):
    # It has 20 frames a second for 2 seconds, and then 5.
    path = encoded_clip(tmp_path / "a.mp4", 20, r"select=lt(n\,40)+not(mod(n\,4))+eq(n\,119)")
    video = cuframe.Video(path)
    processor = qwen3()
    ours = processor.video_processor = Processor(processor.video_processor)
    times, metadata = prompt_times(processor, path, monkeypatch, fps=1)
    assert metadata.timestamps == video.times[metadata.frames_indices].tolist()
    assert_allclose(metadata.timestamps, np.linspace(0, 6, 6), atol=0.25)
    assert_allclose(times, np.reshape(metadata.timestamps, (3, 2)).mean(1), atol=0.051)
    assert metadata.sampled_fps == pytest.approx(1)
    # The prompt repeats an odd frame to make a pair, but the metadata has it once.
    times, metadata = prompt_times(processor, path, monkeypatch, num_frames=5, fps=None)
    assert (len(times), len(metadata.timestamps), len(metadata.frames_indices)) == (3, 5, 5)

    clip = video.sample(fps=1)
    metadata = pickle.loads(pickle.dumps(ours(clip, return_metadata=True).video_metadata[0]))
    assert (metadata.frames_indices, metadata.timestamps) == (clip.indices, clip.times.tolist())
    assert metadata.frames_indices[0] / 2 == 5


def test_times_that_a_container_has_rounded_stay_transformers_own(tmp_path):
    path = encoded_clip(tmp_path / "a.mkv", "30000/1001", "null")
    theirs = transformers.Qwen3VLVideoProcessor()
    wanted = transformers.video_utils.VideoMetadata(180, 30000 / 1001)
    wanted.frames_indices = theirs.sample_frames(wanted)
    made = Processor(theirs).plan(path, return_metadata=True)["video_metadata"][0]
    assert made.timestamps == wanted.timestamps


def test_a_clip_in_the_wrong_place_is_told_the_right_one(video):
    clip = cuframe.Video(video).sample(2)
    processor = qwen3()
    ours = processor.video_processor = Processor(processor.video_processor)
    with pytest.raises(KeyError, match="takes no Clip: give it the path"):
        processor(text="<|video_pad|>", videos=[clip])
    with pytest.raises(TypeError, match="^videos: files and arrays cannot share"):
        ours([clip, np.zeros((2, 64, 64, 3), "u1")])
    for given in clip, [clip], clip.video:
        with pytest.raises(TypeError, match=r"^files: .* Preprocess\(clip.video.size"):
            cuframe.decode(given)
    with pytest.raises(ValueError, match=r"only those of InternVL, .* Qwen3VL are.* Preprocess\(clip"):
        Processor(transformers.Glm4vVideoProcessor())
    assert np.array([clip], object).shape == (1,)


@pytest.mark.model
def test_detr_finds_the_same_objects_in_real_photos():
    import skimage.data

    names = "astronaut.png camera.png chelsea.png coffee.png motorcycle_left.png rocket.jpg".split()  # noqa: SIM905
    theirs = transformers.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def objects(processor, path):
        with torch.inference_mode():
            outputs = model(**processor(path, return_tensors="pt"))
        return processor.post_process_object_detection(outputs, 0.9, cuframe.sizes(path).tolist())[0]

    count = 0
    for name in names:
        path = f"{skimage.data.data_dir}/{name}"
        found, wanted = objects(Processor(theirs), path), objects(theirs, path)
        assert_array_equal(found["labels"], wanted["labels"])
        assert (box_iou(found["boxes"], wanted["boxes"]).diag() > 0.99).all()
        assert_allclose(found["scores"], wanted["scores"], atol=0.02)
        count += len(found["labels"])
    assert count >= 6
