"""torchcodec, with approximate seeks. Its frames are resized but not standardised."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torch.nn.functional import interpolate

from loading.videos import SIDE, VideoJob, in_batches, thread_counts
from wall_clock import Clock

LIBRARIES = "avutil swresample swscale avcodec avformat avfilter avdevice"


def load_our_ffmpeg() -> None:
    """torchcodec then uses the FFmpeg that cuframe was told to use."""
    if folder := os.environ.get("CUFRAME_FFMPEG"):
        for name in LIBRARIES.split():
            for library in Path(folder).glob(f"lib{name}.so.*"):
                ctypes.CDLL(str(library))


def rate_of(job: VideoJob, clock: Clock, decoder_device: str, threads: int) -> float:
    load_our_ffmpeg()
    from torchcodec.decoders import VideoDecoder

    files = job.files()
    batches = in_batches(job.indices())

    def decode(file: str) -> None:
        decoder = VideoDecoder(
            file,
            device=decoder_device,
            seek_mode="approximate",
            # With 0, a lone file gets a thread of FFmpeg's for each core.
            num_ffmpeg_threads=0 if len(files) == 1 else 1,
        )
        for batch in batches:
            frames = decoder.get_frames_at(batch).data
            if frames.is_cuda:
                # PyTorch has no 8-bit resize on the GPU.
                frames = frames.half()
            resized = interpolate(frames, (SIDE, SIDE), mode="bilinear", antialias=True)
            resized.to(clock.device)

    with ThreadPoolExecutor(threads) as pool:
        return clock.rate(lambda: list(pool.map(decode, files)), job.frames)


def on_nvdec(nvdec_units: int, job: VideoJob, clock: Clock) -> float | None:
    if not clock.on_gpu:
        return None
    counts = thread_counts(nvdec_units, job.file_count)
    return max(rate_of(job, clock, "cuda", threads) for threads in counts)


def on_cpu(job: VideoJob, clock: Clock) -> float:
    return rate_of(job, clock, "cpu", os.cpu_count() or 1)
