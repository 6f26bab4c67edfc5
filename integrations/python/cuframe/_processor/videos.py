"""Video processors: which frames they take, and their plans."""

from typing import Any

import numpy as np

from .._images import is_file
from .._placer import Patches, Place
from .._video import Clip, Video
from .patches import check_blocks
from .plan import Plan, View, grouped, in_a_row
from .settings import NotReproducedError, Settings
from .sizes import Size, area_limits, at_least_a_step, round_up, within_area
from .timing import frames_indices, spread_in_time

# With `cap_pixels_per_frame`, a frame may still have this many times the least area.
_LEAST_CAP = 1.05


def chosen_frames(
    processor: Any, settings: Settings, videos: Any, metadata: Any
) -> tuple[list[Any], list[int], list[Any]]:
    """Clips or frames for a `Placer`, how many frames each video has among them, and its metadata."""
    from transformers.video_utils import make_batched_metadata, make_batched_videos

    def sampled(facts: Any) -> list[int]:
        facts.frames_indices = processor.sample_frames(**settings.given | {"metadata": facts})
        return [int(number) for number in facts.frames_indices]

    listed = list(videos) if isinstance(videos, list | tuple) else [videos]
    # Transformers would silently drop a Video or a Path from a list, so it gets no list that has a file.
    if listed and not any(map(_is_undecoded, listed)):
        try:
            listed = make_batched_videos(videos)
        except IndexError:
            raise TypeError("videos: each must be a file, a Video, a Clip, or frames in memory") from None
    if not listed:
        raise ValueError("videos: there are none")
    if not all(map(_is_undecoded, listed)):
        if any(map(_is_undecoded, listed)):
            raise TypeError("videos: files and arrays cannot share a call")
        metadata = make_batched_metadata(listed, video_metadata=metadata)
        numbers = [
            sampled(facts) if settings.do_sample_frames else range(len(video))
            for video, facts in zip(listed, metadata, strict=True)
        ]
        frames = [video[number] for video, chosen in zip(listed, numbers, strict=True) for number in chosen]
        return frames, list(map(len, numbers)), metadata
    clips = []
    metadata = []
    for given in listed:
        video = (
            given.video if isinstance(given, Clip) else given if isinstance(given, Video) else Video(given)
        )
        facts = _metadata(video)
        if isinstance(given, Clip):
            clip = given
        else:
            clip = spread_in_time(video, sampled(facts)) if settings.do_sample_frames else video[:]
        facts.frames_indices = frames_indices(clip)
        clips.append(clip)
        metadata.append(facts)
    return clips, [len(facts.frames_indices) for facts in metadata], metadata


def _is_undecoded(video: Any) -> bool:
    return isinstance(video, Video | Clip) or is_file(type(video))


def _metadata(video: Video) -> Any:
    from transformers.video_utils import VideoMetadata

    height, width = video.size
    return VideoMetadata(len(video), video.fps, width, height, video.duration, "cuframe")


def _qwen2_size(settings: Settings, frames: int, height: int, width: int) -> Size:
    """The limits are for each frame."""
    step = settings.patch_size * settings.merge_size
    least, most = area_limits(settings)
    if settings.cap_pixels_per_frame:
        budget = int(settings.max_video_tokens * step * step * 0.9)
        most = max(min(most, budget * settings.temporal_patch_size // frames), int(least * _LEAST_CAP))
    return within_area(height, width, step, (least, most))


def _qwen3_size(settings: Settings, frames: int, height: int, width: int) -> Size:
    """The limits are for all the frames together."""
    depth = settings.temporal_patch_size
    if frames < depth:
        raise ValueError(f"it needs at least {depth} frames")
    step = settings.patch_size * settings.merge_size
    least, most = area_limits(settings)
    if settings.cap_pixels_per_frame:
        each = min(settings.max_video_tokens * step * step, most // frames)
        most = max(each, int(least * _LEAST_CAP)) * frames
    height, width = at_least_a_step(height, width, step)
    counted = frames if settings.leaves_out_repeats else round_up(frames, depth)
    return within_area(height, width, step, (least, most), counted, depth)


def _one_size(sizes: list[Size]) -> Size:
    """The size of a video's frames."""
    if len(set(sizes)) != 1:
        raise ValueError("it must have frames, all of one size")
    return sizes[0]


def whole_frames(settings: Settings, sizes: list[Size], counts: list[int] | None) -> Plan:
    """Each frame is scaled and cropped as a picture is, and a video is (T, C, H, W)."""
    views: list[View] = []
    shapes: list[tuple[int, ...]] = []
    for index, frames in enumerate(grouped(sizes, counts or [len(sizes)])):
        try:
            view = settings.family.view(settings, *_one_size(frames))
        except NotReproducedError:
            raise
        except ValueError as error:
            raise ValueError(f"videos[{index}]: {error}") from None
        views += [view] * len(frames)
        shapes.append((len(frames), 3, *view.frame))
    shape = (len(shapes), *shapes[0]) if len(set(shapes)) == 1 else shapes
    return Plan(in_a_row(enumerate(views)), shape, {})


def _plan(settings: Settings, sizes: list[Size], counts: list[int] | None, rule: Any) -> Plan:
    """Each patch holds several frames. A video's last frame is repeated to fill its last patches."""
    patch = settings.patch_size
    depth = settings.temporal_patch_size
    row_size = 3 * depth * patch * patch
    places = []
    grids = []
    rows = 0
    for index, sources in enumerate(grouped(list(range(len(sizes))), counts or [len(sizes)])):
        try:
            size = _one_size([sizes[source] for source in sources])
            if settings.do_resize:
                size = rule(settings, len(sources), *size)
            check_blocks(settings, size)
        except ValueError as error:
            raise type(error)(f"videos[{index}]: {error}") from None
        down = size[0] // patch
        across = size[1] // patch
        sources += sources[-1:] * (-len(sources) % depth)
        for number, source in enumerate(sources):
            offset = (rows + number // depth * down * across) * row_size
            places.append(Place(source, size, size, offset, time=number % depth))
        grids.append((len(sources) // depth, down, across))
        rows += len(sources) // depth * down * across
    patches = Patches((patch, patch), settings.merge_size, depth)
    return Plan(places, (rows, row_size), {"video_grid_thw": np.array(grids, np.int64)}, patches=patches)


def qwen2(settings: Settings, sizes: list[Size], counts: list[int] | None) -> Plan:
    return _plan(settings, sizes, counts, _qwen2_size)


def qwen3(settings: Settings, sizes: list[Size], counts: list[int] | None) -> Plan:
    return _plan(settings, sizes, counts, _qwen3_size)
