"""The plans of processors that cut a scaled picture into tiles, and add a thumbnail of it."""

import functools
import math

from .pictures import centered, cropped, prompts, squared
from .plan import BLACK, Color, Plan, Unconverted, View, for_each, grouped, in_a_row, in_padded_rows
from .settings import Settings, sides
from .sizes import Size, longer_side, round_up

# Idefics 3 scales no side to more than this.
_IDEFICS3_LONGEST = 4096


def _tiles(size: Size, tile: Size) -> list[View]:
    """Each tile shows its part of the one scaled picture, so the filter's taps cross the tiles' edges."""
    tops = range(0, size[0], tile[0])
    lefts = range(0, size[1], tile[1])
    return [View(size, tile, (-top, -left)) for top in tops for left in lefts]


@functools.lru_cache(16)
def _grids(least: int, most: int) -> list[Size]:
    """Rows and columns that make so many tiles, by rising count and then by rising columns."""
    grids = [(rows, columns) for columns in range(1, most + 1) for rows in range(1, most // columns + 1)]
    return sorted((grid for grid in grids if math.prod(grid) >= least), key=math.prod)


def nearest_proportions(settings: Settings, height: int, width: int) -> Size:
    """InternVL's canvas. Of equally near grids, a larger one wins if the picture is over half its area."""
    tile_height, tile_width = sides(settings, "size", "height", "width")
    best = tile_height, tile_width
    least_error = math.inf
    for rows, columns in _grids(settings.min_patches, settings.max_patches):
        canvas = rows * tile_height, columns * tile_width
        error = abs(width / height - columns / rows)
        if error < least_error or (error == least_error and 2 * height * width > math.prod(canvas)):
            best = canvas
            least_error = error
    return best


def least_scaling(settings: Settings, height: int, width: int) -> Size:
    """Cohere's canvas: the one that enlarges the picture least, or failing that, shrinks it least."""
    tile_height, tile_width = sides(settings, "size", "height", "width")

    def cost(grid: Size) -> tuple[bool, float]:
        scale = min(grid[0] * tile_height / height, grid[1] * tile_height / width)
        return scale < 1, scale if scale >= 1 else -scale

    rows, columns = min(_grids(1, settings.max_patches), key=cost)
    return rows * tile_height, columns * tile_width


def with_thumbnail_last(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    """All the pictures' tiles, one after another. A picture of one tile has no thumbnail."""
    tile = sides(settings, "size", "height", "width")
    views = []
    counts = []
    for source, size in enumerate(sizes):
        tiles = _tiles(settings.family.size(settings, *size) if settings.crop_to_patches else tile, tile)
        if len(tiles) > 1:
            tiles.append(View(tile, tile))
        views += [(source, view) for view in tiles]
        counts.append(len(tiles))
    return Plan(in_a_row(views), (len(views), 3, *tile), {"num_patches": counts})


def _on_best_canvas(settings: Settings, height: int, width: int) -> View:
    """The picture in the middle of the canvas that keeps most of its pixels, and then wastes least."""

    def merit(canvas: Size) -> tuple[int, int]:
        scale = min(canvas[0] / height, canvas[1] / width)
        kept = min(int(height * scale) * int(width * scale), height * width)
        return kept, kept - canvas[0] * canvas[1]

    rows, columns = max(settings.image_grid_pinpoints, key=merit)
    if columns / width < rows / height:
        return centered((min(math.ceil(height * (columns / width)), rows), columns), (rows, columns))
    return centered((rows, min(math.ceil(width * (rows / height)), columns)), (rows, columns))


def _llava(settings: Settings, sizes: list[Size], are_tiled: list[bool]) -> Plan:
    """A row for each picture: its thumbnail and its tiles. Each is then resized and cropped in its turn."""
    keys = ("height", "width") if "height" in (settings.size or {}) else ("shortest_edge",) * 2
    thumbnail = sides(settings, "size", *keys)
    side = (settings.crop_size or {}).get("height", thumbnail[0])
    if not settings.image_grid_pinpoints:
        raise settings.refusal("image_grid_pinpoints")
    canvases: list[tuple[int, View, Color]] = []
    rows: list[list[tuple[int, View]]] = []

    def cut(source: int, canvas: View, color: Color, tile: Size) -> list[tuple[int, View]]:
        canvases.append((source, canvas, color))
        views = []
        for top in range(0, canvas.frame[0], tile[0]):
            for left in range(0, canvas.frame[1], tile[1]):
                bottom = min(top + tile[0], canvas.frame[0])
                right = min(left + tile[1], canvas.frame[1])
                view = cropped(settings, bottom - top, right - left)
                views.append((len(canvases) - 1, view._replace(box=(left, top, right, bottom))))
        return views

    for source, size in enumerate(sizes):
        if are_tiled[source]:
            first = cut(source, View(thumbnail, thumbnail), BLACK, thumbnail)
            rows.append(first + cut(source, _on_best_canvas(settings, *size), BLACK, (side, side)))
        else:
            square = squared(*size)
            rows.append(cut(source, square, settings.mean_color(), square.frame))
    if len({view.frame for row in rows for _, view in row}) > 1:
        raise settings.refusal("image_grid_pinpoints")
    if all(are_tiled) and all(_is_copy(view) for row in rows for _, view in row):
        # With a checkpoint's settings the tiles need no more scaling, so one pass makes them.
        rows = [[_from_source(*canvases[index][:2], view) for index, view in row] for row in rows]
        canvases = []
    places, shape = in_padded_rows(rows)
    has_gaps = len(places) < shape[0] * shape[1]
    return Plan(places, shape, {"image_sizes": sizes}, has_gaps=has_gaps, first_pass=canvases)


def _is_copy(view: View) -> bool:
    left, top, right, bottom = view.box or (0, 0, 0, 0)
    return view.size == view.frame == (bottom - top, right - left)


def _from_source(source: int, canvas: View, tile: View) -> tuple[int, View]:
    """A tile that is copied from a canvas, as a view of the canvas's own source."""
    left, top, _, _ = map(int, tile.box or ())
    return source, View(canvas.size, tile.frame, (canvas.corner[0] - top, canvas.corner[1] - left))


def llava_next(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    return _llava(settings, sizes, [True] * len(sizes))


def llava_onevision(settings: Settings, sizes: list[Size], counts: list[int] | None) -> Plan:
    """The pictures of a prompt that has several are not tiled, but padded to squares."""
    counts = [count for count in counts or [1] * len(sizes) if count]
    plan = _llava(settings, sizes, [count == 1 for count in counts for _ in range(count)])
    return plan._replace(extras={**plan.extras, "batch_num_images": counts})


def _even_shorter_side(longest: int, height: int, width: int) -> Size:
    rows, columns = longer_side(longest, height, width)
    if width >= height:
        rows = max(rows + rows % 2, 1)
    else:
        columns = max(columns + columns % 2, 1)
    if max(rows, columns) > _IDEFICS3_LONGEST:
        rows, columns = longer_side(_IDEFICS3_LONGEST, rows, columns)
    return max(rows, 1), max(columns, 1)


def _whole_tiles(tile: int, height: int, width: int) -> Size:
    rows, columns = longer_side(round_up(max(height, width), tile), height, width)
    return round_up(rows, tile), round_up(columns, tile)


def _idefics3_size(settings: Settings, height: int, width: int) -> Size:
    """The size of the first of its two resizes."""
    if "longest_edge" not in (settings.size or {}):
        return sides(settings, "size", "height", "width")
    longest = settings.size["longest_edge"]
    tile = settings.max_image_size["longest_edge"]
    # UltraVBERT gives up a tile's length at a time, until there are few enough tiles.
    while settings.max_image_tiles and settings.do_image_splitting and longest > tile:
        area = math.prod(_whole_tiles(tile, *_even_shorter_side(longest, height, width)))
        if area <= settings.max_image_tiles * tile * tile:
            break
        longest -= tile
    return _even_shorter_side(longest, height, width)


def idefics3(settings: Settings, sizes: list[Size], counts: list[int] | None) -> Plan:
    """A row for each prompt, with each picture's tiles and then its thumbnail."""
    tile = sides(settings, "max_image_size", "longest_edge", "longest_edge")
    first_pass = []
    if settings.do_resize:
        sizes = for_each(_idefics3_size, settings, sizes)
        first_pass = [(source, View(size, size), BLACK) for source, size in enumerate(sizes)]
    views = []
    grids = []
    for source, size in enumerate(sizes):
        canvas = _whole_tiles(tile[0], *size) if settings.do_image_splitting else tile
        is_cut = canvas != tile
        tiles = _tiles(canvas, tile) if is_cut else []
        views.append([(source, view) for view in [*tiles, View(tile, tile)]])
        grids.append((canvas[0] // tile[0], canvas[1] // tile[1]) if is_cut else (0, 0))
    counts = counts or [len(sizes)]
    extras: dict[str, object] = {}
    if settings.return_row_col_info:
        extras["rows"] = Unconverted(grouped([rows for rows, _ in grids], counts))
        extras["cols"] = Unconverted(grouped([columns for _, columns in grids], counts))
    rows = [[view for picture in prompt for view in picture] for prompt in grouped(views, counts)]
    return prompts(settings, rows, extras)._replace(first_pass=first_pass)
