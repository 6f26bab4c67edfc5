#!/usr/bin/env python3
"""Times your own videos through `Preprocess`, with many decoders and with one.

Prints TSV: file, frames that are wanted, decoders, those frames a second.
"""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

import cuframe

from wall_clock import add_clock_arguments, clock_of

LIMITS = {"many": {}, "one": {"decoders": 1, "cpu_helpers": 0}}


def every_frame(prepare: cuframe.Preprocess, file: Path) -> int:
    return sum(map(len, prepare.map(cuframe.Video(file).batches(32))))


def one_a_second(prepare: cuframe.Preprocess, file: Path) -> int:
    return len(prepare(cuframe.Video(file).sample(fps=1)))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    add_clock_arguments(parser, seconds=0.5, rounds=1)
    options = parser.parse_args()
    clock = clock_of(options)
    prepare = cuframe.Preprocess(224, dtype="float16", device=clock.device)

    print(f"# {clock.describe()}")
    for file in options.files:
        video = cuframe.Video(file)
        jobs = [
            ("every frame", every_frame, len(video)),
            ("one a second", one_a_second, len(video.sample(fps=1))),
        ]
        for decoders, limits in LIMITS.items():
            cuframe.set_decoder_limits(**limits)
            for name, read, frames in jobs:
                rate = clock.rate(partial(read, prepare, file), frames)
                print(f"{file.name}\t{name}\t{decoders}\t{rate:.0f}", flush=True)


if __name__ == "__main__":
    main()
