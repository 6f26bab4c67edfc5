"""Decodes a video into a detector's letterboxed batches: letterbox_video.py VIDEO

It needs torch and FFmpeg. With a GPU, all of its NVDEC units decode.
"""

import sys

import torch

import cuframe

BATCH = 16

device = "cuda" if torch.cuda.is_available() else "cpu"
prepare = cuframe.Preprocess(640, fit="letterbox", pad=114, dtype="float16", device=device, library="torch")
video = cuframe.Video(sys.argv[1])
for time, batch in zip(video.times[::BATCH], prepare.map(video.batches(BATCH)), strict=True):
    print(f"from {time:.2f} s: {tuple(batch.shape)}, with a mean of {batch.float().mean().item():.3f}")
