"""One processor with one set of settings, ready to run."""

import contextlib
import copy
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._libraries import gpu_of, library_of
from .._placer import Pictures, Placer
from .families import family_of, name_of
from .inputs import flattened, has_floats
from .plan import BLACK, Color, Mask, Plan, Unconverted, in_a_row
from .settings import NotReproducedError, Settings
from .videos import chosen_frames

# The mean and deviation that leave values from 0 to 1, and those that leave them from 0 to 255.
_UNCHANGED = (0.0,) * 3, (1.0,) * 3
_AS_SAMPLES = (0.0,) * 3, (1 / 255,) * 3

# These settings say where a picture lies and how its axes are ordered, and change no pixel.
ABOUT_STORAGE = ("device", "data_format", "input_data_format")

# A Placer keeps its kernels, so calls that differ only in their sizes share one.
_placer = functools.lru_cache(64)(Placer)


class Recipe:
    """`dtype` and `device` are a Processor's, and `arguments` are a call's settings."""

    def __init__(
        self, processor: Any, arguments: Mapping[str, Any], dtype: str | None, device: str | None
    ) -> None:
        self.name = name_of(processor)
        self.processor = processor
        self.is_for_video = self.name.endswith("VideoProcessor")
        self.key = "pixel_values_videos" if self.is_for_video else "pixel_values"
        self.settings = settings = Settings(processor, family_of(self.name), arguments)
        chosen = arguments.get("device") or device or settings.device
        self.device = None if chosen is None else str(chosen)
        self.dtype = dtype
        self.alpha = _alpha_rule(processor, self.is_for_video) if settings.do_convert_rgb else "as_tagged"
        # The rules refuse the settings that they cannot follow when they first read them.
        with _only_refusals():
            self.plan([(448, 672)] * 2, None)
        self._reader = self._placer(dtype or "float32", BLACK)

    def read(self, images: Any, video_metadata: Any = None) -> tuple[Any, Pictures, Plan]:
        """The flat list of pictures, the same as they are read, and their plan. Nothing is decoded."""
        settings = self.settings
        counts: list[int] | None
        if self.is_for_video:
            images, counts, video_metadata = chosen_frames(self.processor, settings, images, video_metadata)
        else:
            images, counts = flattened(self.processor, images)
        pictures = self._reader.read(images)
        if not pictures.sizes:
            raise ValueError(f"{'videos' if self.is_for_video else 'images'}: there is no picture")
        plan = self.plan(pictures.sizes, counts)
        if settings.return_metadata:
            plan.extras["video_metadata"] = Unconverted(video_metadata)
        return images, pictures, plan

    def plan(self, sizes: list[tuple[int, int]], counts: list[int] | None) -> Plan:
        plan: Plan = self.settings.family.plan(self.settings, sizes, counts)
        return plan

    def run(self, images: Any, tensor_type: str | None, video_metadata: Any = None) -> dict[str, Any]:
        """The result's keys and values. `tensor_type` is `return_tensors`."""
        images, pictures, plan = self.read(images, video_metadata)
        is_ragged = isinstance(plan.shape, list)
        if is_ragged and tensor_type is not None:
            differ = (
                "videos differ in length or size"
                if self.is_for_video
                else "pictures come out in different sizes"
            )
            raise ValueError(f"return_tensors: the {differ}, so it must be None")
        library = self._library(tensor_type, pictures)
        placer = self._placer(self._dtype(images, plan), plan.pad, bool(plan.first_pass))
        if plan.first_pass:
            pictures = placer.read(self._first_pass(pictures, plan, has_floats(images), library))
        shapes = plan.shape if isinstance(plan.shape, list) else [plan.shape]
        shape = (sum(map(math.prod, shapes)),) if is_ragged else shapes[0]
        pixels = placer.run(pictures, plan.places, shape, plan.patches, plan.has_gaps, library)
        result = {self.key: _split(pixels, shapes) if is_ragged else pixels}
        for key, value in plan.extras.items():
            result[key] = (
                _mask(value, pixels) if isinstance(value, Mask) else on_host(value, tensor_type, library)
            )
        return result

    def _library(self, tensor_type: str | None, pictures: Pictures) -> str:
        if tensor_type not in (None, "pt", "np"):
            raise ValueError(f"return_tensors: '{tensor_type}' is not one of pt, np and None")
        if tensor_type is None:
            is_on_host = self.device in (None, "cpu") and gpu_of(pictures.sources.first) is None
            return "numpy" if self.settings.is_pillow and is_on_host else "torch"
        return "torch" if tensor_type == "pt" else "numpy"

    def _dtype(self, images: Any, plan: Plan) -> str:
        if self.dtype is not None:
            return self.dtype
        settings = self.settings
        changes_values = settings.do_rescale or settings.do_normalize or settings.include_top
        return "uint8" if plan.keeps_bytes and not changes_values and not has_floats(images) else "float32"

    def _placer(self, dtype: str, pad: Color | None, is_second_pass: bool = False) -> Placer:
        settings = self.settings
        mean, std = _UNCHANGED if dtype == "uint8" else (settings.mean, settings.std)
        input_layout = "HWC" if is_second_pass else settings.input_layout
        return self._any_placer(
            dtype=dtype,
            pad=pad,
            mean=mean,
            std=std,
            layout=settings.family.layout,
            channels=settings.channels,
            input_layout=input_layout,
        )

    def _any_placer(self, **settings: Any) -> Placer:
        return _placer(
            interpolation=self.settings.interpolation,
            antialias=self.settings.family.antialias,
            device=self.device,
            floats_run_to_255=True,
            alpha=self.alpha,
            **settings,
        )

    def _first_pass(self, pictures: Pictures, plan: Plan, has_floats: bool, library: str) -> list[Any]:
        """The pictures between a processor's two resizes, as HWC arrays whose values run to 255."""
        mean, std = _AS_SAMPLES if has_floats else _UNCHANGED
        made: dict[int, Any] = {}
        for color in {color for _, _, color in plan.first_pass}:
            views = {
                n: (source, view) for n, (source, view, pad) in enumerate(plan.first_pass) if pad == color
            }
            shapes: list[tuple[int, ...]] = [(*view.frame, 3) for _, view in views.values()]
            placer = self._any_placer(
                dtype="float32" if has_floats else "uint8",
                pad=color,
                mean=mean,
                std=std,
                layout="NHWC",
                input_layout=self.settings.input_layout,
            )
            shape = (sum(map(math.prod, shapes)),)
            pixels = placer.run(pictures, in_a_row(views.values()), shape, library=library)
            made.update(zip(views, _split(pixels, shapes), strict=True))
        return [made[index] for index in range(len(made))]


