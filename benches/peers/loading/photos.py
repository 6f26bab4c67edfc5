"""The jobs on JPEGs, which are scikit-image's photos, resized and with grain."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from crops import Box, Size, draw_box, draw_crop_size, draw_imagenet_size

PHOTO_JOBS = ("train", "photos", "qwen")
PHONE = (4032, 3024)

# A JPEG, and the box that is wanted from it.
Photo = tuple[bytes, Box]


@dataclass(frozen=True)
class PhotoJob:
    name: str
    small: bool
    parent: Path

    @property
    def folder(self) -> Path:
        return self.parent / (f"{self.name}-small" if self.small else self.name)

    @property
    def side(self) -> int:
        return 224 if self.name == "train" else 336

    @property
    def boxes_file(self) -> Path:
        """In the form that cuframe-jpeg's example `throughput` reads."""
        return self.folder.with_suffix(".boxes")

    def make(self) -> None:
        # The boxes are written last, so they mark a finished folder.
        if self.boxes_file.exists():
            return
        if self.name == "train":
            photos = imagenet_photos(16 if self.small else 256)
        elif self.name == "photos":
            photos = phone_photos(2 if self.small else 32)
        else:
            photos = qwen_photos(2 if self.small else 32)
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = []
        for number, (file, box) in enumerate(photos):
            name = f"{number:03}.jpg"
            (self.folder / name).write_bytes(file)
            lines.append(" ".join([name, *map(str, box)]) + "\n")
        self.boxes_file.write_text("".join(lines))

    def read(self) -> tuple[list[bytes], list[Box]]:
        rows = [line.split() for line in self.boxes_file.read_text().splitlines()]
        files = [(self.folder / row[0]).read_bytes() for row in rows]
        return files, [Box(*map(int, row[1:])) for row in rows]


def encode(picture: Image.Image, quality: int, subsampling: str = "4:2:0") -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality, subsampling=subsampling)
    return file.getvalue()


def originals() -> list[Image.Image]:
    from skimage import data

    photos = data.astronaut(), data.coffee(), data.chelsea(), data.rocket()
    return [Image.fromarray(photo) for photo in photos]


def grainy(
    sources: list[Image.Image], number: int, size: Size, grain: int
) -> Image.Image:
    """Without grain, an enlarged photo is far easier to decode than a real one."""
    width, height = size
    pixels = np.array(sources[number % len(sources)].resize(size), np.int16)
    rng = np.random.default_rng(number)
    pixels += rng.integers(-grain, grain + 1, (height, width, 1), np.int16)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def imagenet_photos(count: int) -> list[Photo]:
    """Random crops from files of ImageNet's sizes. Every other file is 4:4:4."""
    rng = Random(1)
    sizes = [draw_imagenet_size(rng) for _ in range(count)]
    boxes = [draw_box(rng, size, draw_crop_size(rng, size)) for size in sizes]
    sources = originals()

    def photo(number: int) -> Photo:
        picture = grainy(sources, number, sizes[number], 10)
        return encode(picture, 92, "4:2:0" if number % 2 else "4:4:4"), boxes[number]

    with ThreadPoolExecutor() as pool:
        return list(pool.map(photo, range(count)))


def phone_photos(count: int) -> list[Photo]:
    sources = originals()

    def photo(number: int) -> Photo:
        return encode(grainy(sources, number, PHONE, 6), 92), Box(0, 0, *PHONE)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(photo, range(count)))


def qwen_photos(count: int) -> list[Photo]:
    """Parts of one phone's photo, each of another shape and about 1080p's area."""
    whole = Image.open(io.BytesIO(encode(grainy(originals(), 1, PHONE, 6), 92)))
    boxes = [Box(0, 0, 1500 + 30 * step, 1400 - 20 * step) for step in range(count)]
    return [(encode(whole.crop(box), 85), box) for box in boxes]
