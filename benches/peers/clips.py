"""Synthetic videos, made by the `ffmpeg` on the path and kept between runs."""

import subprocess
from argparse import ArgumentParser
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from crops import Size

FPS = 30


class Coding(NamedTuple):
    name: str
    # Only so many seconds are encoded. A longer clip repeats their packets.
    seconds: int
    filter: str
    options: str


# It has B-frames, and a key frame every 2 s.
GRAINY_H264 = Coding(
    "grainy-h264", 10, "noise=alls=6:allf=t", "-c:v libx264 -preset veryfast -g 60"
)
H264 = Coding("h264", 2, "null", "-c:v libx264 -preset superfast")
HEVC_10_BIT = Coding(
    "hevc",
    2,
    "null",
    "-c:v libx265 -preset superfast -x265-params log-level=0 -pix_fmt yuv420p10le",
)


@dataclass(frozen=True)
class Clip:
    coding: Coding
    size: Size
    kilobits_a_second: int
    seconds: int

    @property
    def name(self) -> str:
        width, height = self.size
        rate = self.kilobits_a_second
        return f"{self.coding.name}-{width}x{height}-{rate}k-{self.seconds}s.mp4"

    @property
    def frames(self) -> int:
        return self.seconds * FPS

    def encoded_part(self) -> Self:
        return replace(self, seconds=self.coding.seconds)

    def small(self) -> Self:
        """About a quarter of each side, and at most two repeats."""
        width, height = (side // 8 * 2 for side in self.size)
        return replace(
            self,
            size=(width, height),
            kilobits_a_second=self.kilobits_a_second // 16,
            seconds=min(self.seconds, 2 * self.coding.seconds),
        )


def add_file_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "target/peers",
        help="where the made files are kept",
    )
    parser.add_argument("--make", action="store_true", help="only make the files")
    parser.add_argument(
        "--small", action="store_true", help="shrink the jobs, to try a set-up"
    )


def make_clips(clips: Iterable[Clip], folder: Path) -> None:
    def write(clip: Clip, arguments: list[str]) -> None:
        # An interrupted run must leave nothing under the clip's own name.
        partial = folder / f"partial-{clip.name}"
        command = ["ffmpeg", "-v", "error", "-nostdin", "-y", *arguments, str(partial)]
        subprocess.run(command, check=True)
        partial.rename(folder / clip.name)

    def encode(clip: Clip) -> None:
        width, height = clip.size
        source = f"testsrc2=s={width}x{height}:r={FPS}:d={clip.seconds}"
        arguments = f"-f lavfi -i {source},{clip.coding.filter} {clip.coding.options}"
        write(clip, [*arguments.split(), "-b:v", f"{clip.kilobits_a_second}k"])

    def repeat(clip: Clip) -> None:
        loops = str(clip.seconds // clip.coding.seconds - 1)
        part = str(folder / clip.encoded_part().name)
        write(clip, ["-stream_loop", loops, "-i", part, "-c", "copy"])

    def missing(clips: set[Clip]) -> list[Clip]:
        return [clip for clip in clips if not (folder / clip.name).exists()]

    folder.mkdir(parents=True, exist_ok=True)
    wanted = set(clips)
    with ThreadPoolExecutor() as pool:
        list(pool.map(encode, missing({clip.encoded_part() for clip in wanted})))
        list(pool.map(repeat, missing(wanted)))
