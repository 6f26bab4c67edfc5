"""`Preprocess` as an operator of PyTorch, which is what `torch.compile` traces."""

import functools
from typing import Any

import torch

from ._frame import TAGS, Frame
from ._preprocess import Preprocess
from ._refusals import check_boxes, check_gradient, check_picture
from ._tracing import untraced

# An operator takes only tensors, numbers and strings. So `settings` is a Preprocess as it is pickled,
# and `frames` has an entry for each picture: how many of the tensors it has, its format and its tags.
# It is empty if the one tensor is a batch. Each entry ends in a semicolon. Neither string may hold a
# line break, because Inductor copies arguments unescaped into comments of the Python that it generates.
_SIGNATURE = "(Tensor[] tensors, Tensor? boxes, Tensor? flips, str settings, str frames) -> Tensor"

# A CUDA graph would replay the boxes and flips that the host had when it was captured. So calls with
# such boxes or flips go to a second operator, whose tag keeps it out of graphs. A PyTorch that lacks
# the tag makes no graph of a function that has tensors on the host.
_UNCAPTURED = (torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else ()
_OPERATORS = {"preprocess": (), "preprocess_uncaptured": _UNCAPTURED}


@functools.cache
def _preprocess(settings: str) -> Preprocess:
    """None is ever dropped, as a CUDA graph may hold its kernels."""
    prepare = Preprocess.__new__(Preprocess)
    prepare.__setstate__(settings)
    return prepare


def _entries(frames: str) -> list[str]:
    """A program that version 0.1 exported ends each entry with a line break."""
    return frames.replace(";", "\n").splitlines()


def _run(tensors: list[Any], boxes: Any, flips: Any, settings: str, frames: str) -> Any:
    images, rest = [], iter(tensors)
    for entry in _entries(frames):
        count, *names = entry.split(" ")
        format, *tags = (name or None for name in names)
        images.append(
            Frame([next(rest) for _ in range(int(count))], format, **dict(zip(TAGS, tags, strict=True)))
        )
    # An operator must keep no tensor: PyTorch checks that nothing else is alive in a graph's memory.
    return _preprocess(settings)._run(images or tensors[0], boxes, flips, None, is_operator=True)


def _fake(tensors: list[Any], boxes: Any, flips: Any, settings: str, frames: str) -> Any:
    prepare = _preprocess(settings)
    count = len(_entries(frames)) or tensors[0].shape[0]
    shape = (count if boxes is None else boxes.shape[0], *prepare._native.shape)
    return tensors[0].new_empty(shape, dtype=getattr(torch, prepare._dtype))


_LIBRARY = torch.library.Library("cuframe", "DEF")
for _name, _tags in _OPERATORS.items():
    _LIBRARY.define(_name + _SIGNATURE, tags=_tags)
    _LIBRARY.impl(_name, _run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"cuframe::{_name}", _fake, lib=_LIBRARY)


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
            frames += " ".join([str(len(picture.arrays)), *[name or "" for name in names]]) + ";"
    for tensor in tensors:
        check_picture("images", tensor)
    check_boxes(boxes)
    check_gradient("out", out)
    boxes, flips = (None if values is None else torch.as_tensor(values) for values in (boxes, flips))
    # Flips with no boxes are read on the host, wherever they lie.
    needs_host = (boxes is None and flips is not None) or any(
        values is not None and not values.is_cuda for values in (boxes, flips)
    )
    operator = torch.ops.cuframe.preprocess_uncaptured if needs_host else torch.ops.cuframe.preprocess
    batch = operator(tensors, boxes, flips, settings, frames)
    if out is not None and (out.shape != batch.shape or out.dtype != batch.dtype):
        raise ValueError("out: it must have the batch's shape and type")
    return batch if out is None else out.copy_(batch)
