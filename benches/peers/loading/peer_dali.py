"""DALI, at the best of several settings. It decodes only the crops that it draws."""

import os

import numpy as np

from crops import MEAN, STD
from loading.photos import PhotoJob
from wall_clock import Clock

# Host threads, and the share of the files that goes to the GPU's JPEG engines.
SETTINGS = [(4, 1.0), (12, 1.0), (12, 0.9), (12, 0.75), (15, 0.65)]
PREFETCHED_BATCHES = 3


def rate_with(job: PhotoJob, clock: Clock, threads: int, engine_share: float) -> float:
    from nvidia.dali import Pipeline, fn, types

    files, boxes = job.read()
    arrays = [np.frombuffer(file, np.uint8) for file in files]
    decode = fn.decoders.image_random_crop if job.name == "train" else fn.decoders.image
    pipeline = Pipeline(
        batch_size=len(files),
        num_threads=threads,
        device_id=0 if clock.on_gpu else None,
        prefetch_queue_depth=PREFETCHED_BATCHES,
    )
    with pipeline:
        decoded = decode(
            fn.external_source(lambda: arrays, no_copy=True),
            device="mixed" if clock.on_gpu else "cpu",
            hw_decoder_load=engine_share,
            preallocate_width_hint=max(box.right for box in boxes),
            preallocate_height_hint=max(box.bottom for box in boxes),
        )
        resized = fn.resize(
            decoded, size=[job.side, job.side], interp_type=types.INTERP_TRIANGULAR
        )
        batch = fn.crop_mirror_normalize(
            resized,
            mean=[255 * value for value in MEAN],
            std=[255 * value for value in STD],
            dtype=types.FLOAT16,
        )
        pipeline.set_outputs(batch)
    # Each buffer of its queue grows to its full size before the clock starts.
    for _ in range(PREFETCHED_BATCHES + 1):
        pipeline.run()
    rate = clock.rate(pipeline.run, len(files))
    setting = f"{threads} threads and {engine_share} on the engines"
    print(f"# dali does {job.name} at {rate:.0f} with {setting}", flush=True)
    return rate


def photos(job: PhotoJob, clock: Clock) -> float:
    settings = SETTINGS if clock.on_gpu else [(os.cpu_count() or 1, 0.0)]
    return max(rate_with(job, clock, *setting) for setting in settings)
