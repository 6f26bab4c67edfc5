"""The table of the processors that are reproduced, and how a processor is found in it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._video import FRAMES_OF_CLIP
from . import patches, pictures, sizes, tiles, videos
from .plan import Plan, View
from .settings import NotReproducedError, Settings, version_of
from .sizes import Size


@dataclass(frozen=True)
class Family:
    # The settings that it follows, beyond those that all do. Any other that is set is refused.
    follows: str = ""
    size: Callable[[Settings, int, int], Size] = sizes.by_size
    view: Callable[[Settings, int, int], View] = pictures.cropped
    # It takes the pictures' sizes, and how many each prompt has if they came in nested lists.
    plan: Callable[[Settings, list[Size], list[int] | None], Plan] = pictures.batch
    # The optional keys of its plan that it returns.
    gives: str = ""
    # Settings that the processor acts as if it had, whatever it is given.
    always: Mapping[str, Any] = field(default_factory=dict)
    # Settings that are refused unless they have these values.
    needs: Mapping[str, Any] = field(default_factory=dict)
    antialias: bool = True
    # The rest is for patches: where their channels lie, and whether those that merge lie together.
    layout: str = "NCHW"
    orders_by_blocks: bool = False
    has_flat_patches: bool = True


_CROP = "do_center_crop"
_CROP_AND_PAD = "do_center_crop do_pad"
_NO_PAD_SIZE = {"pad_size": None}
_PATCHES = "patch_size temporal_patch_size merge_size"
_ON_GRID = "crop_to_patches min_patches max_patches"
_DEPTH = "do_pad keep_aspect_ratio ensure_multiple_of size_divisor"
_IDEFICS3 = "do_pad do_image_splitting max_image_size return_row_col_info max_image_tiles"
_PAN_AND_SCAN = (
    "do_pan_and_scan pan_and_scan_min_crop_size pan_and_scan_max_num_crops pan_and_scan_min_ratio_to_activate"
)
_VIDEO = "do_sample_frames fps num_frames return_metadata"
_QWEN_VIDEO = f"{_VIDEO} {_PATCHES} min_frames max_frames cap_pixels_per_frame max_video_tokens"

_DETR = Family("do_pad", gives="pixel_mask")
_VILT = Family("do_pad size_divisor", sizes.vilt, gives="pixel_mask", always=_NO_PAD_SIZE)
_QWEN = Family(_PATCHES, sizes.qwen, patches.whole_blocks, patches.packed, orders_by_blocks=True)
_LLAVA_NEXT = Family(f"{_CROP_AND_PAD} image_grid_pinpoints", plan=tiles.llava_next, needs={"do_pad": True})
_INTERNVL = Family(
    f"{_ON_GRID} patch_size",
    tiles.nearest_proportions,
    plan=tiles.with_thumbnail_last,
    needs={"do_resize": True},
)

# By the start of their classes' names.
_IMAGE_FAMILIES = {
    "Bit Blip Chameleon ChineseCLIP CLIP DeiT Idefics MobileNetV1 OwlViT PI0 PPChart2Table Pvt Siglip "
    "Tipsv2 Tipsv2Dpt ViT": Family(_CROP_AND_PAD),
    "Beit DINOv3ViT LayoutLMv3 MobileNetV2": Family(_CROP),
    "Segformer SegGpt": Family(),
    "SuperPoint": Family(always={"do_normalize": False}),
    "DepthPro": Family(antialias=False),
    "PPDocLayoutV2 PPDocLayoutV3 PPDocLayoutV4": Family(_CROP_AND_PAD, antialias=False),
    "EfficientNet": Family(f"{_CROP} rescale_offset include_top"),
    "MobileViT": Family(f"{_CROP} do_flip_channel_order", always={"do_normalize": False}),
    "ConvNext": Family("crop_pct", view=pictures.convnext),
    "PoolFormer": Family(f"{_CROP_AND_PAD} crop_pct", sizes.before_crop),
    "Levit": Family(_CROP_AND_PAD, sizes.levit),
    "Perceiver": Family(_CROP, view=pictures.perceiver),
    "PPLCNet": Family(
        f"{_CROP} resize_short size_divisor", sizes.pp_lcnet, always={"do_flip_channel_order": True}
    ),
    "TextNet": Family(f"{_CROP} size_divisor", sizes.textnet),
    "GLPN": Family("size_divisor", sizes.own_size_rounded_down),
    "CHMv2 DPT PromptDepthAnything": Family(
        _DEPTH, sizes.dpt, pictures.padded_to_multiple, pictures.each_padded
    ),
    "Sam": Family("do_pad", sizes.sam, gives="original_sizes reshaped_input_sizes"),
    "Sam2 Sam3": Family(_CROP_AND_PAD, gives="original_sizes"),
    "ConditionalDetr DeformableDetr Detr GroundingDino RTDetr": _DETR,
    "RfDetr": replace(_DETR, antialias=False),
    "Yolos": replace(_DETR, size=sizes.yolos),
    "Mask2Former MaskFormer": Family(
        "size_divisor", sizes.by_size_rounded_up, gives="pixel_mask", always={"do_pad": True}
    ),
    "Vilt": _VILT,
    "BridgeTower": replace(_VILT, follows=f"{_CROP_AND_PAD} size_divisor"),
    "Pixtral": Family("do_pad patch_size", sizes.pixtral, gives="image_sizes", always=_NO_PAD_SIZE),
    "Apertus1p5": Family("do_pad spatial_factor", sizes.apertus, gives="image_sizes", always=_NO_PAD_SIZE),
    "DeepseekVL Janus": Family(
        "do_pad min_size background_color", sizes.janus, pictures.padded_to_square, pictures.each_padded
    ),
    "Llava": Family(_CROP_AND_PAD, plan=pictures.llava),
    "Aria": Family("max_image_size min_image_size split_resolutions", plan=pictures.aria_batch),
    "Gemma3": Family(_PAN_AND_SCAN, plan=pictures.gemma3),
    "Idefics2": Family(
        "do_pad do_image_splitting",
        sizes.idefics2,
        plan=pictures.idefics2,
        always=_NO_PAD_SIZE,
        needs={"do_pad": True},
    ),
    "GotOcr2": _INTERNVL,
    "Cohere2Vision": replace(_INTERNVL, size=tiles.least_scaling),
    "LlavaNext": _LLAVA_NEXT,
    "LlavaOnevision": replace(_LLAVA_NEXT, plan=tiles.llava_onevision),
    "Idefics3 SmolVLM UltraVBert": Family(_IDEFICS3, plan=tiles.idefics3, needs={"do_pad": True}),
    "CohereCompass Ernie4_5_VL_Moe Ernie4_5_VLMoe MiniMaxM3VL Qwen2VL": _QWEN,
    "VideoLlama3": replace(_QWEN, gives="image_merge_sizes"),
    "HunYuanVL HYV4VL": replace(_QWEN, always={"resample": 3}, orders_by_blocks=False),
    "Glm46V Glm4v": replace(_QWEN, size=sizes.glm),
    "Glmga": replace(_QWEN, follows=f"{_PATCHES} patch_expand_factor", size=sizes.glm),
    "Cosmos3Edge": replace(_QWEN, size=sizes.glm, layout="NHWC", needs={"temporal_patch_size": 1}),
    "PaddleOCRVL": replace(_QWEN, size=sizes.paddle_ocr, orders_by_blocks=False, has_flat_patches=False),
    "Kimi_K25": Family(
        "patch_size merge_size max_patches",
        sizes.kimi,
        patches.padded_to_blocks,
        patches.packed,
        has_flat_patches=False,
    ),
    "Siglip2": Family("patch_size max_num_patches", sizes.siglip2, plan=patches.siglip2, layout="NHWC"),
    "Gemma4": Family(
        "patch_size max_soft_tokens pooling_kernel_size", sizes.gemma4, plan=patches.gemma4, layout="NHWC"
    ),
}

_VIDEO_FAMILIES = {
    "InternVL LlavaNextVideo LlavaOnevision PerceptionLM VideoLlava VJEPA2": Family(
        f"{_VIDEO} {_CROP} initial_shift", plan=videos.whole_frames
    ),
    "Qwen2VL": Family(_QWEN_VIDEO, plan=videos.qwen2, orders_by_blocks=True),
    "Qwen3VL": Family(_QWEN_VIDEO, plan=videos.qwen3, orders_by_blocks=True),
}

FAMILIES = {
    f"{name}{kind}Processor": family
    for kind, table in (("Image", _IMAGE_FAMILIES), ("Video", _VIDEO_FAMILIES))
    for names, family in table.items()
    for name in names.split()
}

# What Transformers did before a version, as more of a family's `always`.
_EARLIER = [
    ((5, 18), "PixtralImageProcessor", {"do_pad": True}),
    (
        (5, 18),
        "Idefics2ImageProcessor Idefics3ImageProcessor SmolVLMImageProcessor",
        {"has_float_mask": True},
    ),
    ((5, 26), "Qwen3VLVideoProcessor", {"leaves_out_repeats": True}),
]


def family_of(name: str) -> Family:
    """The table's entry, for the installed version of Transformers."""
    family = FAMILIES[name]
    version = version_of("transformers")
    for changed_in, names, settings in _EARLIER:
        if version < changed_in and name in names.split():
            family = replace(family, always={**family.always, **settings})
    return family


