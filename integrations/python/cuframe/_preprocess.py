"""A model's batch from pictures of any sizes."""

import json
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeVar

from . import _native
from ._clips import Clips, has_clips
from ._images import as_list_or_batch, has_files, has_only_files, read_files_and_images, read_images
from ._libraries import Library, current_gpu, gpu_of, library_of
from ._pending import MOST_BYTES_IN_FLIGHT, OnError, Started, in_order
from ._placement import Placement
from ._processors import reading_of, settings_of
from ._refusals import check_boxes, check_found, check_gradient, check_not_traced
from ._tracing import is_compiling, untraced

_T = TypeVar("_T")

# How pictures are read, where a pickle's settings do not say. Only `from_processor` sets the last two.
_USUAL_READING = {"input_layout": None, "floats_run_to_255": False, "alpha": "as_tagged"}


class Preprocess:
    """Crops, scales, converts and standardises pictures into a batch: on a GPU, in one launch.

    Threads may share it, and it pickles. By default its pixels are Pillow's, and its crops torchvision's.

    Args:
        size: The height and the width of the batch's pictures, or one number for both.
        fit: What becomes of a picture's proportions.
        resize: For "center_crop", the shorter side before the crop. With none, it just covers `size`.
        interpolation: The curve that pictures are scaled with.
        antialias: If false, shrinking skips samples, as OpenCV's does.
        mean: What is subtracted from red, green and blue, which run from 0 to 1 in a picture of
            integers. Floats keep their own values.
        std: What they are then divided by.
        dtype: The batch's type, by name or as a library's own. "uint8" runs from 0 to 255.
        layout: The order of the batch's axes.
        channels: The batch's channels.
        pad: The gray or the colour round a picture, from 0 to 255. It is standardised too.
        rounding: Whose rule turns a scaled side and a crop's offset into whole pixels. With none, it is
            "nearest" for a letterbox, and else "torchvision".
        input_layout: The order of the axes of arrays that name no format. With none, each shape must
            leave no doubt.
        device: Where the batch is made: "cpu", "cuda" or "cuda:1". Pictures on the host are uploaded
            to it. By default it is where the arrays are, and the CPU for files.
        library: The batch's. By default it is the arrays' own, and otherwise NumPy on the CPU and
            PyTorch on a GPU.
        on_error: It is called with the index and the exception of each file that cannot be read, whose
            slots are then padding. With none, the exception is raised.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        *,
        fit: Literal["stretch", "letterbox", "letterbox_top_left", "center_crop"] = "stretch",
        resize: int | None = None,
        interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "area"] = "bilinear",
        antialias: bool = True,
        mean: float | Sequence[float] = (0, 0, 0),
        std: float | Sequence[float] = (1, 1, 1),
        dtype: Any = "float32",
        layout: Literal["NCHW", "NHWC"] = "NCHW",
        channels: Literal["rgb", "bgr", "gray"] = "rgb",
        pad: int | Sequence[int] = 0,
        rounding: Literal["torchvision", "transformers", "nearest"] | None = None,
        input_layout: Literal["HWC", "CHW", "NHWC", "NCHW"] | None = None,
        device: Any = None,
        library: Literal["numpy", "torch", "cupy", "jax"] | None = None,
        on_error: OnError | None = None,
    ) -> None:
        if on_error is not None and not callable(on_error):
            raise TypeError(f"on_error: it must be a function, not a {type(on_error).__name__}")
        if rounding is None:
            rounding = "nearest" if fit in ("letterbox", "letterbox_top_left") else "torchvision"
        settings: dict[str, Any] = {
            "size": _numbers("size", size, 2, _whole(1, 32768)),
            "fit": str(fit),
            "resize": None if resize is None else _numbers("resize", resize, 1, _whole(1, 32768))[0],
            "interpolation": str(interpolation),
            "antialias": bool(antialias),
            "mean": _numbers("mean", mean, 3, float),
            "std": _numbers("std", std, 3, float),
            "dtype": getattr(dtype, "__name__", str(dtype)).removeprefix("torch."),
            "layout": str(layout),
            "channels": str(channels),
            "pad": _numbers("pad", pad, 3, _whole(0, 255)),
            "rounding": str(rounding),
            "input_layout": None if input_layout is None else str(input_layout),
        }
        placement = {"device": device, "library": library}
        settings |= {name: str(value) for name, value in placement.items() if value is not None}
        self.__setstate__((json.dumps(settings), on_error))

    @classmethod
    def from_processor(cls, processor: Any, **settings: Any) -> "Preprocess":
        """The preprocessing of a Transformers image processor: ViT, CLIP, SigLIP, DINOv2 or ConvNeXt.

        Floats and alpha are read as the processor reads them. `settings`, such as `dtype`, are added
        to the processor's. What would not be reproduced or honoured raises a ValueError that names it.
        """
        processor = getattr(processor, "image_processor", processor)
        made = cls(**settings_of(processor, settings))
        made.__setstate__((json.dumps(json.loads(made._settings) | reading_of(processor)), made._on_error))
        return made

    def __call__(self, images: Any, boxes: Any = None, flips: Any = None, out: Any = None) -> Any:
        """Makes a batch: by default, of the library and on the device of the pictures.

        On a GPU, the work is only queued, on that library's current stream. Files are decoded first.

        Args:
            images: A list of HWC or CHW arrays, Frames, Pillow images, paths or files' bytes, of any
                sizes; or a batch; or one picture, which counts as a list of one. Or a clip, which
                counts as a batch of its frames; or a list of clips of one length, which adds an axis
                of frames after the first.
            boxes: Rows of picture, left, top, right and bottom, each of which makes one picture of the
                batch. They may be fractional, may overhang, and may be on the pictures' GPU.
            flips: For each picture of the batch, whether it is mirrored from left to right.
            out: A contiguous array to write the batch into. Its library then chooses the stream.
        """
        images = as_list_or_batch(images)
        if is_compiling() and self._placement.is_default:
            from ._torch_op import traced

            return traced(self, images, boxes, flips, out)
        return untraced(self._run, images, boxes, flips, out)

    def map(self, calls: Iterable[Any]) -> Iterator[Any]:
        """The batch of each call, in order. Files are decoded several calls ahead, to keep all decoders busy.

        Args:
            calls: Each is `images`, or a dict of the arguments of a call.
        """
        schedulers: dict[int | None, _native.Scheduler] = {}

        def start(call: Any) -> Started | None:
            arguments = dict(_arguments(call))
            images = arguments["images"] = as_list_or_batch(arguments.get("images"))
            # The caller may change an array, or still be using an `out`, while the call waits.
            may_overlap = has_clips(images) or (has_files(images) and has_only_files(images))
            if not may_overlap or arguments.get("out") is not None:
                return None
            started: Started = untraced(lambda: self._start(schedulers, **arguments))
            return started

        return in_order(calls, start, lambda call: self(**_arguments(call)))

    def _start(
        self,
        schedulers: dict[int | None, _native.Scheduler],
        images: Any,
        boxes: Any = None,
        flips: Any = None,
        out: Any = None,
    ) -> Started:
        """Starts a call on clips, or on a list that has files."""
        check_boxes(boxes)
        on_host = (values if gpu_of(values) is None else values.tolist() for values in (boxes, flips))
        boxes, flips, _ = _dense_boxes_and_flips(*on_host)
        most_bytes = MOST_BYTES_IN_FLIGHT
        start: Callable[..., _native.Pending]
        if has_clips(images):
            library = self._library(None, out)
            clips = Clips(images)
            if clips.faults and self._on_error is None:
                raise next(iter(clips.faults.values()))
            if library.gpu not in schedulers:
                schedulers[library.gpu] = _native.Scheduler(library.gpu)
            scheduler = schedulers[library.gpu]
            most_bytes = min(most_bytes, scheduler.memory_bytes // 4 + 1)
            rows = clips.shape(boxes)
            start = partial(
                _native.start_clips, self._native, scheduler, clips.given, clips.length, clips.is_list
            )
        else:
            sources, first = read_files_and_images(images)
            library = self._library(first, out)
            rows = (len(sources) if boxes is None else boxes.shape[0],)
            _native.check_counts(len(sources), rows[0])
            start = partial(_native.start_files, self._native, sources, gpu_of(first) != library.gpu)
        shape = (*rows, *self._native.shape)
        batch = library.empty(shape, self._dtype) if out is None else out
        if out is not None:
            library.will_write(out)
        with current_gpu(library.gpu):
            pending = start(boxes, flips, batch, library.gpu, library.stream())
        batch_bytes = math.prod(shape) * {"uint8": 1, "float32": 4}.get(self._dtype, 2)
        return Started(pending, library, batch, out is not None, batch_bytes / most_bytes, self._on_error)

    def _library(self, first: Any, out: Any) -> Library:
        if out is not None:
            check_gradient("out", out)
            check_not_traced("out", out)
        return self._placement.library(first, out)

    def _run(self, images: Any, boxes: Any, flips: Any, out: Any, is_operator: bool = False) -> Any:
        if has_clips(images) or has_files(images):
            return self._start({}, images, boxes, flips, out).finish()
        sources, first, pictures = read_images(images)
        library = self._library(first, out)
        uploads = not self._placement.is_default and gpu_of(first) != library.gpu
        boxes, flips, are_on_gpu = _dense_boxes_and_flips(boxes, flips)
        count = pictures if boxes is None else boxes.shape[0]
        _native.check_counts(pictures, count)
        batch = library.empty((count, *self._native.shape), self._dtype) if out is None else out
        if out is not None:
            library.will_write(out)
        with current_gpu(library.gpu):
            self._native.run(
                sources, boxes, flips, are_on_gpu, batch, library.gpu, library.stream(), is_operator, uploads
            )
        return library.finished(batch) if out is None else out

    def to_source(
        self,
        found: Any,
        size: Sequence[int] | None = None,
        *,
        box: Sequence[float] | None = None,
        flip: bool = False,
    ) -> Any:
        """Takes boxes that a model found in one picture of a batch back to that picture's source.

        Args:
            found: An array whose last axis is left, top, right and bottom. The result is like it, in
                float32, and is not clipped to the source.
            size: The source's height and width, if all of it was used.
            box: Else the left, top, right and bottom of the part that was.
            flip: Whether it was flipped.
        """
        if size is not None and box is None:
            edges = [0.0, 0.0, *reversed(_numbers("size", size, 2, float))]
        elif box is not None and size is None:
            edges = _numbers("box", box, 4, float)
        else:
            raise TypeError("size or box: give one of the two")
        check_found(found)
        library = library_of(found)
        found = _dense("found", library, found, "float32")
        if tuple(found.shape[-1:]) != (4,):
            raise ValueError(
                f"found: its last axis must have 4 numbers, but its shape is {tuple(found.shape)}"
            )
        (left, top), (right, bottom) = self._native.corners(edges, bool(flip))
        height, width = json.loads(self._settings)["size"]
        scales = library.dense([(right - left) / width, (bottom - top) / height] * 2, "float32")
        mapped = found * scales + library.dense([left, top] * 2, "float32")
        return mapped[..., [2, 1, 0, 3]] if flip else mapped

    def __getstate__(self) -> str | tuple[str, OnError]:
        return self._settings if self._on_error is None else (self._settings, self._on_error)

    def __setstate__(self, settings: str | tuple[str, OnError | None]) -> None:
        settings, self._on_error = (settings, None) if isinstance(settings, str) else settings
        self._settings = settings
        values = json.loads(settings)
        self._placement = Placement(values.get("device"), values.get("library"))
        self._native = _native.Preprocess(_USUAL_READING | values)
        self._dtype: str = values["dtype"]
        if "torch" in sys.modules:
            # An operator cannot be defined while `torch.compile` traces.
            from . import _torch_op  # noqa: F401

    def __repr__(self) -> str:
        return f"Preprocess({', '.join(f'{k}={v!r}' for k, v in json.loads(self._settings).items())})"


def _arguments(call: Any) -> Mapping[str, Any]:
    return call if isinstance(call, Mapping) else {"images": call}


def _whole(least: int, most: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not least <= operator.index(value) <= most:
            raise ValueError(f"{value} is outside {least} to {most}")
        return operator.index(value)

    return convert


def _numbers(name: str, given: Any, count: int, convert: Callable[[Any], _T]) -> list[_T]:
    """`count` numbers, from so many or from one for all."""
    if isinstance(given, Mapping):
        raise TypeError(f"{name}: it must be a number or a sequence of them, not a {type(given).__name__}")
    try:
        numbers = [convert(value) for value in (given if hasattr(given, "__len__") else [given])]
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
    if len(numbers) not in (1, count):
        raise ValueError(f"{name}: it must be one number or {count}, not {len(numbers)}")
    return numbers * (count // len(numbers))


def _dense(name: str, library: Library, values: Any, dtype: str) -> Any:
    try:
        return library.dense(values, dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from error


def _dense_boxes_and_flips(boxes: Any, flips: Any) -> tuple[Any, Any, bool]:
    """Both as the compiled module takes them, on the device of the boxes, and whether that is a GPU."""
    if boxes is not None:
        check_boxes(boxes)
        check_not_traced("boxes", boxes)
    library = library_of(boxes)
    if boxes is not None:
        boxes = _dense("boxes", library, boxes, "float32")
        if tuple(boxes.shape) == (0,):
            boxes = boxes.reshape(0, 5)
        if tuple(boxes.shape[1:]) != (5,):
            raise ValueError(
                f"boxes: its shape is {tuple(boxes.shape)}, but it must have a row for each box: "
                "picture, left, top, right and bottom"
            )
    if flips is not None:
        check_not_traced("flips", flips)
        if library.gpu is None and gpu_of(flips) is not None:
            flips = flips.tolist()
        flips = _dense("flips", library, _dense("flips", library, flips, "bool"), "uint8")
    return boxes, flips, library.gpu is not None
