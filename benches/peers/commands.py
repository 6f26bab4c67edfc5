#!/usr/bin/env python3
"""Times whole commands that decode and scale a video, and encode nothing.

Prints TSV: job, label, frames a second. The `ffmpeg` on the path needs libx264 and
libx265 to make the files, and for a GPU, NVDEC and scale_cuda.
"""

import os
import statistics
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from clips import H264, HEVC_10_BIT, Clip, add_file_arguments, make_clips
from processes import run, seconds


class Output(NamedTuple):
    size: str
    format: str | None = None
    curve: str = "bicubic"

    def options(self) -> str:
        """Those of `scale_cuda`, which our filter and our program take too."""
        options = f"{self.size}:interp_algo={self.curve}"
        return f"{options}:format={self.format}" if self.format else options

    def swscale(self) -> str:
        scale = f"scale={self.size}:flags={self.curve}"
        return f"{scale},format={self.format}" if self.format else scale


class Job(NamedTuple):
    clip: Clip
    outputs: list[Output]
    processes: int = 1


UHD_HEVC = Clip(HEVC_10_BIT, (3840, 2160), 20_000, seconds=40)
HD_H264 = Clip(H264, (1920, 1080), 6000, seconds=80)
RUNGS = "1920:1080", "1280:720", "854:480", "640:360"
JOBS = {
    "4k-hevc": Job(UHD_HEVC, [Output("1920:1080", "nv12")]),
    "1080-h264": Job(HD_H264, [Output("1280:720")]),
    "7-ladders": Job(UHD_HEVC, [Output(size, "nv12", "lanczos") for size in RUNGS], 7),
}
LABELS = "decoding", "ffmpeg", "filter", "cuframe"


def commands(job: Job, file: Path, options: Namespace) -> dict[str, list[str]]:
    on_gpu = options.device == "cuda"

    def ffmpeg(program: str, filters: list[str]) -> list[str]:
        command = [program, "-v", "error", "-nostdin"]
        if on_gpu:
            command += ["-hwaccel", "cuda", "-hwaccel_output_format", "cuda"]
        command += ["-i", str(file)]
        for chain in filters:
            command += ["-vf", chain, "-f", "null", "-"]
        return command

    theirs = [
        f"scale_cuda={output.options()}" if on_gpu else output.swscale()
        for output in job.outputs
    ]
    found = {"decoding": ffmpeg("ffmpeg", ["null"]), "ffmpeg": ffmpeg("ffmpeg", theirs)}
    if options.patched_ffmpeg:
        ours = [
            f"scale_cuframe={output.options()}:backend={options.device}"
            for output in job.outputs
        ]
        found["filter"] = ffmpeg(options.patched_ffmpeg, ours)
    if len(job.outputs) == 1:
        chain = f"scale={job.outputs[0].options()}"
        program = [options.cuframe, "--backend", options.device]
        found["cuframe"] = [*program, "-i", str(file), "--vf", chain, "-o", os.devnull]
    return {label: found[label] for label in options.only if label in found}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--only", nargs="+", choices=LABELS, default=LABELS)
    parser.add_argument("--cuframe", default="cuframe", help="the program's path")
    parser.add_argument("--patched-ffmpeg", help="an ffmpeg that has scale_cuframe")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rounds", type=int, default=1)
    add_file_arguments(parser)
    options = parser.parse_args()

    clips = {name: JOBS[name].clip for name in options.jobs}
    if options.small:
        clips = {name: clip.small() for name, clip in clips.items()}
    make_clips(clips.values(), options.folder)
    if options.make:
        return
    for name, clip in clips.items():
        job = JOBS[name]
        # A short clip of the same kind fills the caches of compiled kernels.
        warm_ups = commands(job, options.folder / clip.encoded_part().name, options)
        for label, command in commands(
            job, options.folder / clip.name, options
        ).items():
            run(warm_ups[label])
            times = [seconds(command, job.processes) for _ in range(options.rounds)]
            rate = job.processes * clip.frames / statistics.median(times)
            print(f"{name}\t{label}\t{rate:.0f}", flush=True)


if __name__ == "__main__":
    main()
