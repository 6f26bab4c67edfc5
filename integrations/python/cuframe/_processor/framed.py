"""A `Preprocess` for another library's geometry, when none of its own fits gives that."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._calls import check_call, is_warp
from .._images import as_list_or_batch
from .._labels import as_list_or_stack
from .._pending import FAULTS
from .._placer import Placer
from .._preprocess import Preprocess
from .._tracing import untraced

Size = tuple[int, int]
Box = tuple[float, float, float, float]

# It stands in for the size of a picture that cannot be read. The call itself then reports that picture.
_ANY_SIZE = 256, 256


def box_of_view(whole: Box, size: Size, frame: Size, corner: Size) -> Box:
    """The box that a frame shows, when `whole` is scaled to `size` and put at `corner`. It may overhang."""
    left, top, right, bottom = whole
    across = (right - left) / size[1]
    down = (bottom - top) / size[0]
    left -= corner[1] * across
    top -= corner[0] * down
    return left, top, left + frame[1] * across, top + frame[0] * down


def framed(rule: Callable[[Size], Box], arguments: dict[str, Any], overrides: dict[str, Any]) -> Preprocess:
    """`rule` gives the box for a picture's height and width. It must pickle. A `fit` replaces it."""
    if "fit" in overrides:
        return Preprocess(**arguments | overrides)
    for name in ("size", "resize", "rounding"):
        if name in overrides:
            raise ValueError(f"{name}: this model has a geometry of its own, so give fit= to replace that")
    made = Framed(**arguments | overrides)
    made._rule = rule
    made._reader = Placer(input_layout=overrides.get("input_layout"))
    return made


class Framed(Preprocess):
    """It stretches one box of each picture, which a rule gives from the picture's size."""

    _rule: Callable[[Size], Box]
    _reader: Placer

    def __call__(
        self, images: Any, boxes: Any = None, flips: Any = None, out: Any = None, *, color: Any = None
    ) -> Any:
        return super().__call__(images, untraced(self._boxes, images, boxes, flips), flips, out, color=color)

    def labels(self, masks: Any, boxes: Any = None, flips: Any = None, pad: int | None = None) -> Any:
        masks = as_list_or_stack(masks)
        sizes = [tuple(mask.shape[-2:]) if hasattr(mask, "shape") else mask.size[::-1] for mask in masks]
        return super().labels(masks, self._rows(sizes, boxes, flips), flips, pad)

    def map(self, calls: Iterable[Any]) -> Iterator[Any]:
        def with_boxes(call: Any) -> Any:
            check_call(call)
            call = call if isinstance(call, Mapping) else {"images": call}
            if is_warp(call):
                return call
            return {**call, "boxes": self._boxes(call["images"], call.get("boxes"), call.get("flips"))}

        return super().map(map(with_boxes, calls))

    def to_source(self, found: Any, size: Any = None, *, box: Any = None, flip: Any = False) -> Any:
        return super().to_source(found, box=self._boxes_of_sizes(size, box, flip), flip=flip)

    def to_batch(self, found: Any, size: Any = None, *, box: Any = None, flip: Any = False) -> Any:
        return super().to_batch(found, box=self._boxes_of_sizes(size, box, flip), flip=flip)

    def _boxes(self, images: Any, boxes: Any, flips: Any) -> Any:
        images = as_list_or_batch(images)
        is_list = isinstance(images, list | tuple)
        sizes = [self._size(image) for image in images] if is_list else self._reader.read(images).sizes
        return self._rows(sizes, boxes, flips)

    def _size(self, image: Any) -> Size:
        try:
            return self._reader.read([image]).sizes[0]
        except (*FAULTS, TypeError):
            return _ANY_SIZE

    def _boxes_of_sizes(self, size: Any, box: Any, flip: Any) -> Any:
        if size is None or box is not None:
            raise TypeError("size: this model's geometry takes whole pictures, so give size and no box")
        sizes = np.array(_on_host(size), int)
        if sizes.ndim not in (1, 2) or sizes.shape[-1] != 2 or (sizes < 1).any():
            raise ValueError("size: it must be a height and a width, or a row of them for each picture")
        if sizes.ndim == 1 and np.ndim(_on_host(flip)) == 0:
            return self._rows([sizes.tolist()], None, flip)[0, 1:]
        sizes = np.broadcast_to(sizes, (len(flip), 2)) if sizes.ndim == 1 else sizes
        return self._rows(sizes.tolist(), None, flip)[:, 1:]

    def _rows(self, sizes: list[Any], boxes: Any, flips: Any) -> Any:
        """Rows of picture and box. A flipped picture's box is mirrored, so its padding stays where it was."""
        if boxes is not None:
            raise ValueError("boxes: this model's geometry takes whole pictures, so give it fit='stretch'")
        are_flipped = np.array(False if flips is None else _on_host(flips), bool)
        if are_flipped.shape not in ((), (len(sizes),)):
            raise ValueError(f"flips: there must be one for each of the {len(sizes)} pictures")
        rows = np.zeros((len(sizes), 5), np.float32)
        for index, is_flipped in enumerate(np.broadcast_to(are_flipped, len(sizes))):
            height, width = sizes[index]
            left, top, right, bottom = self._rule((height, width))
            if is_flipped:
                left, right = width - right, width - left
            rows[index] = index, left, top, right, bottom
        return rows

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.__getstate__(), self._rule, self._reader)

    def __repr__(self) -> str:
        return f"{super().__repr__()} with its model's geometry"


def _restored(state: Any, rule: Callable[[Size], Box], reader: Placer) -> Framed:
    made = Framed.__new__(Framed)
    made.__setstate__(state)
    made._rule = rule
    made._reader = reader
    return made


def _on_host(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values
