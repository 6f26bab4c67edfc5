"""The floor: what it costs only to read a case's input and write its output."""

from pathlib import Path

import cupy
from torch import Tensor
from torch.cuda import Stream

from cases import Case, Times
from frames import noise
from timing import queued, replay

MOVE = cupy.RawKernel(Path(__file__).with_suffix(".cu").read_text(), "move_bytes")


def move(pair: tuple[Tensor, Tensor], stream: Stream) -> None:
    source, output = pair
    words_in, words_out = source.numel() // 16, output.numel() // 16
    blocks = -(-max(words_in, words_out) // 1024)
    arguments = (source.data_ptr(), words_in, output.data_ptr(), words_out)
    with cupy.cuda.Stream.from_external(stream):
        MOVE((blocks,), (256,), tuple(map(cupy.uint64, arguments)))


def measure(case: Case) -> Times:
    def pair(frames: int) -> tuple[Tensor, Tensor]:
        return noise(case.source.bytes * frames), noise(case.output.bytes * frames)

    single = queued(move, [pair(1) for _ in range(case.pool)])
    batch = replay(move, [pair(case.pool) for _ in range(2)])
    return {"floor": single, "floor-batch": batch / case.pool}
