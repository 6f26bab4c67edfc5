"""A processor's settings, as they stand for one call, and the refusal of those that are not followed."""

import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .families import Family

# Every family follows these.
_COMMON = """
    do_resize size resample do_rescale rescale_factor do_normalize image_mean image_std do_convert_rgb
    crop_size pad_size default_to_square data_format input_data_format device return_tensors
""".split()  # noqa: SIM905

# These change no picture: they are for labels, which are refused, for the tokeniser's side, or for speed.
_IRRELEVANT = """
    disable_grouping image_seq_length do_reduce_labels format do_convert_annotations mask_size mask_pad_size
    ignore_index num_labels prompt_scale_to_meter ocr_lang tesseract_config image_size image_num_channels
    masks_path return_segmentation_masks
""".split()  # noqa: SIM905

# By Pillow's numbers and torchvision's names. Nearest is left out, as rounding errors decide its ties.
_CURVES = {1: "lanczos", 2: "bilinear", 3: "bicubic"}
_CURVES_BY_NAME = {curve: curve for curve in _CURVES.values()}

_INPUT_LAYOUTS = {None: None, "channels_first": "CHW", "channels_last": "HWC"}


class NotReproducedError(ValueError):
    """A processor, or one of its settings, would not give what Transformers gives."""


class Settings:
    """Each of Transformers' settings is an attribute of the same name, and None if the processor has none.

    Sizes are dicts of the sides that they name.
    """

    def __init__(self, processor: Any, family: "Family", arguments: Mapping[str, Any]) -> None:
        self.family = family
        self.is_pillow = getattr(processor, "backend", "pil") == "pil" and not _is_fast(processor)
        followed = [*_COMMON, *family.follows.split()]
        names = [*getattr(getattr(processor, "valid_kwargs", None), "__annotations__", ())]
        names += [*followed, "do_center_crop", "do_pad"]
        given = {name: getattr(processor, name, None) for name in names} | dict(arguments)
        if hasattr(processor, "_standardize_kwargs"):
            # It turns numbers into sizes, and Qwen's `min_pixels` and `max_pixels` into a `size`.
            given = processor._standardize_kwargs(**given)
        self.given = given
        for name, value in given.items():
            is_known = name in followed or name in _IRRELEVANT or name in family.always
            if not is_known and value is not None and value is not False:
                raise self.refusal(name)
        vars(self).update({name: _plain(given.get(name)) for name in followed} | dict(family.always))
        self._check(family)
        curve = getattr(self.resample, "value", self.resample)
        self.interpolation = _CURVES.get(curve) or _CURVES_BY_NAME.get(curve)
        if self.interpolation is None:
            raise self.refusal("resample")
        if self.interpolation == "lanczos" and not self.is_pillow and version_of("torchvision") < (0, 27):
            # That torchvision has no Lanczos for tensors, so Transformers falls back to bicubic.
            self.interpolation = "bicubic"
        self.input_layout = _INPUT_LAYOUTS[self.input_data_format]
        self.channels = "bgr" if self.do_flip_channel_order else "rgb"
        self.mean, self.std = self._statistics()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return None

    def refusal(self, name: str) -> NotReproducedError:
        value = repr(_plain(self.given.get(name)))
        shown = value if len(value) <= 80 else f"{value[:77]}..."
        return NotReproducedError(f"processor: its {name}={shown} is not reproduced")

    def _check(self, family: "Family") -> None:
        for name, wanted in family.needs.items():
            if getattr(self, name) != wanted:
                raise self.refusal(name)
        for name in ("size", "crop_size", "pad_size", "rescale_factor", *family.follows.split()):
            value = getattr(self, name)
            numbers = value.values() if isinstance(value, dict) else [value]
            # A divisor of 0 means none.
            if name != "size_divisor" and any(type(n) in (int, float) and not n > 0 for n in numbers):
                raise self.refusal(name)
        if self.data_format not in (None, "channels_first"):
            raise self.refusal("data_format")
        if self.input_data_format not in _INPUT_LAYOUTS:
            raise self.refusal("input_data_format")

    def _statistics(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The mean and the deviation for values from 0 to 1. The processor's are for its own values."""
        mean = self._colors("image_mean") if self.do_normalize else np.zeros(3)
        std = self._colors("image_std") if self.do_normalize else np.ones(3)
        # These two are EfficientNet's.
        if self.rescale_offset and self.do_rescale:
            mean = mean + 1
        if self.include_top:
            std = std * self._colors("image_std")
        return tuple((mean / self.white).tolist()), tuple((std / self.white).tolist())

    @property
    def white(self) -> float:
        """What the processor makes of a sample of 255, before it normalises."""
        return float(255 * self.rescale_factor if self.do_rescale else 255)

    def mean_color(self) -> tuple[int, ...]:
        """The colour that some processors pad with."""
        return tuple(int(value * 255) for value in self._colors("image_mean"))

    def _colors(self, name: str) -> Any:
        values = getattr(self, name)
        if values is None or np.size(values) not in (1, 3):
            raise self.refusal(name)
        return np.broadcast_to(np.asarray(values, float), 3)


def sides(settings: Settings, name: str, first: str, second: str) -> tuple[int, int]:
    """Two sides of the size of this name, which is refused if it lacks them."""
    size = getattr(settings, name)
    try:
        return size[first], size[second]
    except (KeyError, TypeError):
        raise settings.refusal(name) from None


def version_of(package: str) -> tuple[int, ...]:
    """The major and the minor version of a package that the processor has imported."""
    return tuple(map(int, re.findall("[0-9]+", sys.modules[package].__version__)[:2]))


def _is_fast(processor: Any) -> bool:
    """Transformers 4 marks its torchvision processors only by name."""
    return type(processor).__name__.endswith("Fast")


def _plain(value: Any) -> Any:
    """A size as a dict of the sides that it names. Any other value stays as it is."""
    named = vars(value) if type(value).__name__ == "SizeDict" else value
    return (
        {key: side for key, side in named.items() if side is not None} if isinstance(named, dict) else value
    )
