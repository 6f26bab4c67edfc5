"""Takes boxes and points between the pictures of a batch and their sources."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import dense, on_host
from ._libraries import library_of
from ._refusals import check_xyxy


def mapped(prepare: _native.Preprocess, found: Any, size: Any, box: Any, flip: Any, to_source: bool) -> Any:
    """`found` in the sources, or else in the batch. The rest is as for `Preprocess.to_source`."""
    edges = _edges(size, box)
    flips = _as_numpy("flip", False if flip is None else flip) != 0
    pictures = edges.shape[:-1] or flips.shape
    if len(pictures) > 1 or flips.shape not in ((), pictures):
        raise ValueError(f"flip: its shape is {flips.shape}, but it must be one value, or one a picture")
    edges = np.broadcast_to(edges, (*pictures, 4))
    flips = np.broadcast_to(flips, pictures)

    regions = zip(edges.reshape(-1, 4).tolist(), flips.ravel().tolist(), strict=True)
    corners = np.array([prepare.corners(*region) for region in regions]).reshape(*pictures, 2, 2)
    offsets = corners[..., 0, :]
    scales = (corners[..., 1, :] - offsets) / prepare.size[::-1]
    if not to_source:
        offsets = -offsets / scales
        scales = 1 / scales

    if not (pictures and isinstance(found, list | tuple)):
        return _scaled("found", found, scales, offsets)
    if len(found) != pictures[0]:
        raise ValueError(f"found: it has {len(found)} arrays, but there are {pictures[0]} pictures")
    return [_scaled(f"found[{n}]", array, scales[n], offsets[n]) for n, array in enumerate(found)]


def _as_numpy(name: str, values: Any) -> NDArray[np.float64]:
    # A box that a model found may need a gradient, which is not passed on.
    if hasattr(values, "detach"):
        values = values.detach()
    if isinstance(values, list | tuple):
        values = [_as_numpy(name, value) if hasattr(value, "__dlpack__") else value for value in values]
    array: NDArray[np.float64] = on_host(name, values, "float64")
    return array


def _edges(size: Any, box: Any) -> NDArray[np.float64]:
    """The left, top, right and bottom of one region, or a row of those for each picture."""
    if (size is None) == (box is None):
        raise TypeError("size or box: give one of the two")
    name, given, length = ("size", size, 2) if box is None else ("box", box, 4)
    check_xyxy(name, given)
    values = _as_numpy(name, given)
    if values.shape in ((), (1,)):
        values = np.broadcast_to(values, length)
    if box is not None and values.shape[1:] == (5,):
        # These are a call's `boxes`, whose rows start with their picture.
        values = values[:, 1:]
    if values.ndim > 2 or values.shape[-1] != length:
        raise ValueError(
            f"{name}: its shape is {values.shape}, but it must be {length} numbers, or a row a picture"
        )
    return values if size is None else np.concatenate([np.zeros_like(values), values[..., ::-1]], -1)


def _scaled(name: str, found: Any, scales: NDArray[np.float64], offsets: NDArray[np.float64]) -> Any:
    """`scales` and `offsets` are for x and y. They may have a row for each of `found`'s first axis."""
    check_xyxy(name, found)
    library = library_of(found)
    found = dense(name, library, found, "float32")
    shape = tuple(found.shape)
    pictures = scales.shape[:-1]
    if shape == (0,):
        return found
    if shape[-1:] not in ((2,), (4,)):
        raise ValueError(f"{name}: its last axis must have 2 numbers or 4, but its shape is {shape}")
    if shape[:-1][: len(pictures)] != pictures:
        raise ValueError(
            f"{name}: its shape is {shape}, but its first axis must count {pictures[0]} pictures"
        )

    def beside_found(values: NDArray[Any], dtype: str) -> Any:
        middle_axes = [1] * (len(shape) - 1 - len(pictures))
        return library.dense(
            np.tile(values, shape[-1] // 2).reshape(*pictures, *middle_axes, shape[-1]), dtype
        )

    result = found * beside_found(scales, "float32") + beside_found(offsets, "float32")
    # A flip makes a box's left edge its right one.
    is_reversed = scales < 0
    if shape[-1] == 2 or not is_reversed.any():
        return result
    return library.module(name).where(beside_found(is_reversed, "bool"), result[..., [2, 3, 0, 1]], result)
