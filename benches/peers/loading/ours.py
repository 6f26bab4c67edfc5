"""cuframe's Python package, and its program."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from crops import MEAN, STD
from loading.photos import PhotoJob
from loading.videos import FRAMES_A_BATCH, SIDE, VideoJob
from processes import run
from wall_clock import Clock

BATCHES_IN_A_MAP = 30
OUTPUT = {"mean": MEAN, "std": STD, "dtype": "float16"}


def photos(job: PhotoJob, clock: Clock) -> float:
    import cuframe

    prepare = cuframe.Preprocess(job.side, device=clock.device, **OUTPUT)
    files, boxes = job.read()
    rows = np.array([(index, *box) for index, box in enumerate(boxes)], np.float32)
    calls = [{"images": files, "boxes": rows}] * BATCHES_IN_A_MAP
    pictures = len(files) * len(calls)

    def work() -> None:
        assert sum(map(len, prepare.map(calls))) == pictures

    return clock.rate(work, pictures)


def videos(job: VideoJob, clock: Clock) -> float:
    """Each call opens the files anew."""
    import cuframe

    prepare = cuframe.Preprocess(SIDE, device=clock.device, **OUTPUT)
    files = job.files()
    indices = job.indices()

    def one_file() -> None:
        batches = cuframe.Video(files[0])[indices].batches(FRAMES_A_BATCH)
        assert sum(map(len, prepare.map(batches))) == len(indices)

    def many_files() -> None:
        (batch,) = prepare.map([[cuframe.Video(file)[indices] for file in files]])
        assert tuple(batch.shape[:2]) == (len(files), len(indices))

    return clock.rate(one_file if len(files) == 1 else many_files, job.frames)


def program(path: str, job: VideoJob, clock: Clock) -> float | None:
    """A whole command, start-up included, that writes the frames to an npy file."""
    if job.file_count > 1:
        return None
    fps = job.frames_a_file / job.clips[0].seconds
    chain = f"fps={fps},scale={SIDE}:{SIDE}:interp_algo=bilinear:format=rgbpf16"
    with TemporaryDirectory(dir=job.folder) as folder:
        command = [path, "--backend", clock.device, "-i", *job.files(), "--vf", chain]
        command += ["-o", str(Path(folder, "frames.npy"))]
        return clock.rate(lambda: run(command), job.frames)
