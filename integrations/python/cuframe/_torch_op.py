"""`Preprocess` as an operator of PyTorch, which is what `torch.compile` traces."""

import functools
import json
from typing import Any

import torch

from ._frame import TAGS, Frame
from ._preprocess import Preprocess
from ._tracing import untraced

# An operator takes only tensors, numbers and strings. So `settings` is a Preprocess as it is pickled,
# and `frames` has a line for each picture: how many of the tensors it has, its format and its tags.
# It is empty if the one tensor is a batch.
_LIBRARY = torch.library.Library("cuframe", "DEF")
_LIBRARY.define(
    "preprocess(Tensor[] tensors, Tensor? boxes, Tensor? flips, str settings, str frames) -> Tensor"
)


@functools.lru_cache(64)
def _preprocess(settings: str) -> Preprocess:
    return Preprocess(**json.loads(settings))


def _run(tensors: list[Any], boxes: Any, flips: Any, settings: str, frames: str) -> Any:
    images, rest = [], iter(tensors)
    for line in frames.splitlines():
        count, *names = line.split(" ")
        format, *tags = (name or None for name in names)
        images.append(
            Frame([next(rest) for _ in range(int(count))], format, **dict(zip(TAGS, tags, strict=True)))
        )
    return _preprocess(settings)._run(images or tensors[0], boxes, flips, None)


def _fake(tensors: list[Any], boxes: Any, flips: Any, settings: str, frames: str) -> Any:
    prepare = _preprocess(settings)
    count = len(frames.splitlines()) or tensors[0].shape[0]
    shape = (count if boxes is None else boxes.shape[0], *prepare._native.shape)
    return tensors[0].new_empty(shape, dtype=getattr(torch, prepare._dtype))


_LIBRARY.impl("preprocess", _run, "CompositeExplicitAutograd")
torch.library.register_fake("cuframe::preprocess", _fake, lib=_LIBRARY)


def traced(prepare: Preprocess, images: Any, boxes: Any, flips: Any, out: Any) -> Any:
    is_list = isinstance(images, list | tuple)
    given = [
        image.arrays[0] if isinstance(image, Frame) else image for image in (images if is_list else [images])
    ]
    if not given or not all(isinstance(array, torch.Tensor) for array in given):
        return untraced(prepare._run, images, boxes, flips, out)
    settings, tensors, frames = prepare._settings, [images], ""
    if is_list:
        pictures = [image if isinstance(image, Frame) else Frame([image]) for image in images]
        tensors = [plane for picture in pictures for plane in picture.arrays]
        for picture in pictures:
            names = [picture.format, *picture._tags().values()]
            frames += " ".join([str(len(picture.arrays)), *[name or "" for name in names]]) + "\n"
    boxes, flips = (None if values is None else torch.as_tensor(values).detach() for values in (boxes, flips))
    batch = torch.ops.cuframe.preprocess(
        [tensor.detach() for tensor in tensors], boxes, flips, settings, frames
    )
    if out is not None and (out.shape != batch.shape or out.dtype != batch.dtype):
        raise ValueError("out: it must have the batch's shape and type")
    return batch if out is None else out.copy_(batch)
