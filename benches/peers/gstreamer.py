#!/usr/bin/env python3
"""Times the element cuframe beside cudaconvertscale, in microseconds a frame.

It needs GStreamer 1.24 or later with nvcodec, the plugin in GST_PLUGIN_PATH, and an
ffmpeg with libx265.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

CUDA = "video/x-raw(memory:CUDAMemory)"
# The second of ours has cudaconvertscale's own curve, which does not antialias.
ELEMENTS = {
    "source alone": "identity",
    "cudaconvertscale": "cudaconvertscale",
    "cuframe bilinear": "cuframe method=bilinear antialias=false",
    "cuframe": "cuframe",
}
HD = "format=NV12,width=1920,height=1080"
CLIP_FRAMES = 20
TIMEOUT_SECONDS = 60


def resident(caps: str, frames: int) -> str:
    """One frame is uploaded, and videorate repeats it without a copy."""
    source = f"videotestsrc pattern=snow num-buffers=2 ! video/x-raw,{caps}"
    repeat = f"videorate ! {CUDA},framerate={4 * frames}/1"
    return f"{source},framerate=1/1 ! cudaupload ! {repeat}"


def decoded(folder: Path, frames: int) -> str:
    """A short 4K clip, repeated until it has more than these frames."""
    clip = folder / "clip.hevc"
    command = "ffmpeg -v error -f lavfi -i testsrc2=size=3840x2160 -pix_fmt yuv420p"
    command += f" -frames:v {CLIP_FRAMES} -c:v libx265 -preset ultrafast"
    command += " -x265-params log-level=error"
    subprocess.run([*command.split(), clip], check=True, timeout=TIMEOUT_SECONDS)
    clip.write_bytes(clip.read_bytes() * (frames // CLIP_FRAMES + 1))
    return f"filesrc location={clip} ! h265parse ! nvh265dec"


def microseconds(pipeline: str, frames: int) -> float:
    """GStreamer's clock starts after the first frame, so it leaves compiling out."""
    sink = f"fakesink sync=false enable-last-sample=false num-buffers={frames}"
    log = subprocess.check_output(
        ["gst-launch-1.0", "--no-fault", *f"{pipeline} ! {sink}".split()],
        env={**os.environ, "LC_ALL": "C"},
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    found = re.search(r"Execution ended after (\d+):(\d+):([\d.]+)", log)
    if not found or "slower kernel" in log:
        raise SystemExit(f"{pipeline} cannot be timed:\n{log}")
    hours, minutes, seconds = map(float, found.groups())
    return (3600 * hours + 60 * minutes + seconds) * 1e6 / frames


def compare(name: str, source: str, output: str, frames: int, rounds: int) -> None:
    for label, element in ELEMENTS.items():
        caps = CUDA if element == "identity" else f"{CUDA},{output}"
        pipeline = f"{source} ! {element} ! {caps}"
        times = [microseconds(pipeline, frames) for _ in range(rounds)]
        print(name, label, f"{statistics.median(times):.1f}", sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--frames", type=int, default=30_000, help="on the GPU")
    parser.add_argument("--decoded-frames", type=int, default=300, help="0 for none")
    args = parser.parse_args()

    print("job", "element", "microseconds", sep="\t")
    for name, own, output in [
        ("4K to 1080p", "format=NV12,width=3840,height=2160", HD),
        ("1080p to 360p RGBA", HD, "format=RGBA,width=640,height=360"),
    ]:
        compare(name, resident(own, args.frames), output, args.frames, args.rounds)
    if args.decoded_frames:
        with tempfile.TemporaryDirectory() as folder:
            source = decoded(Path(folder), args.decoded_frames)
            compare("4K HEVC to 1080p", source, HD, args.decoded_frames, args.rounds)


if __name__ == "__main__":
    main()
