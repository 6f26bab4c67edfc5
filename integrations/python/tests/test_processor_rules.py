"""Each family of Processor against Transformers, on random sizes and with other settings."""

import random
import zlib

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_array_equal

from cuframe import Processor
from cuframe._processor.families import FAMILIES


def sides(height, width):
    return {"height": height, "width": width}


def edges(shortest, longest=None):
    return {"shortest_edge": shortest} | ({"longest_edge": longest} if longest else {})


BYTES = {"do_rescale": False, "do_normalize": False}
PLAIN = [{"size": sides(40, 56), "crop_size": sides(32, 48)}]
CROPPED = [
    {"size": edges(40), "do_center_crop": True, "crop_size": sides(32, 37)},
    {"size": sides(30, 50), "do_center_crop": True, "crop_size": sides(35, 41), "resample": 1},
]
BASE = [
    *CROPPED,
    {"size": edges(40, 70), "do_center_crop": False, "do_pad": True, "image_mean": 0.3, "image_std": 0.2},
    {"size": {"max_height": 40, "max_width": 61}, "do_center_crop": False, "do_pad": True, "pad_size": 64},
    {"do_resize": False, "do_center_crop": False, "do_pad": False, "do_rescale": False},
    {"size": sides(20, 30), "do_center_crop": False} | BYTES,
]
DETR = [
    {"size": edges(48, 80), "do_pad": True},
    {"size": {"max_height": 50, "max_width": 64}, "do_pad": True, "pad_size": sides(64, 96)},
    {"size": sides(32, 64), "do_pad": False, "do_normalize": True, "resample": 2},
]
DEPTH = [
    {"size": sides(56, 42), "do_resize": True, "keep_aspect_ratio": True, "ensure_multiple_of": 14},
    {"size": sides(45, 30), "do_resize": True, "keep_aspect_ratio": False, "do_pad": True, "size_divisor": 8},
    {"do_resize": False, "do_pad": True, "size_divisor": 16},
]
QWEN = [
    {"size": edges(3000, 20000)},
    {"size": edges(900, 5000), "patch_size": 4, "merge_size": 3, "resample": 2},
    {"size": edges(500, 9000), "patch_size": 8, "merge_size": 1, "temporal_patch_size": 1},
]
GRID = [
    {"size": sides(32, 32), "crop_to_patches": True},
    {"size": sides(24, 40), "crop_to_patches": True, "min_patches": 2, "max_patches": 6},
    {"size": sides(24, 40), "crop_to_patches": False},
]
CANVASES = [[32, 64], [64, 32], [64, 64], [96, 32], [32, 96]]
IDEFICS3 = [
    {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 32}, "return_row_col_info": True},
    {"size": {"longest_edge": 75}, "max_image_size": {"longest_edge": 32}, "resample": 3},
    {"size": {"longest_edge": 90}, "max_image_size": {"longest_edge": 40}, "do_image_splitting": False},
    {"do_resize": False, "max_image_size": {"longest_edge": 64}},
]
PAN_AND_SCAN = {
    "do_pan_and_scan": True,
    "pan_and_scan_min_crop_size": 20,
    "pan_and_scan_max_num_crops": 3,
    "pan_and_scan_min_ratio_to_activate": 1.2,
}

