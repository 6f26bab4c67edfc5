"""The jobs on videos: which files, and which frames of each."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from clips import GRAINY_H264, Clip, make_clips
from crops import Size

SIDE = 224
FRAMES_A_BATCH = 32
HD = (1920, 1080)
MIXED_SIZES = [
    (1280, 720),
    (720, 1280),
    (960, 720),
    (854, 480),
    (640, 360),
    (640, 480),
    HD,
    (720, 720),
]


@dataclass(frozen=True)
class VideoJob:
    # The files take these in turn. All have one length.
    clips: list[Clip]
    file_count: int
    frames_a_file: int
    folder: Path

    @property
    def frames(self) -> int:
        return self.file_count * self.frames_a_file

    def indices(self) -> list[int]:
        """The middle frames of equal spans."""
        spans = self.frames_a_file
        total = self.clips[0].frames
        return [(2 * span + 1) * total // (2 * spans) for span in range(spans)]

    def small(self) -> Self:
        clips = [clip.small() for clip in self.clips]
        frames = self.frames_a_file * clips[0].seconds // self.clips[0].seconds
        files = min(self.file_count, 8)
        return replace(self, clips=clips, file_count=files, frames_a_file=frames)

    def links(self) -> dict[Path, Clip]:
        """Each file has its own path, so that no reader can cache by name."""
        clips = (self.clips[n % len(self.clips)] for n in range(self.file_count))
        return {self.folder / f"{n}-{clip.name}": clip for n, clip in enumerate(clips)}

    def files(self) -> list[str]:
        return [str(path) for path in self.links()]


def video_jobs(folder: Path) -> dict[str, VideoJob]:
    def job(
        sizes: list[Size], kilobits: int, seconds: int, files: int, frames: int
    ) -> VideoJob:
        clips = [Clip(GRAINY_H264, size, kilobits, seconds) for size in sizes]
        return VideoJob(clips, files, frames, folder)

    return {
        "every-frame": job([HD], 6000, seconds=80, files=1, frames=2400),
        "long": job([HD], 6000, seconds=300, files=1, frames=300),
        "clips": job([(1280, 720)], 3000, seconds=10, files=64, frames=8),
        "small-clips": job([(340, 256)], 500, seconds=10, files=128, frames=8),
        "mixed-clips": job(MIXED_SIZES, 2000, seconds=10, files=64, frames=8),
    }


def make_videos(jobs: list[VideoJob], folder: Path) -> None:
    make_clips((clip for job in jobs for clip in job.clips), folder)
    for job in jobs:
        for path, clip in job.links().items():
            if not path.exists():
                path.hardlink_to(folder / clip.name)


def thread_counts(nvdec_units: int, tasks: int) -> set[int]:
    """A peer gets the better of one and two decoders a unit. cuframe has two."""
    return {min(each * nvdec_units, tasks) for each in (1, 2)}


def in_batches(indices: list[int]) -> list[list[int]]:
    starts = range(0, len(indices), FRAMES_A_BATCH)
    return [indices[start : start + FRAMES_A_BATCH] for start in starts]
