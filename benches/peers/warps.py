"""Times 512 affine warps of 112x112 from 16 frames of 1080p, beside `grid_sample`.

PyTorch gets the easier job. Its grid is made beforehand, its frames are already floats,
and the faster of contiguous and channels-last frames counts. cuframe starts from bytes
and matrices. Prints the median microseconds a call: in a loop, which takes the host's
time too, and replayed from a graph. Needs cuframe, PyTorch and a GPU.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import cuframe
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from timing import replay

WIDTH, HEIGHT = 1920, 1080
FRAMES, WARPS, SIDE = 16, 512, 112
# Sets of frames take turns, so that the L2 cache does not hold them.
SETS = 4
ROUNDS, CALLS_IN_A_ROUND = 9, 40

Call = Callable[[], object]


def draw_maps() -> Tensor:
    """Output to source: squares of 64 to 448 pixels, turned by up to 30 degrees."""
    scale, angle, x, y = torch.rand(4, WARPS, dtype=torch.float64)
    scale = (64 + 384 * scale) / SIDE
    angle = (angle - 0.5) * math.pi / 3
    cos = scale * angle.cos()
    sin = scale * angle.sin()
    middle = (SIDE - 1) / 2
    left = 320 + x * (WIDTH - 640) - (cos - sin) * middle
    top = 320 + y * (HEIGHT - 640) - (sin + cos) * middle
    zeros = torch.zeros_like(x)
    entries = [cos, -sin, left, sin, cos, top, zeros, zeros, zeros + 1]
    return torch.stack(entries, 1).view(WARPS, 3, 3)


def grid_of(maps: Tensor) -> Tensor:
    """Each frame's warps below each other, so that one `grid_sample` does them all."""
    steps = torch.arange(SIDE, dtype=torch.float64)
    y, x = torch.meshgrid(steps, steps, indexing="ij")
    pixels = torch.stack([x, y, torch.ones_like(x)], -1)
    places = torch.einsum("nij,yxj->nyxi", maps[:, :2], pixels)
    grid = (places + 0.5) / torch.tensor([WIDTH, HEIGHT]) * 2 - 1
    return grid.reshape(FRAMES, -1, SIDE, 2).float().cuda()


def in_a_loop(calls: list[Call]) -> float:
    times: list[float] = []
    for _ in range(1 + ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for number in range(CALLS_IN_A_ROUND):
            calls[number % SETS]()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6 / CALLS_IN_A_ROUND)
    return statistics.median(times[1:])


def measure(calls: list[Call]) -> tuple[float, float]:
    def work(call: Call, _stream: object) -> None:
        call()

    return in_a_loop(calls), replay(work, calls)


def time_pytorch(
    sets: list[Tensor], grid: Tensor, dtype: torch.dtype
) -> tuple[float, float]:
    sample = partial(grid_sample, grid=grid.to(dtype), align_corners=False)
    planar = [frames.permute(0, 3, 1, 2).to(dtype) / 255 for frames in sets]
    return min(
        measure([partial(sample, it.contiguous(memory_format=order)) for it in planar])
        for order in (torch.contiguous_format, torch.channels_last)
    )


def check_same_pixels(
    frames: Tensor, grid: Tensor, matrices: Tensor, index: Tensor
) -> None:
    theirs = grid_sample(frames.permute(0, 3, 1, 2) / 255, grid, align_corners=False)
    theirs = theirs.view(FRAMES, 3, -1, SIDE, SIDE).transpose(1, 2).flatten(0, 1)
    ours = cuframe.Preprocess(SIDE, antialias=False).warp(frames, matrices, index)
    torch.testing.assert_close(ours, theirs, atol=0.004, rtol=0)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU, and a build of PyTorch with CUDA")
    torch.manual_seed(1)
    noise = partial(torch.randint, 256, dtype=torch.uint8, device="cuda")
    rgb = [noise((FRAMES, HEIGHT, WIDTH, 3)) for _ in range(SETS)]
    planes = noise((SETS, FRAMES, HEIGHT * 3 // 2, WIDTH))
    nv12 = [[cuframe.Frame(frame, "nv12") for frame in frames] for frames in planes]
    maps = draw_maps()
    grid = grid_of(maps)
    matrices = maps.inverse()[:, :2].float().contiguous().cuda()
    index = torch.arange(WARPS, dtype=torch.int32, device="cuda") // (WARPS // FRAMES)
    check_same_pixels(rgb[0], grid, matrices, index)

    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    print("output\tway\tloop\tgraph")
    for dtype in torch.float16, torch.float32:
        times = {"grid_sample": time_pytorch(rgb, grid, dtype)}
        for antialias in False, True:
            warp = cuframe.Preprocess(SIDE, antialias=antialias, dtype=dtype).warp
            for source, sets in ("rgb24", rgb), ("nv12", nv12):
                way = f"cuframe {source}" + (" antialiased" if antialias else "")
                times[way] = measure(
                    [partial(warp, it, matrices, index) for it in sets]
                )
        for way, (loop, graph) in times.items():
            print(f"{dtype}\t{way}\t{loop:.1f}\t{graph:.1f}")


if __name__ == "__main__":
    main()