# The sizes are small, to be quick.
SETTINGS = {
    "CLIP ViT": BASE,
    "Bit Blip Chameleon ChineseCLIP DeiT Idefics MobileNetV1 OwlViT PPChart2Table Pvt Siglip": PLAIN,
    "Tipsv2 Tipsv2Dpt Segformer SegGpt SuperPoint DepthPro": PLAIN,
    "PI0": [{"size": {"max_height": 49, "max_width": 49}, "pad_size": sides(49, 49)}],
    "Beit DINOv3ViT MobileNetV2 PPDocLayoutV2 PPDocLayoutV3 PPDocLayoutV4 Sam2 Sam3": [*PLAIN, CROPPED[0]],
    "LayoutLMv3": [PLAIN[0] | {"apply_ocr": False}],
    "EfficientNet": [
        CROPPED[0],
        {"size": sides(40, 30), "rescale_offset": True, "rescale_factor": 1 / 127.5, "include_top": False},
    ],
    "MobileViT": [{"size": edges(30), "crop_size": 37}, CROPPED[0] | {"do_flip_channel_order": False}],
    "ConvNext": [{"size": edges(40), "crop_pct": 0.8}, {"size": edges(384)}],
    "PoolFormer": [*CROPPED, {"size": sides(40, 40), "crop_size": 36, "crop_pct": 0.7}],
    "Levit": CROPPED,
    "Perceiver": [{"size": sides(40, 30), "crop_size": sides(48, 50)}, PLAIN[0] | {"do_center_crop": False}],
    "PPLCNet": [
        {"resize_short": 45, "crop_size": 40},
        {"resize_short": 30, "size_divisor": 8, "crop_size": 28},
    ],
    "TextNet": [{"size": edges(20, 30), "size_divisor": 8}, CROPPED[0]],
    "GLPN": [{}, {"size_divisor": 5}],
    "CHMv2 DPT PromptDepthAnything": DEPTH,
    "Sam": [{"size": {"longest_edge": 60}, "pad_size": sides(64, 64)}],
    "ConditionalDetr DeformableDetr GroundingDino": DETR[:1],
    "Detr RTDetr RfDetr Yolos": DETR,
    "Mask2Former MaskFormer": [{"size": edges(48, 80)}, {"size": sides(30, 45), "size_divisor": 0}],
    "Vilt": [{"size": edges(48), "size_divisor": 4}, {"size": edges(64), "do_pad": False}],
    "BridgeTower": [
        {"size": edges(48), "crop_size": edges(48), "size_divisor": 4},
        {"size": edges(48), "do_center_crop": False, "size_divisor": 8},
    ],
    "Pixtral": [{"size": {"longest_edge": 100}}, {"size": sides(60, 90), "patch_size": sides(7, 14)}],
    "Apertus1p5": [{"size": {"min_pixels": 2000, "max_pixels": 9000}, "spatial_factor": 8}],
    "DeepseekVL Janus": [{"size": sides(50, 50), "min_size": 6}, {"size": sides(41, 41), "do_pad": False}],
    "Llava": [CROPPED[0], {"size": edges(40), "crop_size": 40, "do_pad": True}],
    "Aria": [{"max_image_size": 490, "min_image_size": 100}],
    "Gemma3": [*PLAIN, {"size": sides(32, 32), **PAN_AND_SCAN}],
    "Idefics2": [{"size": edges(20, 70)}, {"size": edges(16, 50), "do_image_splitting": True}],
    "Cohere2Vision GotOcr2": GRID,
    "LlavaNext": [
        {"size": edges(32), "crop_size": 32, "image_grid_pinpoints": CANVASES},
        {"size": edges(24), "crop_size": 24, "image_grid_pinpoints": CANVASES},
    ],
    "LlavaOnevision": [{"size": sides(32, 32), "image_grid_pinpoints": CANVASES}],
    "Idefics3": IDEFICS3,
    "SmolVLM": [IDEFICS3[0] | BYTES],
    "UltraVBert": [IDEFICS3[0] | {"max_image_tiles": 7}],
    "Qwen2VL": [*QWEN, {"min_pixels": 4000, "max_pixels": 7000, "temporal_patch_size": 3}, QWEN[0] | BYTES],
    "CohereCompass Ernie4_5_VL_Moe Ernie4_5_VLMoe MiniMaxM3VL": QWEN[:1],
    "Cosmos3Edge Glm46V Glm4v HunYuanVL HYV4VL PaddleOCRVL VideoLlama3": QWEN,
    "Glmga": [QWEN[0], QWEN[1] | {"patch_expand_factor": 2}],
    "Kimi_K25": [{"max_patches": 60}, {"size": {"max_height": 9, "max_width": 9}, "patch_size": 8}],
    "Siglip2": [{"max_num_patches": 30}, {"max_num_patches": 100, "patch_size": 5}],
    "Gemma4": [{"max_soft_tokens": 70, "patch_size": 4}, {"patch_size": 3, "pooling_kernel_size": 2}],
}
INSTALLED = set(dir(transformers))
CASES = [
    pytest.param(kind, settings, "cpu", id=f"{kind}-{number}")
    for names, variants in SETTINGS.items()
    for name in names.split()
    for kind in (f"{name}ImageProcessor", f"{name}ImageProcessorPil")
    if kind in INSTALLED
    for number, settings in enumerate(variants)
]
# The rules are the same on any device, so a GPU takes one case of each row.
CASES += [
    pytest.param(f"{name}ImageProcessor", variants[0], "cuda", id=f"{name}-cuda", marks=pytest.mark.gpu)
    for names, variants in SETTINGS.items()
    if f"{(name := names.split()[0])}ImageProcessor" in INSTALLED
]

