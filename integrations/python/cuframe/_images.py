"""The argument `images`: a list of pictures, a batch, or one picture."""

from typing import Any

import numpy as np

from ._decoded import is_decoded
from ._frame import Frame, as_frame
from ._pillow import is_pillow_image
from ._refusals import are_ordinary, check_not_traced, check_picture, is_ordinary


def is_file(kind: type) -> bool:
    return issubclass(kind, (str, bytes, bytearray, memoryview)) or hasattr(kind, "__fspath__")


def has_files(images: Any) -> bool:
    return isinstance(images, list | tuple) and any(map(is_file, set(map(type, images))))


def has_only_files(images: Any) -> bool:
    return all(map(is_file, set(map(type, images))))


def read_files_and_images(images: Any) -> tuple[list[Any], Any]:
    """A list that has files as the compiled module takes it, and its first array, if it has one."""
    if has_only_files(images):
        return list(images), None
    frames = {
        n: as_frame(f"images[{n}]", image) for n, image in enumerate(images) if not is_file(type(image))
    }
    for index, frame in frames.items():
        for array in frame.arrays:
            _check(f"images[{index}]", array)
    sources = [frames[index]._given() if index in frames else image for index, image in enumerate(images)]
    return sources, next(iter(frames.values())).arrays[0]


def as_list_or_batch(images: Any) -> Any:
    """Puts one picture in a list. `torch.compile` can trace this."""
    if isinstance(images, list | tuple):
        return images
    if isinstance(images, np.ndarray) and images.ndim == 1 and images.dtype.kind in "OU":
        # A column of a table, as Ray Data gives it.
        return images.tolist()
    if (
        is_file(type(images))
        or isinstance(images, Frame)
        or is_decoded(type(images))
        or is_pillow_image(images)
    ):
        return [images]
    if not hasattr(type(images), "__dlpack__"):
        return images
    # `torch.compile` cannot read the `shape` of torchvision's tensors.
    axes = images.dim() if hasattr(type(images), "dim") else len(getattr(images, "shape", ()))
    return images if axes == 4 else [images]


def read_images(images: Any) -> tuple[Any, Any, int]:
    """A list or a batch as the compiled module takes it, its first array, and how many pictures it has."""
    if not isinstance(images, list | tuple):
        if not is_ordinary(images):
            _check("images", images)
        if not _is_plain_array(type(images)):
            kind = type(images).__name__
            raise TypeError(f"images: it must be a list of pictures, a batch or a picture, not {kind}")
        return images, images, images.shape[0]
    kinds = set(map(type, images))
    if all(map(_is_plain_array, kinds)):
        if not are_ordinary(images, kinds):
            for index, image in enumerate(images):
                _check(f"images[{index}]", image)
        return list(images), images[0] if images else None, len(images)
    frames = images if kinds == {Frame} else [as_frame(f"images[{n}]", it) for n, it in enumerate(images)]
    arrays = [array for frame in frames for array in frame.arrays]
    if not are_ordinary(arrays, set(map(type, arrays))):
        for index, frame in enumerate(frames):
            for array in frame.arrays:
                _check(f"images[{index}]", array)
    return [frame._given() for frame in frames], arrays[0], len(frames)


def _is_plain_array(kind: type) -> bool:
    """Whether the compiled module takes such a picture as it is."""
    return hasattr(kind, "__dlpack__") and not is_decoded(kind)


def _check(name: str, array: Any) -> None:
    check_picture(name, array)
    check_not_traced(name, array)
