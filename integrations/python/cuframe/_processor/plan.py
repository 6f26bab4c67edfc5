"""What a call will make, as worked out from the pictures' sizes alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from .._placer import Patches, Place
from .settings import NotReproducedError, Settings
from .sizes import Size

_T = TypeVar("_T")

Color = tuple[int, ...]
BLACK = (0, 0, 0)


class View(NamedTuple):
    """How a picture, or a box of it, fills a frame. The fields are those of a `Place`."""

    size: Size
    frame: Size
    corner: Size = (0, 0)
    box: tuple[float, float, float, float] | None = None

    def place(self, source: int, offset: int) -> Place:
        return Place(source, self.size, self.frame, offset, self.corner, None, self.box)


class Mask(NamedTuple):
    """An array with ones in the top left corner of each frame, and zeros elsewhere."""

    shape: tuple[int, ...]
    # The height and width of the ones, for each frame.
    sizes: list[Size]
    dtype: str = "int64"


class Unconverted(NamedTuple):
    """A list that `return_tensors` leaves as it is."""

    values: list[Any]


class Plan(NamedTuple):
    places: list[Place]
    # The pixels' shape, or a list of each picture's if they differ.
    shape: tuple[int, ...] | list[tuple[int, ...]]
    # The result's other keys. A NumPy array becomes the library's, as a list does with `return_tensors`.
    extras: dict[str, Any]
    # The colour round a picture in its frame, which is then normalised. None gives zeros.
    pad: Color | None = BLACK
    patches: Patches | None = None
    # Whether some of the output has no place, and so must be zeroed.
    has_gaps: bool = False
    # Whether bytes that the processor neither rescales nor normalises stay bytes.
    keeps_bytes: bool = True
    # For a processor that resamples twice: 8-bit pictures to make first, which are the places' sources.
    first_pass: Sequence[tuple[int, View, Color]] = ()


def for_each(rule: Callable[[Settings, int, int], _T], settings: Settings, sizes: Iterable[Size]) -> list[_T]:
    """What a rule gives for each picture. An error says which picture it is about."""
    results: list[_T] = []
    for height, width in sizes:
        try:
            results.append(rule(settings, height, width))
        except NotReproducedError:
            raise
        except ValueError as error:
            raise ValueError(f"images[{len(results)}]: it is {height} by {width}, and {error}") from None
    return results


def scaled_size(settings: Settings, height: int, width: int) -> Size:
    """By the family's rule, if the processor resizes."""
    size: Size = settings.family.size(settings, height, width) if settings.do_resize else (height, width)
    if 0 in size:
        raise ValueError(f"the processor would scale it to {size[0]} by {size[1]}")
    return size


def in_a_row(views: Iterable[tuple[int, View]], start: int = 0) -> list[Place]:
    """Places for RGB frames that follow each other. Each view comes with its source."""
    places = []
    for source, view in views:
        places.append(view.place(source, start))
        start += 3 * view.frame[0] * view.frame[1]
    return places


def in_padded_rows(rows: list[list[tuple[int, View]]]) -> tuple[list[Place], tuple[int, ...]]:
    """Places for rows of frames of one size, and their shape. Each row takes the room of the longest."""
    height, width = next(view.frame for row in rows for _, view in row)
    longest = max(map(len, rows))
    row_size = longest * 3 * height * width
    places = [place for index, row in enumerate(rows) for place in in_a_row(row, index * row_size)]
    return places, (len(rows), longest, 3, height, width)


def grouped(values: list[_T], counts: list[int]) -> list[list[_T]]:
    remaining = iter(values)
    return [[next(remaining) for _ in range(count)] for count in counts]
