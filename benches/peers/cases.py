"""The rows of a case table."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# The pool of the peers and the floor. `cuframe --bench` makes its own: see README.md.
POOL_BYTES = 400 << 20
POOL_FRAMES = 256

# For each plane: subsampling, channels, and bytes in a sample.
PLANES = {
    "nv12": [(1, 1, 1), (2, 2, 1)],
    "p010le": [(1, 1, 2), (2, 2, 2)],
    "p016le": [(1, 1, 2), (2, 2, 2)],
    "yuv420p": [(1, 1, 1), (2, 1, 1), (2, 1, 1)],
    "yuv420p10le": [(1, 1, 2), (2, 1, 2), (2, 1, 2)],
    "yuv420p12le": [(1, 1, 2), (2, 1, 2), (2, 1, 2)],
    "yuyv422": [(1, 2, 1)],
    "bgra": [(1, 4, 1)],
    "rgba": [(1, 4, 1)],
    "rgb24": [(1, 3, 1)],
    "rgb48le": [(1, 3, 2)],
    "rgbpf16": [(1, 1, 2)] * 3,
    "rgbpf32": [(1, 1, 4)] * 3,
}

# Microseconds a frame, by label.
Times = dict[str, float]


class Shape(NamedTuple):
    format: str
    width: int
    height: int

    @property
    def bytes(self) -> int:
        return sum(
            (self.width // step) * (self.height // step) * channels * depth
            for step, channels, depth in PLANES[self.format]
        )


@dataclass(frozen=True)
class Case:
    name: str
    source: Shape
    output: Shape
    # The job, for peers that take no chain. They skip one that they do not know.
    kernel: str
    chain: str

    @property
    def same_format(self) -> bool:
        return self.source.format == self.output.format

    @property
    def pool(self) -> int:
        """How many frames are used in turn, so that none is found in the L2 cache."""
        return min(POOL_FRAMES, POOL_BYTES // self.source.bytes + 1)


def read_cases(path: Path) -> list[Case]:
    with path.open() as table:
        return [
            Case(
                row["name"],
                Shape(row["in_format"], int(row["in_w"]), int(row["in_h"])),
                Shape(row["out_format"], int(row["out_w"]), int(row["out_h"])),
                row["kernel"],
                row["chain"],
            )
            for row in csv.DictReader(table, delimiter="\t")
        ]
