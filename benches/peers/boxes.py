"""Times PyTorch on the `boxes` job of cuda-filters/benches/gpu/main.rs.

64 boxes, with sides drawn evenly from 32 to 512 and new on every frame, go from a
1080p NV12 frame on the GPU to one standardised 64x3x224x224 tensor of halves.
Prints the median microseconds a frame. Needs PyTorch and a GPU.
"""

import random
import statistics
import sys

import torch
from torch import Tensor
from torch.nn.functional import interpolate

WIDTH, HEIGHT = 1920, 1080
BOXES, SIDE = 64, 224
POOL_BYTES = 400 << 20
ROUNDS, FRAMES_IN_A_ROUND = 9, 50

# Rows and columns of a frame.
Box = tuple[slice, slice]


def draw_box(rng: random.Random) -> Box:
    width, height = rng.randint(32, 512), rng.randint(32, 512)
    x, y = rng.randint(0, WIDTH - width), rng.randint(0, HEIGHT - height)
    return slice(y, y + height), slice(x, x + width)


def to_rgb(nv12: Tensor) -> Tensor:
    """Limited-range BT.709 to 1x3xHxW halves, from 0 to 1 and not clipped."""
    luma = (nv12[:HEIGHT].half() - 16) / 219
    pairs = nv12[HEIGHT:].view(1, HEIGHT // 2, WIDTH // 2, 2).permute(0, 3, 1, 2)
    chroma = (pairs.half() - 128) / 224
    u, v = interpolate(chroma, size=(HEIGHT, WIDTH), mode="bilinear")[0]
    red = luma.add(v, alpha=1.5748)
    green = luma.add(u, alpha=-0.1873).add_(v, alpha=-0.4681)
    blue = luma.add(u, alpha=1.8556)
    return torch.stack([red, green, blue])[None]


def to_batch(nv12: Tensor, boxes: list[Box], mean: Tensor, std: Tensor) -> Tensor:
    rgb = to_rgb(nv12)
    crops = [
        interpolate(rgb[:, :, rows, columns], SIDE, mode="bilinear", antialias=True)
        for rows, columns in boxes
    ]
    return torch.cat(crops).clamp_(0, 1).sub_(mean).div_(std)


def microseconds_a_frame(pool: list[Tensor], rng: random.Random) -> float:
    """Times one round, on the frames of the pool that were used longest ago."""
    mean, std = (
        torch.tensor(values, dtype=torch.half, device="cuda").view(1, 3, 1, 1)
        for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    )
    sets = [[draw_box(rng) for _ in range(BOXES)] for _ in range(FRAMES_IN_A_ROUND)]
    start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
    start.record()
    for boxes in sets:
        pool.append(pool.pop(0))
        to_batch(pool[-1], boxes, mean, std)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000 / FRAMES_IN_A_ROUND


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU, and a build of PyTorch with CUDA")
    shape = (HEIGHT * 3 // 2, WIDTH)
    pool = [
        torch.randint(256, shape, dtype=torch.uint8, device="cuda")
        for _ in range(POOL_BYTES // (shape[0] * shape[1]))
    ]
    rng = random.Random(1)
    with torch.inference_mode():
        _warm_up, *times = (microseconds_a_frame(pool, rng) for _ in range(1 + ROUNDS))
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    print(f"boxes\t{statistics.median(times):.1f} microseconds a frame")


if __name__ == "__main__":
    main()
