"""Names what is in some photos, with ResNet-50: classify.py PHOTO...

It needs torch, transformers and pillow.
"""

import sys

import torch
from transformers import AutoModelForImageClassification, ConvNextImageProcessorPil

import cuframe

CHECKPOINT = "microsoft/resnet-50"

device = "cuda" if torch.cuda.is_available() else "cpu"
model = AutoModelForImageClassification.from_pretrained(CHECKPOINT).to(device)
processor = ConvNextImageProcessorPil.from_pretrained(CHECKPOINT)
prepare = cuframe.Preprocess.from_processor(processor, device=device, library="torch")

paths = sys.argv[1:]
with torch.inference_mode():
    classes = model(prepare(paths)).logits.argmax(1).tolist()
for path, found in zip(paths, classes, strict=True):
    print(f"{path}: {model.config.id2label[found]}")
