"""A `Preprocess` from a processor whose output has one size."""

import functools
import json
import math
from typing import Any

import numpy as np

from .._preprocess import Preprocess
from . import unwrapped
from .framed import Box, box_of_view, framed
from .plan import Plan
from .recipe import Recipe
from .settings import NotReproducedError, Settings
from .sizes import Size, shorter_side
from .trial import check_version

# These tell the rules apart. They are wide, tall, square, small and elongated, and round both ways.
_PROBES = (333, 517), (1101, 703), (480, 640), (611, 409), (97, 131), (500, 500), (700, 2903), (2711, 640)


def from_processor(processor: Any, overrides: dict[str, Any]) -> Preprocess:
    """`overrides` are arguments of a Preprocess, which take the place of the processor's."""
    processor = unwrapped(getattr(processor, "image_processor", processor))
    # The batch's axes are in the order of `layout`, whatever the processor's `data_format` is.
    recipe = Recipe(processor, {"data_format": None}, None, "cpu")
    settings = recipe.settings
    plans = _fixed_plans(recipe)
    check_version(recipe, {})
    for name in ("mean", "std"):
        if name in overrides and not math.isclose(settings.white, 1):
            raise ValueError(
                f"{name}: this processor's values do not run from 0 to 1, so set its image_{name} instead"
            )
    arguments: dict[str, Any] = {
        "size": plans[0].places[0].frame,
        "interpolation": settings.interpolation,
        "antialias": settings.family.antialias,
        "mean": settings.mean,
        "std": settings.std,
        "channels": settings.channels,
    }
    # A limit on the longer side may show only in a picture that is more elongated than any probe.
    fit = None if "longest_edge" in (settings.size or {}) else _fit(plans)
    if fit is not None:
        # No letterbox comes from a processor here, so a letterbox does not take the processor's rounding.
        rounding = None if str(overrides.get("fit")).startswith("letterbox") else "transformers"
        arguments |= {**fit, "rounding": rounding}
        made = overridden(arguments, overrides)
        pad: dict[str, Any] = {}
    else:
        color = plans[0].first_pass[0][2] if plans[0].first_pass else plans[0].pad
        made = framed(functools.partial(_box, settings), arguments | {"pad": color or 0}, overrides)
        pad = {"pad": None} if color is None and "pad" not in overrides else {}
    # A processor multiplies floats by the same factor as 8-bit samples.
    state = json.loads(made._settings) | {"floats_run_to_255": True, "alpha": recipe.alpha} | pad
    made.__setstate__((json.dumps(state), made._on_error))
    return made


def _fixed_plans(recipe: Recipe) -> list[Plan]:
    """The plan for each of the probes, which must all be one whole picture of one size."""
    if recipe.settings.do_pan_and_scan:
        # It may add strips only for larger pictures than the probes.
        raise recipe.settings.refusal("do_pan_and_scan")
    try:
        plans = [recipe.plan([size], None) for size in _PROBES]
    except ValueError:
        plans = []
    if len({tuple(plan.shape) for plan in plans}) != 1 or any(
        plan.patches or plan.shape[:2] != (1, 3) or len(plan.shape) != 4 for plan in plans
    ):
        raise NotReproducedError(
            f"processor: this {recipe.name} does not make each picture into one of a fixed size, "
            "so use cuframe.Processor"
        )
    if any(plan.first_pass and max(plan.places[0].corner) > 0 for plan in plans):
        # It would pad with two colours.
        raise recipe.settings.refusal("crop_size")
    return plans


def _fit(plans: list[Plan]) -> dict[str, Any] | None:
    """The arguments for the fit of `Preprocess` that does what these plans do, if there is one."""
    places = [plan.places[0] for plan in plans]
    if any(plan.first_pass or plan.places[0].box for plan in plans):
        return None
    if all(place.size == place.frame for place in places):
        return {}
    side = min(places[0].size)
    for place, probe in zip(places, _PROBES, strict=True):
        size = shorter_side(side, *probe)
        corner = tuple(int((frame - length) / 2) for frame, length in zip(place.frame, size, strict=True))
        if (place.size, place.corner) != (size, corner):
            return None
    if any(plan.pad is None and max(plan.places[0].corner) > 0 for plan in plans):
        return None
    return {"fit": "center_crop", "resize": side}


def _box(settings: Settings, size: Size) -> Box:
    plan = settings.family.plan(settings, [size], None)
    place = plan.places[0]
    whole = place.box or (0, 0, size[1], size[0])
    if plan.first_pass:
        # That pass only pads the picture to a square.
        square = plan.first_pass[0][1]
        whole = box_of_view(whole, square.size, square.frame, square.corner)
    return box_of_view(whole, place.size, place.frame, place.corner)


def overridden(arguments: dict[str, Any], overrides: dict[str, Any]) -> Preprocess:
    """A model's `resize` belongs to its centre crop, so another `fit` drops it."""
    if overrides.get("fit", "center_crop") != "center_crop":
        arguments = {**arguments, "resize": None}
    else:
        _check_crop(arguments, overrides)
    return Preprocess(**arguments | overrides)


def _check_crop(arguments: dict[str, Any], overrides: dict[str, Any]) -> None:
    """A centre crop's `size` and `resize` go together: one alone would zoom in, or add a border."""
    resize = overrides.get("resize", arguments.get("resize"))
    if resize is None or not {"size", "resize"} & set(overrides):
        return
    size = overrides.get("size", arguments["size"])
    if "resize" not in overrides and not np.all(np.equal(size, arguments["size"])):
        raise ValueError(
            f"size: this model scales to {resize} and then crops, so give resize= with a new size"
        )
    if np.max(size) > resize:
        raise ValueError(f"resize: {resize} is less than the size {size}, which would leave a border")
