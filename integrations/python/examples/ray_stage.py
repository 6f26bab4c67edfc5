"""Decodes and prepares a folder of photos as a stage of Ray Data, which spreads it over a cluster:
ray_stage.py FOLDER

It needs ray[data].
"""

import sys
from typing import Any

import numpy as np
import ray.data

import cuframe

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Stage:
    def __init__(self) -> None:
        self.errors: dict[int, Exception] = {}
        self.prepare = cuframe.Preprocess(
            224, fit="center_crop", resize=256, mean=MEAN, std=STD, on_error=self.errors.__setitem__
        )

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        self.errors.clear()
        pixels = self.prepare(batch["bytes"])
        failures = np.array([str(self.errors.get(index, "")) for index in range(len(pixels))])
        return {"path": batch["path"], "pixel_values": pixels, "failure": failures}


files = ray.data.read_binary_files(sys.argv[1], include_paths=True).materialize()
workers = ray.data.ActorPoolStrategy(size=2)
count = 0
for row in files.map_batches(Stage, batch_size=16, compute=workers, num_cpus=0.5).iter_rows():
    if row["failure"]:
        print(f"leaving out {row['path']}: {row['failure']}")
    else:
        count, shape = count + 1, row["pixel_values"].shape
print(f"{count} photos of {shape}" if count else "no photos")