ONE_OF_EACH_FAMILY = {
    id(FAMILIES[f"{name}ImageProcessor"]): name for names in SETTINGS for name in names.split()[::-1]
}


def picture(height, width, rng):
    """Waves that differ in each channel. They keep clear of black and white, where Transformers clips."""
    y, x = np.ogrid[:height, :width]
    waves = [np.sin(x / rng.uniform(2, 9) + 1) * np.cos(y / rng.uniform(2, 9)) for _ in range(3)]
    return (128 + 80 * np.dstack(waves)).astype("u1")


def random_sizes(rng):
    """Ordinary, square, tiny, and thin either way."""
    side = rng.randint(30, 90)
    thin = [(rng.randint(5, 12), rng.randint(100, 250))[::way] for way in (1, -1)]
    ordinary = [(rng.randint(40, 200), rng.randint(40, 200)) for _ in range(2)]
    return [*ordinary, (side, side), (rng.randint(1, 9), rng.randint(1, 9)), *thin]


def assert_same(made, wanted, device):
    if not hasattr(wanted, "keys"):
        made, wanted = {"pixel_values": made}, {"pixel_values": wanted}
    assert set(made) == set(wanted)
    for key in set(wanted) - {"video_metadata"}:
        if not torch.is_tensor(wanted[key]):
            assert made[key] == wanted[key], key
            continue
        assert (made[key].shape, made[key].dtype) == (wanted[key].shape, wanted[key].dtype), key
        if not key.startswith("pixel_values"):
            assert_array_equal(made[key].cpu(), wanted[key], key)
            continue
        assert made[key].device.type == device
        # A sample in the wrong place is out by far more than Transformers' rounding to 8 bits.
        errors = (made[key].cpu().float() - wanted[key].float()).abs()
        span = max(float(wanted[key].max()) - float(wanted[key].min()), float(wanted[key].abs().max()))
        assert errors.mean() <= 0.005 * span and errors.max() <= 0.04 * span


def test_every_processor_has_cases():
    tested = {f"{name}ImageProcessor" for names in SETTINGS for name in names.split()}
    assert tested == {name for name in FAMILIES if name.endswith("ImageProcessor")}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("kind", "settings", "device"), CASES)
def test_pixels_and_keys(kind, settings, device):
    rng = random.Random(zlib.crc32(f"{kind}{settings}".encode()))
    theirs = getattr(transformers, kind)(**settings)
    ours = Processor(theirs, device=device)
    pictures = [picture(*size, rng) for size in random_sizes(rng)]
    compared = 0
    for images in [*([image] for image in pictures), pictures[:3]]:
        arguments = {"return_tensors": "pt", "input_data_format": "channels_last"}
        try:
            wanted = theirs(images, **arguments)
        except (ValueError, RuntimeError):
            # It would scale a side to nothing, or cannot stack pictures of different sizes.
            continue
        assert_same(ours(images, **arguments), wanted, device)
        compared += 1
    assert compared >= 3


