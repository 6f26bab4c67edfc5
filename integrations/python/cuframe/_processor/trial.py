"""The check of a version of Transformers that the rules have not been tested against."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .recipe import ABOUT_STORAGE, Recipe, for_probing
from .settings import NotReproducedError

TESTED_VERSIONS = ("5.27.",)

# Large and small, wide and tall, and of whole patches for `do_resize=False`.
_SIZES = (333, 517), (1101, 703), (61, 150), (448, 672)

# The mean difference that is allowed, as a share of the values' span. Rounding to 8 bits gives a third of it.
_TOLERANCE = 0.004

# The classes that have passed, each with the settings that were true or false.
_passed: set[tuple[type, frozenset[tuple[str, Any]]]] = set()


def check_version(recipe: Recipe, arguments: Mapping[str, Any]) -> None:
    """With an untested version, runs the processor itself on a few pictures, and refuses any difference."""
    version = sys.modules["transformers"].__version__
    processor = recipe.processor
    switches = frozenset(item for item in recipe.settings.given.items() if isinstance(item[1], bool))
    if version.startswith(TESTED_VERSIONS) or (type(processor), switches) in _passed:
        return
    processor = for_probing(processor)
    arguments = {name: value for name, value in arguments.items() if name not in ABOUT_STORAGE}
    if recipe.is_for_video:
        # The processor's own method chooses the frames, so that needs no trial.
        arguments["do_sample_frames"] = False
    ours = Recipe(processor, arguments, None, "cpu")
    pictures = [_pattern(*size) for size in _SIZES]
    if ours.is_for_video:
        calls = [
            [np.stack([np.roll(picture, 9 * number, 1) for number in range(frames)])]
            for picture, frames in zip(pictures, (5, 3, 7, 4), strict=True)
        ]
    else:
        calls = [*([picture] for picture in pictures), pictures[::2]]
    tensor_type = "np" if ours.settings.is_pillow else "pt"
    refusal = f"processor: the {type(processor).__name__} of Transformers {version} is not reproduced"
    failures = []
    for images in calls:
        try:
            wanted = processor(images, **arguments, return_tensors=tensor_type)
        except (ValueError, RuntimeError) as failure:
            # Some processors cannot batch pictures of different sizes, for example.
            failures.append(failure)
            continue
        wanted = wanted if isinstance(wanted, Mapping) else {ours.key: wanted}
        try:
            made = ours.run(images, tensor_type)
        except ValueError as error:
            raise NotReproducedError(f"{refusal}: {error}") from error
        for key in sorted({*wanted, *made} - {"video_metadata"}):
            if key not in wanted or key not in made or not _agree(made[key], wanted[key]):
                raise NotReproducedError(f"{refusal}: its {key} differs")
    if len(failures) == len(calls):
        raise NotReproducedError(f"{refusal}: it takes no trial picture") from failures[0]
    _passed.add((type(processor), switches))


def _pattern(height: int, width: int) -> Any:
    """Waves that differ in each channel, so that a shift, a crop or another order of values shows."""
    y, x = np.ogrid[:height, :width]
    waves = [np.sin(x / period) * np.cos(y / (period + 4)) for period in (5, 11, 23)]
    # The slope is still there when a small output has averaged the waves away.
    slope = (x / width + 2 * y / height)[..., None]
    return (70 + 40 * slope + 60 * np.dstack(waves)).astype(np.uint8)


def _agree(made: Any, wanted: Any) -> bool:
    made, wanted = (np.asarray(value.cpu() if hasattr(value, "cpu") else value) for value in (made, wanted))
    if (made.shape, made.dtype) != (wanted.shape, wanted.dtype):
        return False
    if wanted.dtype.kind != "f" and wanted.dtype != np.uint8:
        return bool((made == wanted).all())
    return bool(np.abs(made.astype(np.float32) - wanted).mean() <= _TOLERANCE * float(np.ptp(wanted)))
