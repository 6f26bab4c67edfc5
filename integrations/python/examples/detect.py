"""Finds the objects in some photos, with DETR: detect.py PHOTO...

It needs torch, torchvision and transformers.
"""

import sys

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import cuframe

CHECKPOINT = "facebook/detr-resnet-50"

device = "cuda" if torch.cuda.is_available() else "cpu"
model = AutoModelForObjectDetection.from_pretrained(CHECKPOINT).to(device)
processor = cuframe.Processor(AutoImageProcessor.from_pretrained(CHECKPOINT), device=device)

paths = sys.argv[1:]
with torch.inference_mode():
    outputs = model(**processor(paths, return_tensors="pt"))
# The boxes are in the upright photos, which `cuframe.decode` gives and `Image.open` may not.
sizes = cuframe.sizes(paths).tolist()
results = processor.post_process_object_detection(outputs, threshold=0.9, target_sizes=sizes)
for path, found in zip(paths, results, strict=True):
    for label, score, box in zip(found["labels"], found["scores"], found["boxes"], strict=True):
        edges = ", ".join(str(round(edge)) for edge in box.tolist())
        print(f"{path}: {model.config.id2label[int(label)]} ({score:.2f}) at {edges}")
