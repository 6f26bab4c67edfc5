"""The times of a video's frames. Transformers knows only an even rate, and takes a time as number / fps."""

from collections import UserList
from typing import Any

import numpy as np

from .._video import Clip, Video

# Containers such as Matroska round times to milliseconds, which does not make a video uneven.
_ROUNDING_SECONDS = 0.002


class TimedNumber(int):
    """The number of a frame in an uneven video. Dividing it by that video's `fps` gives its true time.

    That division is how Transformers makes `timestamps` and the times in a prompt, and it has no other
    way to be told them.
    """

    fps: float
    seconds: float

    def __truediv__(self, divisor: Any) -> Any:
        is_rate = isinstance(divisor, float) and divisor == self.fps
        return self.seconds if is_rate else int(self) / divisor


class TimedNumbers(UserList[TimedNumber]):
    """Stands in for an array of frame numbers. Transformers would pad a real list in place."""

    def tolist(self) -> list[TimedNumber]:
        return list(self)


def _is_even(video: Video) -> bool:
    errors = video.times - np.arange(len(video)) / video.fps
    return bool(np.abs(errors).max() <= _ROUNDING_SECONDS)


def spread_in_time(video: Video, numbers: list[int]) -> Clip:
    """The frames that a processor means by `numbers`, which it chose as if the video had an even rate."""
    if _is_even(video):
        return video[numbers]
    # With the middle of each interval, times that only jitter give the same numbers.
    middles = (np.array(numbers) + 0.5) / video.fps
    return video.at(np.minimum(middles, video.duration))


def frames_indices(clip: Clip) -> Any:
    """The field of this name in Transformers' metadata."""
    if _is_even(clip.video):
        return np.array(clip.indices, int)
    numbers = [TimedNumber(number) for number in clip.indices]
    for number, seconds in zip(numbers, clip.times.tolist(), strict=True):
        number.fps = clip.video.fps
        number.seconds = seconds
    return TimedNumbers(numbers)
