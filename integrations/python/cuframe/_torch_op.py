"""`Preprocess` as an operator of PyTorch, which is what `torch.compile` traces."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ._boxes import is_for_each_picture, numbered_rows, region_task
from ._frame import TAGS, Frame
from ._preprocess import Preprocess
from ._refusals import check_boxes, check_gradient, check_picture, check_xyxy
from ._tracing import untraced
from ._warps import check_one_is_given, warp_task

# An operator takes only tensors, numbers and strings. So `settings` is a Preprocess as it is pickled,
# and `frames` has an entry for each picture: how many of the tensors it has, its format and its tags.
# It is empty if the one tensor is a batch. Each entry ends in a semicolon. Neither string may hold a
# line break, because Inductor copies arguments unescaped into comments of the Python that it generates.
_PICTURES = "str settings, str frames"

# A CUDA graph would replay the boxes, flips or matrices that the host had when it was captured. So such
# calls go to a second operator, whose tag keeps it out of graphs. A PyTorch that lacks the tag makes no
# graph of a function that has tensors on the host.
_UNCAPTURED = (torch.Tag.cudagraph_unsafe,) if hasattr(torch.Tag, "cudagraph_unsafe") else ()

_LIBRARY = torch.library.Library("cuframe", "DEF")


@functools.cache
def _preprocess(settings: str) -> Preprocess:
    """None is ever dropped, as a CUDA graph may hold its kernels."""
    prepare = Preprocess.__new__(Preprocess)
    prepare.__setstate__(settings)
    return prepare


def _entries(frames: str) -> list[str]:
    """A program that version 0.1 exported ends each entry with a line break."""
    return frames.replace(";", "\n").splitlines()


def _images(tensors: list[Any], frames: str) -> Any:
    images = []
    rest = iter(tensors)
    for entry in _entries(frames):
        count, *names = entry.split(" ")
        format, *tags = (name or None for name in names)
        images.append(
            Frame([next(rest) for _ in range(int(count))], format, **dict(zip(TAGS, tags, strict=True)))
        )
    return images or tensors[0]


# An operator must keep no tensor: PyTorch checks that nothing else is alive in a graph's memory.
def _run(tensors: list[Any], boxes: Any, flips: Any, settings: str, frames: str, color: Any = None) -> Any:
    make_task = functools.partial(region_task, boxes, flips, color)
    return _preprocess(settings)._run(_images(tensors, frames), make_task, None, is_operator=True)


def _run_warp(tensors: list[Any], matrices: Any, quads: Any, index: Any, settings: str, frames: str) -> Any:
    make_task = functools.partial(warp_task, matrices, quads, index)
    return _preprocess(settings)._run(_images(tensors, frames), make_task, None, is_operator=True)


def _run_labels(masks: list[Any], boxes: Any, flips: Any, settings: str, is_list: bool, pad: Any) -> Any:
    given = list(masks) if is_list else masks[0]
    return _preprocess(settings)._run_labels(given, boxes, flips, pad, is_operator=True)


def _empty_batch(like: Any, rows: Any, settings: str) -> Any:
    prepare = _preprocess(settings)
    return like.new_empty((rows, *prepare._native.shape), dtype=getattr(torch, prepare._dtype))


def _fake(tensors: list[Any], boxes: Any, flips: Any, settings: str, frames: str, color: Any = None) -> Any:
    count = len(_entries(frames)) or tensors[0].shape[0]
    return _empty_batch(tensors[0], count if boxes is None else boxes.shape[0], settings)


def _fake_warp(tensors: list[Any], matrices: Any, quads: Any, index: Any, settings: str, frames: str) -> Any:
    return _empty_batch(tensors[0], (quads if matrices is None else matrices).shape[0], settings)


def _fake_labels(masks: list[Any], boxes: Any, flips: Any, settings: str, is_list: bool, pad: Any) -> Any:
    count = len(masks) if is_list else masks[0].shape[0]
    rows = count if boxes is None else boxes.shape[0]
    return masks[0].new_empty((rows, *_preprocess(settings)._native.size))


def _define(name: str, arguments: str, run: Callable[..., Any], fake: Callable[..., Any]) -> None:
    for operator, tags in (name, ()), (f"{name}_uncaptured", _UNCAPTURED):
        _LIBRARY.define(f"{operator}(Tensor[] tensors, {arguments}) -> Tensor", tags=tags)
        _LIBRARY.impl(operator, run, "CompositeExplicitAutograd")
        torch.library.register_fake(f"cuframe::{operator}", fake, lib=_LIBRARY)


_define("preprocess", f"Tensor? boxes, Tensor? flips, {_PICTURES}, Tensor? color=None", _run, _fake)
_define("warp", f"Tensor? matrices, Tensor? quads, Tensor? index, {_PICTURES}", _run_warp, _fake_warp)
_define(
    "labels", "Tensor? boxes, Tensor? flips, str settings, bool is_list, int? pad", _run_labels, _fake_labels
)


def traced(prepare: Preprocess, images: Any, boxes: Any, flips: Any, color: Any, out: Any) -> Any:
    if not _are_tensors(images):
        return untraced(prepare._run, images, functools.partial(region_task, boxes, flips, color), out)
    tensors, frames = _tensors_and_frames(images)
    boxes = _boxes(boxes, len(images))
    flips = _tensor("flips", flips, None)
    color = _tensor("color", color, torch.float32)
    needs_host = _needs_host(boxes, flips) or _is_on_host(color)
    operator = torch.ops.cuframe.preprocess_uncaptured if needs_host else torch.ops.cuframe.preprocess
    return _written(operator(tensors, boxes, flips, prepare._settings, frames, color), out)


def traced_warp(prepare: Preprocess, images: Any, matrices: Any, quads: Any, index: Any, out: Any) -> Any:
    if not _are_tensors(images):
        return untraced(prepare._run, images, functools.partial(warp_task, matrices, quads, index), out)
    check_one_is_given(matrices, quads)
    tensors, frames = _tensors_and_frames(images)
    matrices = _tensor("matrices", matrices, torch.float64)
    quads = _tensor("quads", quads, torch.float64)
    index = _tensor("index", index, None)
    needs_host = quads is not None or _is_on_host(matrices) or _is_on_host(index)
    operator = torch.ops.cuframe.warp_uncaptured if needs_host else torch.ops.cuframe.warp
    return _written(operator(tensors, matrices, quads, index, prepare._settings, frames), out)


def traced_labels(prepare: Preprocess, masks: Any, boxes: Any, flips: Any, pad: int | None) -> Any:
    is_list = isinstance(masks, list)
    tensors = masks if is_list else [masks]
    if not tensors or not all(isinstance(mask, torch.Tensor) for mask in tensors):
        return untraced(prepare._run_labels, masks, boxes, flips, pad)
    boxes = _boxes(boxes, len(masks))
    flips = _tensor("flips", flips, None)
    operator = torch.ops.cuframe.labels_uncaptured if _needs_host(boxes, flips) else torch.ops.cuframe.labels
    return operator(tensors, boxes, flips, prepare._settings, is_list, pad)


def _are_tensors(images: Any) -> bool:
    listed = images if isinstance(images, list | tuple) else [images]
    arrays = [image.arrays[0] if isinstance(image, Frame) else image for image in listed]
    return len(arrays) > 0 and all(isinstance(array, torch.Tensor) for array in arrays)


def _tensors_and_frames(images: Any) -> tuple[list[Any], str]:
    tensors = [images]
    frames = ""
    if isinstance(images, list | tuple):
        pictures = [image if isinstance(image, Frame) else Frame([image]) for image in images]
        tensors = [plane for picture in pictures for plane in picture.arrays]
        for picture in pictures:
            names = [picture.format, *picture._tags().values()]
            frames += " ".join([str(len(picture.arrays)), *[name or "" for name in names]]) + ";"
    for tensor in tensors:
        check_picture("images", tensor)
    return tensors, frames


def _tensor(name: str, values: Any, type_of_lists: Any) -> Any:
    check_gradient(name, values)
    if values is None or isinstance(values, torch.Tensor):
        return values
    return torch.as_tensor(values, dtype=type_of_lists)


def _boxes(boxes: Any, pictures: int) -> Any:
    if not is_for_each_picture(boxes):
        check_boxes(boxes)
        return _tensor("boxes", boxes, None)
    for own in boxes:
        check_xyxy("boxes", own)
    lists = [_tensor("boxes", own, torch.float32).float() for own in boxes]
    gpus = [own.device for own in lists if own.is_cuda]
    return numbered_rows(torch, [own.to(gpus[0]) for own in lists] if gpus else lists, pictures)


def _is_on_host(values: Any) -> bool:
    return values is not None and not values.is_cuda


def _needs_host(boxes: Any, flips: Any) -> bool:
    # Flips with no boxes are read on the host, wherever they lie.
    return (boxes is None and flips is not None) or _is_on_host(boxes) or _is_on_host(flips)


def _written(batch: Any, out: Any) -> Any:
    if out is None:
        return batch
    check_gradient("out", out)
    if out.shape != batch.shape or out.dtype != batch.dtype:
        raise ValueError("out: it must have the batch's shape and type")
    return out.copy_(batch)
