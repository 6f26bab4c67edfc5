"""Names what is in some photos, with ResNet-50: classify.py PHOTO...

It needs torch, transformers and pillow.
"""

import sys

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageClassification, ConvNextImageProcessorPil

import cuframe

CHECKPOINT = "microsoft/resnet-50"

device = "cuda" if torch.cuda.is_available() else "cpu"
model = AutoModelForImageClassification.from_pretrained(CHECKPOINT).to(device)
prepare = cuframe.Preprocess.from_processor(ConvNextImageProcessorPil.from_pretrained(CHECKPOINT))

paths = sys.argv[1:]
photos = [torch.from_numpy(np.array(Image.open(path).convert("RGB"))).to(device) for path in paths]
with torch.inference_mode():
    classes = model(prepare(photos)).logits.argmax(1).tolist()
for path, found in zip(paths, classes, strict=True):
    print(f"{path}: {model.config.id2label[found]}")