@contextlib.contextmanager
def _only_refusals() -> Any:
    """Lets a refusal through, but no error that is only about the pictures at hand."""
    try:
        yield
    except NotReproducedError:
        raise
    except ValueError:
        pass


def for_probing(processor: Any) -> Any:
    """A copy that takes any RGB picture on the host, whatever input the processor has been set up for."""
    probe = copy.copy(processor)
    for name in ABOUT_STORAGE:
        vars(probe).pop(name, None)
    for name in ("image_mean", "image_std"):
        values = getattr(probe, name, None)
        if isinstance(values, list | tuple) and len(values) == 1:
            setattr(probe, name, values * 3)
    return probe


def _alpha_rule(processor: Any, is_for_video: bool) -> str:
    """Some versions of Transformers flatten alpha on white and others drop it, so the processor is asked."""
    if is_for_video:
        return "straight"
    from PIL import Image

    processor = for_probing(processor)
    clear = Image.new("RGBA", (64, 64))
    if hasattr(processor, "process_image"):
        is_dropped = not processor.process_image(clear, do_convert_rgb=True).any()
    else:
        black = clear.convert("RGB")
        made = [processor([image], do_convert_rgb=True)["pixel_values"][0] for image in (clear, black)]
        is_dropped = np.array_equal(*made)
    return "ignored" if is_dropped else "straight"


def _split(flat: Any, shapes: list[tuple[int, ...]]) -> list[Any]:
    parts = []
    start = 0
    for shape in shapes:
        parts.append(flat[start : start + math.prod(shape)].reshape(shape))
        start += math.prod(shape)
    return parts


def _mask(mask: Mask, pixels: Any) -> Any:
    """It is made beside the pixels, from a column and a row for each frame, so little is uploaded."""
    *_, height, width = mask.shape
    sizes = np.array(mask.sizes)[:, :, None, None]
    library = library_of(pixels)
    rows = library.dense(np.arange(height)[:, None] < sizes[:, 0], mask.dtype)
    columns = library.dense(np.arange(width) < sizes[:, 1], mask.dtype)
    return (rows * columns).reshape(mask.shape)


def on_host(value: Any, tensor_type: str | None, library: str) -> Any:
    """One of a plan's small results, in the form that the processor gives it."""
    if isinstance(value, Unconverted):
        return value.values
    if tensor_type is None and not isinstance(value, np.ndarray):
        return value
    if library == "numpy":
        return np.asarray(value)
    import torch

    return torch.from_numpy(np.asarray(value))
