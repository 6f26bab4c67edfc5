"""Samples a folder of videos as a stage of Ray Data, which spreads it over a cluster: ray_videos.py FOLDER

It needs ray[data] and FFmpeg.
"""

import sys
from typing import Any

import numpy as np
import ray.data

import cuframe


def stage(batch: dict[str, Any]) -> dict[str, Any]:
    is_good = np.ones(len(batch["path"]), bool)

    def leave_out(index: int, error: Exception) -> None:
        print(f"leaving out {batch['path'][index]}: {error}", file=sys.stderr)
        is_good[index] = False

    prepare = cuframe.Preprocess(224, fit="center_crop", dtype="uint8", on_error=leave_out)
    clips = prepare([cuframe.Video(file).sample(8) for file in batch["bytes"]])
    return {"path": batch["path"][is_good], "pixel_values": clips[is_good]}


files = ray.data.read_binary_files(sys.argv[1], include_paths=True)
for batch in files.map_batches(stage, batch_size=16).iter_batches(batch_size=16):
    print(batch["pixel_values"].shape)
