"""The argument `images`, in the forms that Transformers takes."""

import os
import sys
from typing import Any

from .._images import is_file


def flattened(processor: Any, images: Any) -> tuple[Any, list[int] | None]:
    """The pictures as a `Placer` takes them, and how many each prompt has, if they came in nested lists."""
    if not isinstance(images, list | tuple):
        return _source(processor, images), None
    if not any(map(_is_several, images)):
        return [_source(processor, image) for image in images], None
    prompts = [list(prompt) if _is_several(prompt) else [prompt] for prompt in images]
    return [_source(processor, image) for prompt in prompts for image in prompt], list(map(len, prompts))


def fetched(processor: Any, images: Any) -> Any:
    """`images` with each file as a Pillow image that is not decoded, which Transformers' checks accept."""
    if isinstance(images, list | tuple):
        return [fetched(processor, image) for image in images]
    image = _source(processor, images)
    if not is_file(type(image)):
        return image
    from .undecoded import Undecoded

    return Undecoded(image)


def has_floats(images: Any) -> bool:
    listed = images if isinstance(images, list) else [images]
    return any("float" in str(getattr(image, "dtype", "")) for image in listed)


def _is_several(images: Any) -> bool:
    return isinstance(images, list | tuple) or getattr(images, "ndim", None) == 4


def _is_url_or_base64(text: str) -> bool:
    """The processor loads those. Base64 has no dot, so a mistyped file name is still reported as a file."""
    return text.startswith(("http://", "https://", "data:")) or ("." not in text and not os.path.exists(text))


def _source(processor: Any, image: Any) -> Any:
    if isinstance(image, str) and _is_url_or_base64(image):
        return processor.fetch_images(image)
    undecoded = sys.modules.get("cuframe._processor.undecoded")
    if undecoded is not None and isinstance(image, undecoded.Undecoded) and image.file is not None:
        return image.file
    return image
