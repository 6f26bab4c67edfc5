"""Trains and validates a small classifier on a folder with a folder of JPEGs for each class: train.py FOLDER

It needs torch. With a GPU, that decodes the JPEGs. Every fifth photo is kept for validation.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import cuframe

EPOCHS = 8
BATCH = 16

paths = sorted(path for path in Path(sys.argv[1]).glob("*/*") if path.suffix.lower() in (".jpg", ".jpeg"))
classes = sorted({path.parent.name for path in paths})
labels = np.array([classes.index(path.parent.name) for path in paths])
# A file with a bad header gets a size of zero here, and fails again when it is decoded.
sizes = cuframe.sizes(paths, on_error=lambda index, error: None)

device = "cuda" if torch.cuda.is_available() else "cpu"
failed: dict[int, Exception] = {}
settings: dict[str, Any] = {"mean": 0.5, "std": 0.25, "device": device, "library": "torch"}
for_training = cuframe.Preprocess(64, on_error=failed.__setitem__, **settings)
for_validation = cuframe.Preprocess(64, fit="center_crop", resize=72, on_error=failed.__setitem__, **settings)


def call(rows: Any, is_training: bool) -> dict[str, Any]:
    boxes, flips = cuframe.random_resized_crops(sizes[rows]) if is_training else (None, None)
    return {"images": [paths[row] for row in rows], "boxes": boxes, "flips": flips}


def batches(photos: Any, is_training: bool) -> Iterator[tuple[Any, Any]]:
    """The pictures and labels of these photos, less those that cannot be read."""
    groups = [photos[start : start + BATCH] for start in range(0, len(photos), BATCH)]
    prepare = for_training if is_training else for_validation
    for rows, batch in zip(groups, prepare.map(call(rows, is_training) for rows in groups), strict=True):
        # `map` reports a batch's failures just before it yields that batch.
        kept = [index for index in range(len(rows)) if index not in failed]
        for error in failed.values():
            print(f"leaving out {error}")
        failed.clear()
        if len(kept) < len(rows):
            batch = batch[kept]
        if kept:
            yield batch, torch.tensor(labels[rows[kept]], device=device)


layers = [nn.Conv2d(3, 16, 5, 4), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32, len(classes))).to(device)
optimizer = torch.optim.Adam(model.parameters(), 3e-3)
validation = np.arange(0, len(paths), 5)
training = np.delete(np.arange(len(paths)), validation)

for epoch in range(EPOCHS):
    trained = 0
    for batch, wanted in batches(np.random.default_rng().permutation(training), is_training=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), wanted).backward()
        optimizer.step()
        trained += len(batch)
    with torch.no_grad():
        right = torch.cat([model(x).argmax(1) == y for x, y in batches(validation, is_training=False)])
    accuracy = right.float().mean()
    print(f"epoch {epoch + 1}: trained on {trained}, validated on {len(right)}, {accuracy:.0%} right")
