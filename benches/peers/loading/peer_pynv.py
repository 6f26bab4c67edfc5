"""PyNvVideoCodec. It only decodes, and each thread keeps its decoder between files."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from loading.videos import VideoJob, in_batches, thread_counts
from wall_clock import Clock

# A file, and the frames that are wanted from it.
Task = tuple[str, list[int]]


def rate_of(tasks: list[Task], threads: int, clock: Clock) -> float:
    from PyNvVideoCodec import SimpleDecoder

    local = threading.local()

    def decode(task: Task) -> None:
        file, indices = task
        if hasattr(local, "decoder"):
            local.decoder.reconfigure_decoder(file)
        else:
            local.decoder = SimpleDecoder(
                file, use_device_memory=True, decoder_cache_size=8
            )
        for batch in in_batches(indices):
            assert len(local.decoder.get_batch_frames_by_index(batch)) == len(batch)

    frames = sum(len(indices) for _, indices in tasks)
    with ThreadPoolExecutor(threads) as pool:
        return clock.rate(lambda: list(pool.map(decode, tasks)), frames)


def videos(nvdec_units: int, job: VideoJob, clock: Clock) -> float | None:
    if not clock.on_gpu:
        return None
    tasks = [(file, job.indices()) for file in job.files()]
    counts = thread_counts(nvdec_units, len(tasks))
    return max(rate_of(tasks, threads, clock) for threads in counts)


def split_video(nvdec_units: int, job: VideoJob, clock: Clock) -> float | None:
    """One file is divided among the NVDEC units by hand."""
    if not clock.on_gpu or job.file_count > 1:
        return None
    (file,) = job.files()

    def rate_with(threads: int) -> float:
        shares = np.array_split(job.indices(), threads)
        return rate_of([(file, share.tolist()) for share in shares], threads, clock)

    return max(map(rate_with, thread_counts(nvdec_units, job.frames)))
