"""A file in the guise of a Pillow image. Only a processor's call imports this, and so Pillow."""

from typing import Any

from PIL import Image

from .._files import decode, sizes


class Undecoded(Image.Image):
    """It has the file's upright size. Its pixels are decoded only if something asks Pillow for them."""

    # None once it is decoded, as its pixels may then be changed.
    file: Any = None

    def __init__(self, file: Any) -> None:
        super().__init__()
        height, width = sizes([file])[0].tolist()
        self.file = file
        self._mode = "RGB"
        self._size = width, height

    def load(self) -> Any:
        if self.file is not None:
            self.im = Image.fromarray(decode([self.file])[0]).im
            self.file = None
        return super().load()
