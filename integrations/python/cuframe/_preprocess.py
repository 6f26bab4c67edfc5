"""A model's batch from pictures of any sizes."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from . import _native
from ._arguments import numbers, type_name, whole
from ._boxes import region_task
from ._calls import check_call, is_warp
from ._clips import has_clips
from ._images import as_list_or_batch, has_files, has_only_files
from ._labels import as_list_or_stack, bits_of, check_type_is_kept, read_masks
from ._libraries import Library, current_gpu
from ._mapping import mapped
from ._pending import OnError, Started, in_order
from ._pictures import Call, Pictures, Schedulers
from ._placement import Placement
from ._refusals import check_readable
from ._tracing import is_compiling, untraced
from ._warps import warp_task

# Makes a call's task from its pictures and its batch's library, and says how many rows the batch has.
_MakeTask = Callable[[Pictures, Library], tuple[_native.Task, int]]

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
            "size": numbers("size", size, 2, whole(1, 32768)),
            "fit": str(fit),
            "resize": None if resize is None else numbers("resize", resize, 1, whole(1, 32768))[0],
            "interpolation": str(interpolation),
            "antialias": bool(antialias),
            "mean": numbers("mean", mean, 3, float),
            "std": numbers("std", std, 3, float),
            "dtype": type_name(dtype),
            "layout": str(layout),
            "channels": str(channels),
            "pad": numbers("pad", pad, 3, whole(0, 255)),
            "rounding": str(rounding),
            "input_layout": None if input_layout is None else str(input_layout),
        }
        placement = {"device": device, "library": library}
        settings |= {name: str(value) for name, value in placement.items() if value is not None}
        self.__setstate__((json.dumps(settings), on_error))

    @classmethod
    def from_processor(cls, processor: Any, **settings: Any) -> "Preprocess":
        """The preprocessing of a Transformers image processor that makes each picture one of a fixed size.

        Floats and alpha are read as the processor reads them. `settings`, such as `dtype`, are added
        to the processor's, and another `fit` replaces its scaling and cropping. What would not be
        reproduced or honoured raises a ValueError that names it.
        """
        from ._processor.fixed import from_processor

        return from_processor(processor, settings)

    @classmethod
    def from_timm(cls, config: Any, **settings: Any) -> "Preprocess":
        """The transform that timm evaluates a model with, from it, its `pretrained_cfg` or its data config.

        `settings` are added to the config's, and another `fit` replaces its scaling and cropping: train
        with "stretch". What would not be reproduced raises a ValueError that names it.
        """
        from ._timm import from_timm

        return from_timm(config, settings)

    def __call__(
        self, images: Any, boxes: Any = None, flips: Any = None, out: Any = None, *, color: Any = None
    ) -> Any:
        """Makes a batch: by default, of the library and on the device of the pictures.

        On a GPU, the work is only queued, on that library's current stream. Files are decoded first.

        Args:
            images: A list of HWC or CHW arrays, Frames, Pillow images, paths or files' bytes, of any
                sizes; or a batch; or one picture, which counts as a list of one. Or a clip, which
                counts as a batch of its frames; or a list of clips of one length, which adds an axis
                of frames after the first.
            boxes: Rows of picture, left, top, right and bottom, each of which makes one picture of the
                batch. Or a list that has, for each picture, rows of left, top, right and bottom. They
                may be fractional, may overhang, and may be on the pictures' GPU.
            flips: For each picture of the batch, whether it is mirrored from left to right.
            out: A contiguous array to write the batch into. Its library then chooses the stream.
            color: A 3x4 matrix for each picture of the batch. It takes red, green, blue and 1 to the
                new colour, from 0 to 1, before that is clipped and standardised.
        """
        images = as_list_or_batch(images)
        if is_compiling() and self._placement.is_default:
            from ._torch_op import traced

            return traced(self, images, boxes, flips, color, out)
        return untraced(self._run, images, partial(region_task, boxes, flips, color), out)

    def warp(
        self, images: Any, matrices: Any = None, index: Any = None, *, quads: Any = None, out: Any = None
    ) -> Any:
        """Makes a batch of affine or perspective warps, with `pad` outside the pictures. `fit` is not used.

        Args:
            images: As for a call.
            matrices: OpenCV's 2x3 or 3x3 matrix for each picture of the batch: from the source to the
                output, with pixels' centres on whole numbers. They may be on the pictures' GPU.
            index: The picture of each warp. With none, warp n has picture n, or the only one.
            quads: In place of matrices, the x and y of the four points that become the output's top
                left, top right, bottom right and bottom left pixels.
            out: As for a call.
        """
        images = as_list_or_batch(images)
        if is_compiling() and self._placement.is_default:
            from ._torch_op import traced_warp

            return traced_warp(self, images, matrices, quads, index, out)
        return untraced(self._run, images, partial(warp_task, matrices, quads, index), out)

    def labels(self, masks: Any, boxes: Any = None, flips: Any = None, pad: int | None = None) -> Any:
        """Gives masks their pictures' geometry, by nearest. The result is (N, H, W), of the masks' type.

        Args:
            masks: A list of (H, W) arrays of integers or booleans, or of Pillow images; or one; or an
                array of (N, H, W).
            boxes: As for a call.
            flips: As for a call.
            pad: The label round a mask. With none, it is 255, or -1 for int8, or false for booleans.
        """
        masks = as_list_or_stack(masks)
        if is_compiling() and self._placement.is_default:
            from ._torch_op import traced_labels

            return traced_labels(self, masks, boxes, flips, pad)
        return untraced(self._run_labels, masks, boxes, flips, pad)

    def map(self, calls: Iterable[Any]) -> Iterator[Any]:
        """The batch of each call, in order. Files are decoded several calls ahead, to keep all decoders busy.

        `on_error` hears of a call's files just before that call's batch is yielded, and never earlier.

        Args:
            calls: Each is `images`, or a dict of the arguments of a call or of `warp`.
        """
        schedulers: Schedulers = {}

        def start(call: Any) -> Started | None:
            images, make_task, out = _read_call(call)
            # The caller may change an array, or still be using an `out`, while the call waits.
            may_overlap = has_clips(images) or (has_files(images) and has_only_files(images))
            if not may_overlap or out is not None:
                return None
            started: Started = untraced(
                lambda: self._call(images, make_task, None).start(self._native, self._on_error, schedulers)
            )
            return started

        return in_order(calls, start, lambda call: untraced(self._run, *_read_call(call)))

    def to_source(self, found: Any, size: Any = None, *, box: Any = None, flip: Any = False) -> Any:
        """Takes boxes or points that a model found in a batch back to the pictures' sources.

        If `size`, `box` or `flip` has a row for each picture, the first axis of `found` counts the
        pictures, or `found` is a list of an array for each.

        Args:
            found: An array whose last axis is left, top, right and bottom, or x and y. The result is
                like it, in float32, and is not clipped.
            size: The source's height and width, if all of it was used.
            box: Else the left, top, right and bottom of the part that was, or a call's `boxes`.
            flip: Whether it was flipped.
        """
        return untraced(partial(mapped, to_source=True), self._native, found, size, box, flip)

    def to_batch(self, found: Any, size: Any = None, *, box: Any = None, flip: Any = False) -> Any:
        """The inverse of `to_source`: takes boxes or points in the sources to where the batch shows them."""
        return untraced(partial(mapped, to_source=False), self._native, found, size, box, flip)

    def _call(self, images: Any, make_task: _MakeTask, out: Any) -> Call:
        pictures = Pictures.read(images, self._on_error)
        if out is not None:
            check_readable("out", out)
        library = self._placement.library(pictures.first, out)
        task, rows = make_task(pictures, library)
        if out is not None:
            library.will_write(out)
            return Call(pictures, task, library, out, is_callers=True)
        frames = () if pictures.clip_length is None else (pictures.clip_length,)
        batch = library.empty((rows, *frames, *self._native.shape), self._dtype)
        return Call(pictures, task, library, batch, is_callers=False)

    def _run(self, images: Any, make_task: _MakeTask, out: Any, is_operator: bool = False) -> Any:
        return self._call(images, make_task, out).run(self._native, self._on_error, is_operator)

    def _run_labels(
        self, masks: Any, boxes: Any, flips: Any, pad: int | None, is_operator: bool = False
    ) -> Any:
        pictures, dtype = read_masks(masks)
        bits = bits_of(pad, dtype)
        library = self._placement.library(pictures.first, None)
        task, rows = region_task(boxes, flips, None, pictures, library)
        call = Call(pictures, task, library, library.empty((rows, *self._native.size), dtype), False)
        with current_gpu(library.gpu):
            output = (call.batch, library.gpu, library.stream())
            self._native.labels(pictures.given, dtype, bits, task, *output, is_operator, call.uploads)
        result = call.result()
        check_type_is_kept(result, dtype)
        return result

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


def _read_call(call: Any) -> tuple[Any, _MakeTask, Any]:
    """The pictures, the task and the `out` of one of `map`'s calls."""

    def of_regions(
        images: Any, boxes: Any = None, flips: Any = None, color: Any = None, out: Any = None
    ) -> tuple[Any, _MakeTask, Any]:
        return as_list_or_batch(images), partial(region_task, boxes, flips, color), out

    def of_warps(
        images: Any, matrices: Any = None, quads: Any = None, index: Any = None, out: Any = None
    ) -> tuple[Any, _MakeTask, Any]:
        return as_list_or_batch(images), partial(warp_task, matrices, quads, index), out

    check_call(call)
    if not isinstance(call, Mapping):
        return of_regions(call)
    return of_warps(**call) if is_warp(call) else of_regions(**call)