def name_of(processor: Any) -> str:
    """A processor's name in the table. One that has none, or that overrides its methods, is refused."""
    if isinstance(processor, str | type):
        raise TypeError("processor: it must be the processor, as AutoImageProcessor.from_pretrained gives it")
    classes = type(processor).__mro__
    own = next((kind for kind in classes if kind.__module__.startswith("transformers.models.")), None)
    name = re.sub("(Fast|Pil)$", "", own.__name__) if own else ""
    if own is None or name not in FAMILIES:
        kind = type(processor).__name__
        raise NotReproducedError(f"processor: a {kind} is not reproduced: {_advice(processor)}")
    for holder in (processor, *(base for base in classes if base not in own.__mro__)):
        for method in vars(holder):
            is_harmless = method == "__init__" or method.startswith("post_process")
            if callable(getattr(own, method, None)) and not is_harmless:
                raise NotReproducedError(f"processor: its own {method} is not reproduced")
    return name


def _advice(processor: Any) -> str:
    """What to do about a processor that is not in the table."""
    if hasattr(processor, "image_processor") or hasattr(processor, "video_processor"):
        return "give its image_processor or its video_processor"
    if type(processor).__name__.endswith("VideoProcessor"):
        names = ", ".join(" ".join(_VIDEO_FAMILIES).split())
        return f"only those of {names} are. Use it as it is, on a clip's frames: {FRAMES_OF_CLIP}"
    return "docs/processors.md lists those that are. Use it as it is, on the pictures from cuframe.decode"
