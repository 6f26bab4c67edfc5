"""Regions of different sizes in one array, which is what `Processor` is built on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native, _pictures
from ._clips import Clips, has_clips
from ._images import as_list_or_batch
from ._libraries import current_gpu, library_of
from ._placement import Placement
from ._preprocess import Preprocess


class Place(NamedTuple):
    """Where one region goes. Each pair is a height and a width, or a top and a left."""

    # Its index in `Pictures.sizes`.
    source: int
    # What the region is scaled to.
    size: tuple[int, int]
    # The size of the frame that it fills.
    frame: tuple[int, int]
    # The elements of the output before that frame.
    offset: int = 0
    # Where the scaled region starts in the frame, or in `rect`. Any overhang is cut, and the rest is padded.
    corner: tuple[int, int] = (0, 0)
    # The only frame of each patch that it fills. With none, it fills all, and so must every other place.
    time: int | None = None
    # The region's left, top, right and bottom. With none, it is all of the source.
    box: tuple[float, float, float, float] | None = None
    # The top, left, height and width of the only part of the frame that it fills.
    rect: tuple[int, int, int, int] | None = None


class Patches(NamedTuple):
    """Stores frames as patches of this height and width, in blocks of `merge` by `merge` patches."""

    size: tuple[int, int]
    merge: int = 1
    frames: int = 1


@dataclass
class Pictures:
    """The sources of places. Each frame of a clip is one."""

    # Each one's upright height and width.
    sizes: list[tuple[int, int]]
    sources: _pictures.Pictures


class Placer:
    """Scales, converts and standardises regions into their places. Threads may share it, and it pickles.

    Args:
        pad: As for `Preprocess`. With none, padding is stored as zeros.
        floats_run_to_255: Whether floats are divided by 255, like 8-bit samples.
        alpha: "as_tagged"; "straight" for an untagged fourth channel too; or "ignored".
        settings: Those of `Preprocess` that are not about a picture's size.
    """

    def __init__(
        self,
        *,
        pad: int | Sequence[int] | None = 0,
        floats_run_to_255: bool = False,
        alpha: str = "as_tagged",
        **settings: Any,
    ) -> None:
        self._prepare = Preprocess(1, pad=0 if pad is None else pad, **settings)
        values = json.loads(self._prepare._settings)
        values |= {"floats_run_to_255": floats_run_to_255, "alpha": alpha}
        self._prepare.__setstate__(json.dumps(values | {"pad": None} if pad is None else values))
        self._device: str | None = values.get("device")

    def read(self, images: Any) -> Pictures:
        """Takes what `Preprocess` does, but clips may differ in length. Of files, it reads only headers."""
        images = as_list_or_batch(images)
        if has_clips(images):
            clips = Clips(images)
            clips.raise_fault()
            _native.check_counts(sum(clips.lengths), 0)
            sizes = clips.frame_sizes()
            return Pictures(sizes, _pictures.Pictures(clips, None, len(sizes), True))
        sources = _pictures.Pictures.read(images, None)
        library = library_of(sources.first)
        with current_gpu(library.gpu):
            return Pictures(
                self._prepare._native.sizes(sources.given, library.gpu, library.stream()), sources
            )

    def run(
        self,
        pictures: Pictures,
        places: Sequence[Place],
        shape: Sequence[int],
        patches: Patches | None = None,
        clear: bool = False,
        library: str | None = None,
    ) -> Any:
        """A new array of `shape`, of `library` if one is named. Unless it is cleared, places must fill it."""
        prepare = self._prepare
        placement = prepare._placement if library is None else Placement(self._device, library)
        chosen = placement.library(pictures.sources.first, None)
        task = _native.Task.places(places, patches, clear)
        call = _pictures.Call(pictures.sources, task, chosen, chosen.empty(shape, prepare._dtype), False)
        return call.run(prepare._native, None)
