#!/usr/bin/env python3
"""Times the README's mp4 command on your own video, beside ffmpeg with x264.

Prints each command's median seconds. The commands take turns, after a warm-up.
"""

import statistics
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import run, seconds

SCALE = "scale=-2:720"
# The plain command uses NVENC on a card that has it, so the others name the encoder.
OUR_FLAGS = {
    "cuframe": [],
    "cuframe-x264": ["--codec", "libx264"],
    "cuframe-x264-cuda": ["--codec", "libx264", "--backend", "cuda"],
}
LABELS = ["ffmpeg", *OUR_FLAGS]


def command(label: str, program: str, file: str, output: str) -> list[str]:
    if label == "ffmpeg":
        ffmpeg = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
        # cuframe copies the sound, which ffmpeg would encode again by default.
        codecs = ["-c:v", "libx264", "-c:a", "copy"]
        return [*ffmpeg, "-i", file, "-vf", SCALE, *codecs, output]
    return [program, "-i", file, "--vf", SCALE, *OUR_FLAGS[label], "-o", output]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--only", nargs="+", choices=LABELS, default=LABELS[:3])
    parser.add_argument("--cuframe", default="cuframe", help="the program's path")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        output = str(Path(folder, "out.mp4"))
        commands = {
            label: command(label, options.cuframe, options.file, output)
            for label in options.only
        }
        for warm_up in commands.values():
            run(warm_up)
        rounds = [
            {label: seconds(commands[label]) for label in commands}
            for _ in range(options.rounds)
        ]
    for label in commands:
        print(f"{label}\t{statistics.median(times[label] for times in rounds):.2f}")


if __name__ == "__main__":
    main()
