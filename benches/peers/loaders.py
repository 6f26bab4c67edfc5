#!/usr/bin/env python3
"""Times whole jobs, from JPEGs and videos to a model's batch.

Prints TSV: job, label, pictures or wanted frames a second. It needs PyTorch, and to
make the files, Pillow, scikit-image and an ffmpeg with libx264.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from clips import add_file_arguments
from loading import (
    ours,
    peer_dali,
    peer_pillow,
    peer_pynv,
    peer_torchcodec,
    peer_torchvision,
    qwen,
)
from loading.photos import PHOTO_JOBS, PhotoJob
from loading.videos import VideoJob, make_videos, video_jobs
from wall_clock import Clock, add_clock_arguments, clock_of

Measure = Callable[[Clock], float | None]
PhotoLoader = Callable[[PhotoJob, Clock], float]
VideoLoader = Callable[[VideoJob, Clock], float | None]

PHOTO_LOADERS: dict[str, PhotoLoader] = {
    "cuframe": ours.photos,
    "dali": peer_dali.photos,
    "pillow": peer_pillow.photos,
    "torchvision": peer_torchvision.photos,
    "torchvision+cuframe": peer_torchvision.photos_then_cuframe,
}
QWEN_LOADERS: dict[str, PhotoLoader] = {
    "cuframe": qwen.ours,
    "transformers": qwen.theirs,
}


def video_loaders(program: str = "cuframe", units: int = 1) -> dict[str, VideoLoader]:
    return {
        "cuframe": ours.videos,
        "program": partial(ours.program, program),
        "pynv": partial(peer_pynv.videos, units),
        "pynv-split": partial(peer_pynv.split_video, units),
        "torchcodec": partial(peer_torchcodec.on_nvdec, units),
        "torchcodec-cpu": peer_torchcodec.on_cpu,
    }


def parse_options() -> Namespace:
    jobs = [*PHOTO_JOBS, *video_jobs(Path())]
    labels = list(PHOTO_LOADERS | QWEN_LOADERS | video_loaders())
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--only", nargs="+", choices=labels, default=labels)
    parser.add_argument("--cuframe", default="cuframe", help="the program's path")
    parser.add_argument(
        "--nvdec-units", type=int, default=7, help="peers get 1 or 2 threads for each"
    )
    add_clock_arguments(parser, seconds=1.5, rounds=1)
    add_file_arguments(parser)
    return parser.parse_args()


def make_jobs(options: Namespace) -> tuple[list[PhotoJob], dict[str, VideoJob]]:
    photos = [
        PhotoJob(name, options.small, options.folder)
        for name in PHOTO_JOBS
        if name in options.jobs
    ]
    videos = {
        name: job.small() if options.small else job
        for name, job in video_jobs(options.folder).items()
        if name in options.jobs
    }
    with ThreadPoolExecutor() as pool:
        made_videos = pool.submit(make_videos, list(videos.values()), options.folder)
        for job in photos:
            job.make()
        made_videos.result()
    return photos, videos


def report(label: str, measures: dict[str, Measure], clock: Clock) -> None:
    print(f"# {label} on {clock.describe()}", flush=True)
    for job, measure in measures.items():
        try:
            rate = measure(clock)
        except (ImportError, FileNotFoundError) as missing:
            print(f"# {label} cannot do {job}: {missing}", flush=True)
            continue
        if rate is not None:
            print(f"{job}\t{label}\t{rate:.0f}", flush=True)


def main() -> None:
    options = parse_options()
    photos, videos = make_jobs(options)
    if options.make:
        return
    failed = []
    for label in options.only:
        measures: dict[str, Measure] = {}
        for job in photos:
            loaders = QWEN_LOADERS if job.name == "qwen" else PHOTO_LOADERS
            if label in loaders:
                measures[job.name] = partial(loaders[label], job)
        if load := video_loaders(options.cuframe, options.nvdec_units).get(label):
            measures |= {name: partial(load, job) for name, job in videos.items()}
        if not measures:
            continue
        # Each label has its own process, so that none inherits another's threads or
        # decoders. A fork is safe because this process never starts CUDA.
        arguments = label, measures, clock_of(options)
        process = get_context("fork").Process(target=report, args=arguments)
        process.start()
        process.join()
        if process.exitcode:
            failed.append(label)
    if failed:
        raise SystemExit(f"these failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
