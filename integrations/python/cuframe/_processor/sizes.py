"""The rules that give the height and width that a picture is scaled to.

Each takes the settings and the picture's height and width. The order of their floating-point operations
matters: one pixel's difference from Transformers can change how many tokens a prompt has.
"""

import math

from .settings import Settings, sides

Size = tuple[int, int]

# Qwen and its descendants refuse a picture that is more elongated than this.
_MOST_ELONGATED = 200


def round_up(length: float, step: int | None) -> int:
    return math.ceil(length / (step or 1)) * (step or 1)


def _round_down(size: Size, step: int | None) -> Size:
    height, width = size
    return height - height % (step or 1), width - width % (step or 1)


def shorter_side(side: int, height: int, width: int) -> Size:
    """The shorter side gets this length, and the longer one is rounded down."""
    if width <= height:
        return int(side * height / width), side
    return side, int(side * width / height)


def _between_edges(settings: Settings, height: int, width: int, may_keep: bool = True) -> Size:
    """The shorter side gets `shortest_edge`, unless the longer would then pass `longest_edge`."""
    wanted, limit = sides(settings, "size", "shortest_edge", "longest_edge")
    shorter, longer = sorted((height, width))
    exact = limit * shorter / longer if longer / shorter * wanted > limit else wanted
    if may_keep and round(exact) == shorter:
        return height, width
    other = int(exact * longer / shorter)
    return (other, round(exact)) if width < height else (round(exact), other)


def by_size(settings: Settings, height: int, width: int) -> Size:
    """The rule of Transformers' base class, which the keys of `size` choose."""
    size = settings.size or {}
    if "shortest_edge" in size and "longest_edge" in size:
        return _between_edges(settings, height, width)
    if "shortest_edge" in size:
        return shorter_side(size["shortest_edge"], height, width)
    if "max_height" in size:
        most_height, most_width = sides(settings, "size", "max_height", "max_width")
        scale = min(most_height / height, most_width / width)
        return int(height * scale), int(width * scale)
    return sides(settings, "size", "height", "width")


def by_size_rounded_up(settings: Settings, height: int, width: int) -> Size:
    height, width = by_size(settings, height, width)
    return round_up(height, settings.size_divisor), round_up(width, settings.size_divisor)


def textnet(settings: Settings, height: int, width: int) -> Size:
    side = sides(settings, "size", "shortest_edge", "shortest_edge")[0]
    height, width = shorter_side(side, height, width)
    return round_up(height, settings.size_divisor), round_up(width, settings.size_divisor)


def own_size_rounded_down(settings: Settings, height: int, width: int) -> Size:
    return _round_down((height, width), settings.size_divisor)


def yolos(settings: Settings, height: int, width: int) -> Size:
    if "longest_edge" not in settings.size:
        return by_size(settings, height, width)
    return _round_down(_between_edges(settings, height, width, may_keep=height <= width), 16)


def levit(settings: Settings, height: int, width: int) -> Size:
    if "shortest_edge" not in settings.size:
        return sides(settings, "size", "height", "width")
    return shorter_side(int(256 / 224 * settings.size["shortest_edge"]), height, width)


def before_crop(settings: Settings, height: int, width: int) -> Size:
    """`size` is `crop_pct` of the scaled picture. A square `size` keeps the picture's proportions."""
    if settings.crop_pct is None:
        return by_size(settings, height, width)
    keys = ("shortest_edge",) * 2 if "shortest_edge" in settings.size else ("height", "width")
    first, second = sides(settings, "size", *keys)
    if first == second:
        return shorter_side(int(first / settings.crop_pct), height, width)
    return int(first / settings.crop_pct), int(second / settings.crop_pct)


def pp_lcnet(settings: Settings, height: int, width: int) -> Size:
    if settings.resize_short is None:
        return by_size(settings, height, width)
    scale = settings.resize_short / min(height, width)
    step = settings.size_divisor
    return round_up(round(height * scale), step), round_up(round(width * scale), step)


def sam(settings: Settings, height: int, width: int) -> Size:
    scale = sides(settings, "size", "longest_edge", "longest_edge")[0] / max(height, width)
    return int(height * scale + 0.5), int(width * scale + 0.5)


def janus(settings: Settings, height: int, width: int) -> Size:
    scale = sides(settings, "size", "height", "width")[0] / max(height, width)
    return max(round(height * scale), settings.min_size), max(round(width * scale), settings.min_size)


def dpt(settings: Settings, height: int, width: int) -> Size:
    """With `keep_aspect_ratio`, both sides take whichever of their two scales is nearer to 1."""
    wanted_height, wanted_width = sides(settings, "size", "height", "width")
    down = wanted_height / height
    across = wanted_width / width
    if settings.keep_aspect_ratio:
        down = across = across if abs(1 - across) < abs(1 - down) else down
    step = settings.ensure_multiple_of
    return round(down * height / step) * step, round(across * width / step) * step


def vilt(settings: Settings, height: int, width: int) -> Size:
    side = sides(settings, "size", "shortest_edge", "shortest_edge")[0]
    limit = int(1333 / 800 * side)
    scale = side / min(height, width)
    exact = (side, width * scale) if height < width else (height * scale, side)
    shrink = min(limit / max(exact), 1)
    return _round_down((int(exact[0] * shrink + 0.5), int(exact[1] * shrink + 0.5)), settings.size_divisor)