@pytest.mark.parametrize("name", list(ONE_OF_EACH_FAMILY.values()))
def test_sizes_with_the_default_settings(name):
    """Tensors on the meta device have no pixels, so Transformers can be asked about many large ones."""
    theirs = getattr(transformers, f"{name}ImageProcessor")(
        **({"apply_ocr": False} if "LayoutLM" in name else {})
    )
    ours = Processor(theirs)
    rng = random.Random(name)
    compared = 0
    for _ in range(12):
        size = [round(2 ** rng.uniform(2.4, 12)) for _ in range(2)]
        try:
            wanted = theirs(torch.empty(3, *size, dtype=torch.uint8, device="meta"), return_tensors="pt")
        except (ValueError, RuntimeError):
            continue
        wanted = wanted if hasattr(wanted, "keys") else {"pixel_values": wanted}
        planned = ours.plan(np.empty((*size, 3), "u1"))
        assert set(planned) == set(wanted)
        for key, value in planned.items():
            if isinstance(value, tuple):
                assert value == wanted[key].shape, (size, key)
            elif not wanted[key].is_meta:
                assert_array_equal(value, wanted[key], f"{key} of {size}")
        compared += 1
    assert compared >= 4


@pytest.mark.parametrize("name", ["Idefics2", "Idefics3", "LlavaOnevision", "Gemma3", "Qwen2VL"])
def test_a_list_for_each_prompt(name, device):
    rng = random.Random(name)
    settings = next(variants for names, variants in SETTINGS.items() if name in names.split())[0]
    theirs = getattr(transformers, f"{name}ImageProcessor")(**settings)
    prompts = [[picture(rng.randint(20, 99), rng.randint(20, 99), rng) for _ in range(n)] for n in (2, 0, 1)]
    made = Processor(theirs, device=device)(prompts, return_tensors="pt")
    assert_same(made, theirs(prompts, return_tensors="pt"), device)


@pytest.mark.parametrize("name", ["Qwen2VL", "Qwen3VL"])
@pytest.mark.parametrize(
    "settings",
    [
        {"size": edges(3000, 60000), "do_sample_frames": False},
        {"size": edges(900, 9000), "do_sample_frames": True, "fps": 3, "patch_size": 4, "merge_size": 3},
        {
            "size": edges(500, 90000),
            "cap_pixels_per_frame": True,
            "max_video_tokens": 9,
            "temporal_patch_size": 3,
        },
    ],
    ids=["all", "sampled", "capped"],
)
def test_videos(name, settings, device):
    rng = random.Random(f"{name}{settings}")
    theirs = getattr(transformers, f"{name}VideoProcessor")(**settings)
    videos = [
        np.stack([picture(*size, rng) for _ in range(rng.randint(6, 11))]) for size in random_sizes(rng)
    ]

    def result(processor):
        metadata = [{"total_num_frames": len(video), "fps": 5} for video in videos]
        arguments = {"input_data_format": "channels_last", "return_metadata": True, "return_tensors": "pt"}
        return processor(videos, video_metadata=metadata, **arguments)

    made, wanted = result(Processor(theirs, device=device)), result(theirs)
    assert_same(made, wanted, device)
    for ours, own in zip(made["video_metadata"], wanted["video_metadata"], strict=True):
        assert_array_equal(ours.frames_indices, own.frames_indices)


@pytest.mark.parametrize(
    "name", ["InternVL", "LlavaNextVideo", "LlavaOnevision", "PerceptionLM", "VideoLlava", "VJEPA2"]
)
def test_videos_of_whole_frames(name, device):
    rng = random.Random(name)
    theirs = getattr(transformers, f"{name}VideoProcessor")()
    ours = Processor(theirs, device=device)
    videos = [np.stack([picture(*size, rng) for _ in range(n)]) for size, n in (((50, 91), 3), ((75, 41), 5))]
    small = {"size": {"shortest_edge": 30}, "do_center_crop": True, "crop_size": {"height": 33, "width": 25}}
    sampled = {"do_sample_frames": True, "num_frames": 2, "return_tensors": "pt"}
    for settings in sampled, sampled | small:
        assert_same(ours(videos, **settings), theirs(videos, **settings), device)
    ragged = (processor(videos, **small).pixel_values_videos for processor in (ours, theirs))
    for made, wanted in zip(*ragged, strict=True):
        assert_same(made, wanted, device)
    with pytest.raises(ValueError, match="^return_tensors: the videos differ in length"):
        ours(videos, return_tensors="pt")
