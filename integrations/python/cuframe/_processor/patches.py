"""The plans of processors whose output is a row for each patch."""

import numpy as np

from .._placer import Patches, Place
from .plan import Plan, View, for_each, scaled_size
from .settings import Settings
from .sizes import Size, round_up


def whole_blocks(settings: Settings, height: int, width: int) -> View:
    """The scaled picture, which must be of whole blocks of patches."""
    size = scaled_size(settings, height, width)
    check_blocks(settings, size)
    return View(size, size)


def check_blocks(settings: Settings, size: Size) -> None:
    step = settings.patch_size * (settings.merge_size if settings.family.orders_by_blocks else 1)
    if size[0] % step or size[1] % step:
        raise ValueError(f"with do_resize=False, its sides must be multiples of {step}")


def padded_to_blocks(settings: Settings, height: int, width: int) -> View:
    if not settings.do_resize:
        return whole_blocks(settings, height, width)
    size = scaled_size(settings, height, width)
    step = settings.patch_size * settings.merge_size
    return View(size, (round_up(size[0], step), round_up(size[1], step)))


def packed(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    """All the pictures' patches, one after another, as Qwen has them. A picture fills all their frames."""
    family = settings.family
    patch = settings.patch_size
    frames = settings.temporal_patch_size or 1
    row_size = 3 * frames * patch * patch
    places = []
    grids = []
    rows = 0
    for source, view in enumerate(for_each(family.view, settings, sizes)):
        places.append(Place(source, view.size, view.frame, rows * row_size))
        down = view.frame[0] // patch
        across = view.frame[1] // patch
        grids.append((1, down, across))
        rows += down * across
    extras = {"image_grid_thw": np.array(grids, np.int64)}
    if family.gives:
        extras["image_merge_sizes"] = np.full(len(sizes), settings.merge_size, np.int64)
    shape = (rows, row_size) if family.has_flat_patches else (rows, 3 * frames, patch, patch)
    merge = settings.merge_size if family.orders_by_blocks else 1
    layout = Patches((patch, patch), merge, frames)
    return Plan(places, shape, extras, patches=layout, keeps_bytes=not settings.is_pillow)


def _padded(settings: Settings, sizes: list[Size], length: int) -> tuple[Plan, list[Size]]:
    """`length` patches for each picture, of which the spare ones are zeros; and each picture's grid."""
    patch = settings.patch_size
    row_size = 3 * patch * patch
    views = for_each(whole_blocks, settings, sizes)
    grids = [(view.size[0] // patch, view.size[1] // patch) for view in views]
    for index, (down, across) in enumerate(grids):
        if down * across > length:
            raise ValueError(
                f"images[{index}]: it makes {down * across} patches, but there is room for {length}"
            )
    places = [view.place(source, source * length * row_size) for source, view in enumerate(views)]
    plan = Plan(places, (len(sizes), length, row_size), {}, patches=Patches((patch, patch)), has_gaps=True)
    return plan, grids


def siglip2(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    plan, grids = _padded(settings, sizes, settings.max_num_patches)
    is_used = np.arange(settings.max_num_patches) < np.prod(grids, axis=1, keepdims=True)
    return plan._replace(extras={"pixel_attention_mask": is_used.astype(np.int32), "spatial_shapes": grids})


def gemma4(settings: Settings, sizes: list[Size], _: list[int] | None) -> Plan:
    patches_per_token = settings.pooling_kernel_size**2
    length = settings.max_soft_tokens * patches_per_token
    plan, grids = _padded(settings, sizes, length)
    positions = np.full((len(sizes), length, 2), -1, np.int64)
    for picture, (down, across) in zip(positions, grids, strict=True):
        count = down * across
        picture[:count, 1], picture[:count, 0] = np.divmod(np.arange(count), across)
    tokens = [down * across // patches_per_token for down, across in grids]
    return plan._replace(extras={"image_position_ids": positions, "num_soft_tokens_per_image": tokens})