def pixtral(settings: Settings, height: int, width: int) -> Size:
    """A picture is only ever shrunk to fit `size`, and is then stretched to whole patches."""
    keys = ("longest_edge",) * 2 if "longest_edge" in settings.size else ("height", "width")
    most_height, most_width = sides(settings, "size", *keys)
    is_square = isinstance(settings.patch_size, int)
    patch = (settings.patch_size,) * 2 if is_square else sides(settings, "patch_size", "height", "width")
    excess = max(height / most_height, width / most_width, 1)
    return round_up(int(height / excess), patch[0]), round_up(int(width / excess), patch[1])


def longer_side(side: int, height: int, width: int) -> Size:
    """The longer side gets this length, and the shorter one is rounded down."""
    aspect = width / height
    return (int(side / aspect), side) if width >= height else (side, int(side * aspect))


def idefics2(settings: Settings, height: int, width: int) -> Size:
    if "height" in settings.size:
        return sides(settings, "size", "height", "width")
    least, most = sides(settings, "size", "shortest_edge", "longest_edge")
    if max(height, width) > most:
        height, width = longer_side(most, height, width)
    return max(height, least), max(width, least)


def within_area(height: int, width: int, step: int, limits: Size, frames: int = 1, depth: int = 1) -> Size:
    """Sides of whole steps, near the picture's own, so that its frames have an area within the limits.

    To see whether it needs scaling, the number of frames is first rounded to a multiple of `depth`.
    """
    if max(height, width) / min(height, width) > _MOST_ELONGATED:
        raise ValueError(f"one side is more than {_MOST_ELONGATED} times the other")
    least, most = limits
    rows = round(height / step)
    columns = round(width / step)
    area = round(frames / depth) * depth * rows * columns * step * step
    if area > most:
        shrink = math.sqrt(frames * height * width / most)
        rows = max(math.floor(height / shrink / step), 1)
        columns = max(math.floor(width / shrink / step), 1)
    elif area < least:
        growth = math.sqrt(least / (frames * height * width))
        rows = math.ceil(height * growth / step)
        columns = math.ceil(width * growth / step)
    return rows * step, columns * step


def at_least_a_step(height: int, width: int, step: int) -> Size:
    if min(height, width) >= step:
        return height, width
    scale = step / min(height, width)
    return int(height * scale), int(width * scale)


def area_limits(settings: Settings) -> Size:
    """Despite their names, these are the least and the most pixels."""
    return sides(settings, "size", "shortest_edge", "longest_edge")


def qwen(settings: Settings, height: int, width: int) -> Size:
    return within_area(height, width, settings.patch_size * settings.merge_size, area_limits(settings))


def apertus(settings: Settings, height: int, width: int) -> Size:
    limits = sides(settings, "size", "min_pixels", "max_pixels")
    return within_area(height, width, settings.spatial_factor, limits)


def glm(settings: Settings, height: int, width: int) -> Size:
    """The limits count each of a patch's frames."""
    step = settings.patch_size * settings.merge_size
    # GLMGA's Pillow processor has this setting too, but does not use it.
    if settings.patch_expand_factor and not settings.is_pillow:
        step *= settings.patch_expand_factor
    height, width = at_least_a_step(height, width, step)
    return within_area(height, width, step, area_limits(settings), settings.temporal_patch_size)


def paddle_ocr(settings: Settings, height: int, width: int) -> Size:
    step = settings.patch_size * settings.merge_size
    if height < step:
        height, width = step, round(width * step / height)
    if width < step:
        height, width = round(height * step / max(width, 1)), step
    return within_area(height, width, step, area_limits(settings))


def kimi(settings: Settings, height: int, width: int) -> Size:
    """A picture is only ever shrunk: to `max_patches` in all, and to `size` patches along each side."""
    patch = settings.patch_size
    longest = sides(settings, "size", "max_height", "max_width")[0] * patch
    patches = max(height // patch, 1) * max(width // patch, 1)
    scale = min(math.sqrt(settings.max_patches / patches), longest / max(height, width), 1)
    return max(int(height * scale), 1), max(int(width * scale), 1)


def siglip2(settings: Settings, height: int, width: int) -> Size:
    """The largest scale that makes at most `max_num_patches`, as far as Transformers' bisection finds it."""
    patch = settings.patch_size
    tolerance = 1e-5
    fitting = tolerance / 10
    too_large = 100.0
    while too_large - fitting >= tolerance:
        scale = (fitting + too_large) / 2
        if math.ceil(height * scale / patch) * math.ceil(width * scale / patch) <= settings.max_num_patches:
            fitting = scale
        else:
            too_large = scale
    return round_up(height * fitting, patch), round_up(width * fitting, patch)


def gemma4(settings: Settings, height: int, width: int) -> Size:
    """As many whole tokens as keep the proportions. A sliver gets one row or column of them."""
    step = settings.patch_size * settings.pooling_kernel_size
    tokens = settings.max_soft_tokens
    scale = math.sqrt(tokens * step * step / (height * width))
    rows = math.floor(scale * height / step)
    columns = math.floor(scale * width / step)
    if rows == 0:
        return step, min(width // height, tokens) * step
    if columns == 0:
        return min(height // width, tokens) * step, step
    return rows * step, columns * step
