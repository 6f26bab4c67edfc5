"""The plans of processors whose output is whole pictures: scaled, and then cropped or padded."""

import math

from .plan import (
    BLACK,
    Color,
    Mask,
    Plan,
    View,
    for_each,
    grouped,
    in_a_row,
    in_padded_rows,
    scaled_size,
)
from .settings import Settings, sides
from .sizes import Size, before_crop, round_up

# From this size on, ConvNeXt stretches a picture and crops nothing.
_CONVNEXT_STRETCHED = 384


def centered(size: Size, frame: Size) -> View:
    """An odd pixel of padding goes right or below, and so does one that is cropped."""
    return View(size, frame, (int((frame[0] - size[0]) / 2), int((frame[1] - size[1]) / 2)))


def squared(height: int, width: int) -> View:
    """The picture at its own size, in the middle of a square."""
    return centered((height, width), (max(height, width),) * 2)


def _center_cropped(settings: Settings, size: Size, frame: Size) -> View:
    if not settings.is_pillow:
        return centered(size, frame)
    # The Pillow processors put an odd pixel of padding left or above.
    return View(size, frame, (-((size[0] - frame[0]) // 2), -((size[1] - frame[1]) // 2)))


def cropped(settings: Settings, height: int, width: int) -> View:
    """The usual view: the scaled picture, or its middle."""
    size = scaled_size(settings, height, width)
    if not settings.do_center_crop:
        return View(size, size)
    keys = ("shortest_edge",) * 2 if "shortest_edge" in (settings.crop_size or {}) else ("height", "width")
    return _center_cropped(settings, size, sides(settings, "crop_size", *keys))


def convnext(settings: Settings, height: int, width: int) -> View:
    if not settings.do_resize:
        return cropped(settings, height, width)
    frame = sides(settings, "size", "shortest_edge", "shortest_edge")
    size = frame if frame[0] >= _CONVNEXT_STRETCHED else before_crop(settings, height, width)
    return _center_cropped(settings, size, frame)


def perceiver(settings: Settings, height: int, width: int) -> View:
    """It crops first, to the share of the shorter side that `size` is of `crop_size`."""
    if not settings.do_center_crop:
        return cropped(settings, height, width)
    size = sides(settings, "size", "height", "width")
    whole = sides(settings, "crop_size", "height", "width")
    if size[0] > whole[0] or size[1] > whole[1]:
        raise settings.refusal("crop_size")
    rows, columns = (int(part / side * min(height, width)) for part, side in zip(size, whole, strict=True))
    if 0 in (rows, columns):
        raise ValueError("the processor would crop all of it away")
    top = (height - rows) // 2
    left = (width - columns) // 2
    size = scaled_size(settings, rows, columns)
    return View(size, size, box=(left, top, left + columns, top + rows))


def padded_to_square(settings: Settings, height: int, width: int) -> View:
    size = scaled_size(settings, height, width)
    return squared(*size) if settings.do_pad else View(size, size)


def padded_to_multiple(settings: Settings, height: int, width: int) -> View:
    size = scaled_size(settings, height, width)
    step = settings.size_divisor if settings.do_pad else 1
    return centered(size, (round_up(size[0], step), round_up(size[1], step)))


def aria(settings: Settings, height: int, width: int) -> View:
    side = settings.max_image_size
    shorter = max(int(min(height, width) * (side / max(height, width))), settings.min_image_size)
    if shorter > side:
        raise settings.refusal("min_image_size")
    return View((shorter, side) if width >= height else (side, shorter), (side, side))


def _stacked(views: list[tuple[int, View]], extras: dict[str, object], pad: Color | None = BLACK) -> Plan:
    shapes: list[tuple[int, ...]] = [(3, *view.frame) for _, view in views]
    shape = (len(shapes), *shapes[0]) if len(set(shapes)) == 1 else shapes
    return Plan(in_a_row(views), shape, extras, pad)


def _common_frame(settings: Settings, views: list[View]) -> Size:
    """The frame that a batch is padded to, on the right and below."""
    height = max(view.frame[0] for view in views)
    width = max(view.frame[1] for view in views)
    if settings.pad_size is None:
        return height, width
    if settings.do_center_crop:
        raise settings.refusal("pad_size")
    frame = sides(settings, "pad_size", "height", "width")
    if height > frame[0] or width > frame[1]:
        raise ValueError(f"pad_size: it is {frame[0]} by {frame[1]}, but the batch needs {height} by {width}")
    return frame


def batch(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    """A frame for each picture. With `do_pad`, zeros fill them out to one size."""
    views = for_each(settings.family.view, settings, sizes)
    frames = [view.frame for view in views]
    offered: dict[str, object] = {
        "original_sizes": sizes,
        "reshaped_input_sizes": frames,
        "image_sizes": frames,
    }
    if settings.do_pad:
        frame = _common_frame(settings, views)
        views = [view._replace(frame=frame) for view in views]
        offered["pixel_mask"] = Mask((len(views), *frame), frames)
    extras = {key: offered[key] for key in settings.family.gives.split() if key in offered}
    pad = None if settings.do_pad and not settings.do_center_crop else BLACK
    return _stacked(list(enumerate(views)), extras, pad)


def each_padded(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    """The family's view pads each picture by itself: with `background_color` if there is one, else zeros."""
    views = for_each(settings.family.view, settings, sizes)
    pad = settings.background_color and tuple(settings.background_color)
    return _stacked(list(enumerate(views)), {}, pad if settings.do_pad else BLACK)


def llava(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    """With `do_pad`, a picture is made square before it is scaled."""
    if not settings.do_pad:
        return _stacked(list(enumerate(for_each(cropped, settings, sizes))), {})
    color = settings.mean_color()
    squares = [(source, squared(*size), color) for source, size in enumerate(sizes)]
    views = for_each(cropped, settings, [square.frame for _, square, _ in squares])
    return _stacked(list(enumerate(views)), {})._replace(first_pass=squares)


def aria_batch(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    views = for_each(aria, settings, sizes)
    mask = Mask((len(views), *views[0].frame), [view.size for view in views], "bool")
    return _stacked(list(enumerate(views)), {"pixel_mask": mask, "num_crops": 1})


def _strips(settings: Settings, height: int, width: int) -> list[tuple[int, int, int, int]]:
    """The boxes that Gemma 3's pan and scan cuts along an elongated picture."""
    for name in ("min_crop_size", "max_num_crops", "min_ratio_to_activate"):
        if getattr(settings, f"pan_and_scan_{name}") is None:
            raise settings.refusal(f"pan_and_scan_{name}")
    shorter, longer = sorted((height, width))
    least = settings.pan_and_scan_min_crop_size
    if longer / shorter < settings.pan_and_scan_min_ratio_to_activate:
        return []
    count = min(math.floor(longer / shorter + 0.5), longer // least)
    count = min(max(count, 2), settings.pan_and_scan_max_num_crops)
    length = math.ceil(longer / count)
    if min(length, shorter) < least:
        return []
    spans = [(index * length, min((index + 1) * length, longer)) for index in range(count)]
    return [(start, 0, end, height) if width >= height else (0, start, width, end) for start, end in spans]


def gemma3(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    """Each picture is followed by its strips."""
    if settings.do_pan_and_scan and not settings.do_resize:
        raise settings.refusal("do_resize")
    views = []
    counts = []
    for source, whole in enumerate(for_each(cropped, settings, sizes)):
        strips = _strips(settings, *sizes[source]) if settings.do_pan_and_scan else []
        counts.append(len(strips))
        views.append((source, whole))
        views += [(source, _of_box(settings, box)) for box in strips]
    return _stacked(views, {"num_crops": counts})


def _of_box(settings: Settings, box: tuple[int, int, int, int]) -> View:
    left, top, right, bottom = box
    return cropped(settings, bottom - top, right - left)._replace(box=box)


def _idefics2_views(settings: Settings, height: int, width: int) -> list[View]:
    whole = cropped(settings, height, width)
    if not settings.do_image_splitting:
        return [whole]
    if min(height, width) < 2:
        raise ValueError("that is too small to cut into quarters")
    rows = (0, height // 2), (height // 2, height)
    columns = (0, width // 2), (width // 2, width)
    boxes = [(left, top, right, bottom) for top, bottom in rows for left, right in columns]
    return [*(_of_box(settings, box) for box in boxes), whole]


def idefics2(settings: Settings, sizes: list[Size], counts: list[int] | None) -> Plan:
    """A row of pictures for each prompt, all padded to one size."""
    each = for_each(_idefics2_views, settings, sizes)
    frame = _common_frame(settings, [view for views in each for view in views])
    rows = [
        [(source, view._replace(frame=frame)) for source, views in prompt for view in views]
        for prompt in grouped(list(enumerate(each)), counts or [len(sizes)])
    ]
    return prompts(settings, rows, {})


def prompts(settings: Settings, rows: list[list[tuple[int, View]]], extras: dict[str, object]) -> Plan:
    """The plan for a row of frames for each prompt, with Idefics' mask of what is no padding."""
    places, shape = in_padded_rows(rows)
    _, longest, _, height, width = shape
    shown = [
        size for row in rows for size in [view.size for _, view in row] + [(0, 0)] * (longest - len(row))
    ]
    dtype = "float32" if settings.has_float_mask and not settings.is_pillow else "int64"
    extras = {"pixel_attention_mask": Mask((len(rows), longest, height, width), shown, dtype), **extras}
    has_gaps = len(shown) > len(places)
    return Plan(places, shape, extras, None, has_gaps=has_gaps, keeps_bytes=settings.is_pillow)
