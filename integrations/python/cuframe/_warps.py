"""The arguments `matrices`, `quads` and `index`."""

from typing import Any

import numpy as np

from . import _native
from ._arguments import beside_batch, on_host, type_name
from ._libraries import Library, gpu_of
from ._pictures import Pictures
from ._refusals import check_not_traced, is_pytorch_recording


def warp_task(
    matrices: Any, quads: Any, index: Any, pictures: Pictures, library: Library
) -> tuple[_native.Task, int]:
    """The task, and how many rows its batch has."""
    check_one_is_given(matrices, quads)
    if not pictures.need_decoding and _are_ready(matrices, index, library):
        return _native.Task.matrices(matrices, index, True), _rows("matrices", matrices, pictures)
    _check_whole(index)
    if library.gpu is not None and not pictures.need_decoding and _is_on_gpu(matrices):
        matrices = beside_batch("matrices", matrices, "float32", library)
        index = None if index is None else beside_batch("index", index, "int32", library)
        return _native.Task.matrices(matrices, index, True), _rows("matrices", matrices, pictures)
    index = None if index is None else on_host("index", index, "int64")
    if quads is None:
        matrices = _host_list("matrices", matrices, (3, 3))
        return _native.Task.matrices(matrices, index, False), _rows("matrices", matrices, pictures)
    quads = _host_list("quads", quads, (4, 2))
    rows = _rows("quads", quads, pictures)
    _check_convex(quads)
    return _native.Task.quads(quads, index), rows


def check_one_is_given(matrices: Any, quads: Any) -> None:
    if (matrices is None) == (quads is None):
        raise TypeError("matrices or quads: give one of the two")


def _are_ready(matrices: Any, index: Any, library: Library) -> bool:
    """Whether they are on the batch's GPU and need no conversion or check, as in most loops."""
    if library.gpu is None or not library.is_dense(matrices, "float32"):
        return False
    return (index is None or library.is_dense(index, "int32")) and not is_pytorch_recording()


def _is_on_gpu(matrices: Any) -> bool:
    check_not_traced("matrices", matrices)
    return gpu_of(matrices) is not None


def _check_whole(index: Any) -> None:
    if hasattr(index, "dtype"):
        is_whole = "int" in type_name(index.dtype)
    else:
        is_whole = not isinstance(index, list | tuple) or all(hasattr(it, "__index__") for it in index)
    if not is_whole:
        raise TypeError("index: it must hold integers")


def _check_convex(quads: Any) -> None:
    """The warp of any other quad has a horizon in the output, and shows what lies outside the quad."""
    if quads.shape[1:] != (4, 2):
        return
    with np.errstate(all="ignore"):
        sides = np.roll(quads, -1, 1) - quads
        following = np.roll(sides, -1, 1)
        turns = sides[..., 0] * following[..., 1] - sides[..., 1] * following[..., 0]
    turns_both_ways = (turns > 0).any(1) & (turns < 0).any(1)
    if turns_both_ways.any():
        raise ValueError(
            f"quads[{turns_both_ways.argmax()}]: it is not convex. Its corners must go round it: "
            "top left, top right, bottom right and bottom left"
        )


def _host_list(name: str, values: Any, shape_of_one: tuple[int, int]) -> Any:
    array = on_host(name, values, "float64")
    return array.reshape(0, *shape_of_one) if tuple(array.shape) == (0,) else array


def _rows(name: str, array: Any, pictures: Pictures) -> int:
    shape = array.shape
    rows = shape[0] if shape else 0
    _native.check_rows(name, rows)
    pictures.check_rows(rows)
    return rows
