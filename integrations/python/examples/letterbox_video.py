"""Decodes a video on the GPU into a detector's letterboxed batches: letterbox_video.py VIDEO

It needs a GPU, torch and PyNvVideoCodec.
"""

import sys

import PyNvVideoCodec
import torch

import cuframe

BATCH = 16

prepare = cuframe.Preprocess(640, fit="letterbox", pad=114, dtype="float16")
tensor = torch.empty(BATCH, 3, 640, 640, dtype=torch.float16, device="cuda")
decoder = PyNvVideoCodec.SimpleDecoder(sys.argv[1], use_device_memory=True)
for first in range(0, len(decoder), BATCH):
    frames = decoder.get_batch_frames(min(BATCH, len(decoder) - first))
    # The decoder works on a stream of its own, and reuses its frames. So each side waits for the other.
    torch.cuda.synchronize()
    batch = prepare(frames, out=tensor[: len(frames)])
    print(f"frames from {first}: {tuple(batch.shape)}, with a mean of {batch.float().mean().item():.3f}")
