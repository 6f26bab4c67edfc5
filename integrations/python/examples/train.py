"""Trains a small classifier on a folder that has a folder of JPEGs for each class: train.py FOLDER

It needs torch. The DataLoader only draws paths and boxes. With a GPU, that decodes the JPEGs.
"""

import itertools
import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn

import cuframe

EPOCHS = 8

paths = sorted(path for path in Path(sys.argv[1]).glob("*/*") if path.suffix.lower() in (".jpg", ".jpeg"))
classes = sorted({path.parent.name for path in paths})
sizes = cuframe.sizes(paths, on_error=lambda _, error: print(f"leaving out {error}"))
photos = [
    (path, size, classes.index(path.parent.name))
    for path, size in zip(paths, sizes, strict=True)
    if size.all()
]


def collate(rows: list[Any]) -> tuple[dict[str, Any], Any]:
    images, sizes, labels = zip(*rows, strict=True)
    boxes, flips = cuframe.random_resized_crops(sizes)
    return {"images": images, "boxes": boxes, "flips": flips}, torch.tensor(labels)


device = "cuda" if torch.cuda.is_available() else "cpu"
loader = torch.utils.data.DataLoader(photos, batch_size=16, shuffle=True, collate_fn=collate)
# A photo whose header is whole may still be damaged. It is then a blank picture.
prepare = cuframe.Preprocess(64, mean=0.5, std=0.25, device=device, library="torch", on_error=print)
layers = [nn.Conv2d(3, 16, 5, 4), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32, len(classes))).to(device)
optimizer = torch.optim.Adam(model.parameters(), 3e-3)

for epoch in range(EPOCHS):
    # `map` reads a few calls ahead, and `tee` keeps their labels meanwhile.
    ahead, behind = itertools.tee(loader)
    right = 0
    for batch, (_, labels) in zip(prepare.map(call for call, _ in ahead), behind, strict=True):
        scores, labels = model(batch), labels.to(device)
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores, labels).backward()
        optimizer.step()
        right += (scores.argmax(1) == labels).sum()
    print(f"epoch {epoch + 1}: {right / len(photos):.0%} right")
