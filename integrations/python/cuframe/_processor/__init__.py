"""A stand-in for an image or video processor of Transformers, which only its calls import."""

import functools
import sys
from typing import Any

from .._arguments import type_name
from .._tracing import untraced
from .families import name_of
from .inputs import fetched
from .plan import Mask
from .recipe import Recipe, on_host
from .trial import check_version

# How many sets of settings a Processor keeps ready.
_MOST_RECIPES = 32


class Processor:
    """Gives what a Transformers image or video processor gives, from arrays, Pillow images or files.

    It can take that processor's place, as in `processor.image_processor = Processor(...)`. All other
    attributes are the processor's, to read and to set. What would not be reproduced raises a ValueError
    that names it. Threads may share it, and it pickles.

    Args:
        processor: Such as `AutoImageProcessor.from_pretrained` gives.
        device: Where the pixels are made: "cpu", "cuda" or "cuda:1". By default it is where the arrays
            are, and the CPU for files.
        dtype: The pixels' type, if not the processor's: "float16", "bfloat16" or "float32". "uint8" gives
            the samples before they are rescaled and normalised.
    """

    _processor: Any
    _device: str | None
    _dtype: str | None
    _recipes: dict[str, Recipe]

    def __init__(self, processor: Any, *, device: Any = None, dtype: Any = None) -> None:
        processor = unwrapped(processor)
        # This refuses what is no processor, before its attributes are read.
        name_of(processor)
        vars(self).update(
            _processor=processor,
            _device=None if device is None else str(device),
            _dtype=None if dtype is None else type_name(dtype),
            _recipes={},
        )
        self._recipe({})

    def __call__(self, images: Any = None, *labels: Any, **settings: Any) -> Any:
        """The processor's result, with the same keys. On a GPU, the work on arrays is only queued.

        Args:
            images: Pictures or files, in a list or in a list for each prompt. For a video processor they
                are videos, which may be Videos, Clips or files, and may be named `videos`.
            labels: Annotations and segmentation maps are not reproduced, so these must be None.
            settings: `return_tensors`, and any of the processor's settings for this call alone.
        """
        labels += settings.pop("annotations", None), settings.pop("segmentation_maps", None)
        if any(label is not None for label in labels):
            raise ValueError(
                "annotations and segmentation maps are not reproduced: give only the pictures. "
                "For a fixed size, Preprocess.from_processor has labels and to_batch"
            )
        images, tensor_type, metadata = self._take_arguments(images, settings)
        recipe = self._recipe(settings)
        result = untraced(recipe.run, images, tensor_type, metadata)
        if recipe.name == "IdeficsImageProcessor":
            return result[recipe.key]
        return _batch_feature()(result)

    def preprocess(self, images: Any = None, *labels: Any, **settings: Any) -> Any:
        """The same as a call."""
        return self(images, *labels, **settings)

    def plan(self, images: Any = None, **settings: Any) -> dict[str, Any]:
        """What a call would give, from the files' headers alone, and with no use of a GPU.

        Grids, sizes and counts are lists and NumPy arrays. Pixels and their masks are only shapes.
        """
        images, _, metadata = self._take_arguments(images, settings)
        recipe = self._recipe(settings)
        _, _, plan = recipe.read(images, metadata)
        return {recipe.key: plan.shape} | {
            key: value.shape if isinstance(value, Mask) else on_host(value, None, "numpy")
            for key, value in plan.extras.items()
        }

    def fetch_images(self, images: Any) -> Any:
        """Transformers calls this to load files. They stay undecoded here, until the call that follows."""
        return fetched(self._processor, images)

    def _take_arguments(self, images: Any, settings: dict[str, Any]) -> tuple[Any, str | None, Any]:
        """Removes the keywords that are no settings: the input, the result's type and the metadata."""
        tensor_type = settings.pop("return_tensors", getattr(self._processor, "return_tensors", None))
        images = settings.pop("videos", None) if images is None else images
        return images, getattr(tensor_type, "value", tensor_type), settings.pop("video_metadata", None)

    def _recipe(self, arguments: dict[str, Any]) -> Recipe:
        # The processor's settings may have been changed since the last call, even in place.
        key = repr((vars(self._processor), arguments))
        recipe = self._recipes.get(key)
        if recipe is None:
            recipe = Recipe(self._processor, arguments, self._dtype, self._device)
            check_version(recipe, arguments)
            if len(self._recipes) >= _MOST_RECIPES:
                self._recipes.clear()
            self._recipes[key] = recipe
        return recipe

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_processor":
            raise AttributeError(name)
        return getattr(self._processor, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._processor, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Transformers asks `isinstance` before it takes or saves a processor's parts."""
        return type(self._processor)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Processor, device=self._device, dtype=self._dtype), (self._processor,)

    def __repr__(self) -> str:
        return f"Processor({type(self._processor).__name__}, device={self._device!r}, dtype={self._dtype!r})"


def unwrapped(processor: Any) -> Any:
    """The processor of Transformers that a Processor stands in for. Any other is itself."""
    return processor._processor if isinstance(processor, Processor) else processor


@functools.cache
def _batch_feature() -> Any:
    return sys.modules["transformers"].BatchFeature
