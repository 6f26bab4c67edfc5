"""Arrays with the format and the colour tags that say what their numbers mean."""

import functools
import operator
from typing import Any

from . import _native
from ._decoded import format_and_planes, is_decoded
from ._pillow import format_and_pixels, is_pillow_image
from ._tracing import is_compiling

_describe = functools.lru_cache(256)(_native.Description)


class Frame:
    """A video frame or a picture, in one array or in one for each plane. Nothing is copied.

    Args:
        data: An array, a sequence of arrays, a Pillow image, or a frame of PyNvVideoCodec. One array
            for several planes has them below each other, so NV12 is (height * 3 / 2, width).
        format: FFmpeg's name, such as "nv12", "p010le" or "bgr24". With none, an array is RGB or gray
            by its shape, and a decoder's frame says its own.
        matrix: "bt601", "bt709" or "bt2020". With none, it is BT.709 for HD sizes and else BT.601.
        range: "limited" or "full". With none, YUV is limited and RGB is full.
        siting: Where chroma lies, such as "left", the default, or "center".
        primaries: Such as "bt709", "bt2020" or "p3".
        transfer: Such as "bt709", "srgb", "pq" or "hlg". `Preprocess` tone maps the last two.
        alpha: "straight" or "premultiplied". With none, a Pillow image's alpha is straight, and an
            array's is a channel like any other.

    Attributes:
        arrays: The one array that holds the frame, or one for each plane.
    """

    def __init__(
        self,
        data: Any,
        format: str | None = None,
        *,
        matrix: str | None = None,
        range: str | None = None,
        siting: str | None = None,
        primaries: str | None = None,
        transfer: str | None = None,
        alpha: str | None = None,
    ) -> None:
        own_format, arrays = _read(data)
        if alpha is None and own_format in ("rgba", "rgba64le"):
            alpha = "straight"
        self.arrays: tuple[Any, ...] = arrays
        self.format = format or own_format
        self.matrix, self.range, self.siting = matrix, range, siting
        self.primaries, self.transfer, self.alpha = primaries, transfer, alpha
        if not is_compiling():
            self._given()

    @property
    def array(self) -> Any:
        """The one array that holds the frame. It is an error if it has one for each plane."""
        if len(self.arrays) > 1:
            raise ValueError(f"this {self.format} frame has an array for each plane: see `arrays`")
        return self.arrays[0]

    def __repr__(self) -> str:
        shapes = ", ".join(str(tuple(getattr(array, "shape", ()))) for array in self.arrays)
        tags = "".join(f", {name}={value!r}" for name, value in self._tags().items() if value)
        return f"Frame({shapes}, {self.format!r}{tags})"

    def _tags(self) -> dict[str, str | None]:
        return {name: getattr(self, name) for name in TAGS}

    def _given(self) -> tuple[_native.Description, tuple[Any, ...]]:
        """The frame as the compiled module takes it."""
        try:
            return _describe(self.format, _tag_values(self)), self.arrays
        except TypeError:
            for name, value in {"format": self.format, **self._tags()}.items():
                if not isinstance(value, str | None):
                    raise TypeError(f"{name}: it must be a str, not {value!r}") from None
            raise


# In the order that the compiled module takes and gives them.
TAGS = ("matrix", "range", "siting", "primaries", "transfer", "alpha")
_tag_values = operator.attrgetter(*TAGS)


def _read(data: Any) -> tuple[str | None, tuple[Any, ...]]:
    """The format that `data` says it has, if any, and its arrays."""
    if isinstance(data, list | tuple) and len(data) > 0:
        return None, tuple(data)
    if is_decoded(type(data)):
        return format_and_planes(data)
    if hasattr(data, "__dlpack__"):
        return None, (data,)
    if is_pillow_image(data):
        format, pixels = format_and_pixels(data)
        return format, (pixels,)
    raise TypeError(f"data: it must be an array, some planes or a Pillow image, not {type(data).__name__}")


def as_frame(name: str, picture: Any) -> Frame:
    """Any picture that the argument of this name may hold, as a Frame."""
    if isinstance(picture, Frame):
        return picture
    if isinstance(picture, list | tuple):
        raise TypeError(f"{name}: planes must be given as a Frame, and not as a {type(picture).__name__}")
    try:
        return Frame(picture)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    except TypeError:
        kind = type(picture).__name__
        hint = ". Preprocess also takes a path, or the bytes from read()" if hasattr(picture, "read") else ""
        raise TypeError(f"{name}: it must be an array, a Frame or a Pillow image, not {kind}{hint}") from None
