"""The same preprocessing as a stage of Ray Data, which spreads it over a cluster: ray_stage.py FOLDER

It needs ray[data] and pillow.
"""

import sys
from typing import Any

import ray.data

import cuframe

prepare = cuframe.Preprocess(
    224, fit="center_crop", resize=256, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)
)


def stage(batch: dict[str, Any]) -> dict[str, Any]:
    # Ray pickles `prepare` for its workers. Photos of several sizes come as an array of arrays.
    return {"pixel_values": prepare(list(batch["image"]))}


photos = ray.data.read_images(sys.argv[1], mode="RGB")
for batch in photos.map_batches(stage, batch_size=64).iter_batches(batch_size=64):
    print(batch["pixel_values"].shape)
