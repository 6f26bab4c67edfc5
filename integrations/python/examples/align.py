"""Cuts straight crops out of a photo, each from its four corners: align.py PHOTO X,Y X,Y X,Y X,Y...

A crop's corners are its top left, top right, bottom right and bottom left, as a detector of text or of
documents gives them. Crop N of photo.jpg is saved here as photo-N.png. It needs pillow.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import cuframe

if len(sys.argv) < 6 or len(sys.argv) % 4 != 2:
    sys.exit(__doc__)
photo = Path(sys.argv[1])
quads = np.array([corner.split(",") for corner in sys.argv[2:]], float).reshape(-1, 4, 2)

# A model would take floats, with its `mean` and `std`, and perhaps `device="cuda"`.
prepare = cuframe.Preprocess(224, dtype="uint8", layout="NHWC")
for number, crop in enumerate(prepare.warp(photo, quads=quads)):
    Image.fromarray(crop).save(f"{photo.stem}-{number}.png")
