"""The arguments `boxes`, `flips` and `color`."""

from collections.abc import Sequence
from typing import Any

from . import _native
from ._arguments import beside_batch, dense, on_host
from ._libraries import Library, gpu_of, library_of
from ._pictures import Pictures
from ._refusals import check_boxes, check_not_traced, check_readable, check_xyxy


def region_task(
    boxes: Any, flips: Any, color: Any, pictures: Pictures, library: Library
) -> tuple[_native.Task, int]:
    """The task, and how many rows its batch has."""
    if is_for_each_picture(boxes):
        boxes = _rows_of_lists(boxes, pictures.count)
    if boxes is not None:
        boxes = _dense_boxes(boxes, pictures)
    are_on_gpu = gpu_of(boxes) is not None
    if flips is not None:
        flips = _dense_flips(flips, library_of(boxes))
    if color is not None:
        if pictures.need_decoding:
            # Decoding threads read the matrices later, when `map`'s caller may have changed its array.
            color = on_host("color", color, "float32").copy()
        color = beside_batch("color", color, "float32", library)
    rows = pictures.count if boxes is None else boxes.shape[0]
    pictures.check_rows(rows)
    return _native.Task.regions(boxes, flips, are_on_gpu, color), rows


def is_for_each_picture(boxes: Any) -> bool:
    """Whether `boxes` is a list of each picture's boxes, and not of rows. `torch.compile` can trace this."""
    if not isinstance(boxes, list | tuple) or not boxes:
        return False
    first = boxes[0]
    if isinstance(first, list | tuple):
        return not first or isinstance(first[0], list | tuple) or _axes(first[0]) > 0
    return _axes(first) == 2 or _axes(first) == 1 and len(first) == 0


def numbered_rows(module: Any, lists: Sequence[Any], pictures: int) -> Any:
    """Rows that start with their picture's index, from an array of `module` for each picture.

    `torch.compile` can trace this.
    """
    if len(lists) != pictures:
        raise ValueError(f"boxes: it has the boxes of {len(lists)} pictures, but there are {pictures}")
    lists = [boxes.reshape(0, 4) if tuple(boxes.shape) == (0,) else boxes for boxes in lists]
    for index, boxes in enumerate(lists):
        if tuple(boxes.shape[1:]) != (4,):
            raise ValueError(
                f"boxes[{index}]: its shape is {tuple(boxes.shape)}, but it must have a row for each of "
                "that picture's boxes: left, top, right and bottom"
            )
    indices = [module.full_like(boxes[:, :1], index) for index, boxes in enumerate(lists)]
    return module.concatenate([module.concatenate(indices), module.concatenate(lists)], 1)


def _axes(values: Any) -> int:
    # `torch.compile` cannot read the `shape` of torchvision's tensors.
    return int(values.dim()) if hasattr(type(values), "dim") else len(getattr(values, "shape", ()))


def _rows_of_lists(lists: Sequence[Any], pictures: int) -> Any:
    for index, boxes in enumerate(lists):
        check_xyxy(f"boxes[{index}]", boxes)
        check_readable(f"boxes[{index}]", boxes)
    library = library_of(next((boxes for boxes in lists if gpu_of(boxes) is not None), None))
    arrays = [dense(f"boxes[{index}]", library, boxes, "float32") for index, boxes in enumerate(lists)]
    return numbered_rows(library.module("boxes"), arrays, pictures)


def _dense_boxes(boxes: Any, pictures: Pictures) -> Any:
    check_boxes(boxes)
    if pictures.need_decoding:
        boxes = on_host("boxes", boxes, "float32")
    else:
        check_not_traced("boxes", boxes)
        boxes = dense("boxes", library_of(boxes), boxes, "float32")
    if tuple(boxes.shape) == (0,):
        return boxes.reshape(0, 5)
    if tuple(boxes.shape[1:]) != (5,):
        raise ValueError(
            f"boxes: its shape is {tuple(boxes.shape)}, but it must have a row for each box: "
            "picture, left, top, right and bottom. Or give a list that has each picture's rows of four edges"
        )
    return boxes


def _dense_flips(flips: Any, library: Library) -> Any:
    """Bytes on the device of the boxes, whose library is given."""
    if library.gpu is None:
        return on_host("flips", flips, "bool").astype("uint8")
    check_not_traced("flips", flips)
    return dense("flips", library, dense("flips", library, flips, "bool"), "uint8")
