"""The floor: what it costs only to read a case's input and write its output."""

import ctypes
from pathlib import Path

import cupy
from cuda.bindings import driver
from torch import Tensor
from torch.cuda import Stream, get_device_capability

from cases import Case, Times
from frames import noise
from timing import behind, queued, replay

SOURCE = Path(__file__).with_suffix(".cu").read_text()
WORD_BYTES, BLOCK_WORDS, BLOCK_THREADS = 16, 1024, 256
ATTRIBUTES = driver.CUlaunchAttributeID


class Mover:
    """One way to launch the kernel. CuPy compiles it, but cannot overlap launches."""

    def __init__(self, *, overlaps: bool, prefetches: bool = False) -> None:
        options = (f"-DOVERLAPS={overlaps:d}", f"-DPREFETCHES={prefetches:d}")
        self.kernel = cupy.RawKernel(SOURCE, "move_bytes", options=options)
        self.config = driver.CUlaunchConfig()
        self.config.blockDimX = BLOCK_THREADS
        for side in "blockDimY", "blockDimZ", "gridDimY", "gridDimZ":
            setattr(self.config, side, 1)
        if overlaps:
            attribute = driver.CUlaunchAttribute()
            attribute.id = (
                ATTRIBUTES.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            )
            attribute.value.programmaticStreamSerializationAllowed = 1
            self.config.attrs, self.config.numAttrs = [attribute], 1

    def __call__(self, pair: tuple[Tensor, Tensor], stream: Stream) -> None:
        source, output = pair
        words_in, words_out = source.numel() // WORD_BYTES, output.numel() // WORD_BYTES
        self.config.gridDimX = -(-max(words_in, words_out) // BLOCK_WORDS)
        self.config.hStream = driver.CUstream(stream.cuda_stream)
        values = (source.data_ptr(), words_in, output.data_ptr(), words_out)
        arguments = (values, (ctypes.c_uint64,) * len(values))
        function = driver.CUfunction(self.kernel.kernel.ptr)
        (status,) = driver.cuLaunchKernelEx(self.config, function, arguments, 0)
        if status != driver.CUresult.CUDA_SUCCESS:
            raise RuntimeError(f"the floor's launch failed: {status}")


PLAIN = Mover(overlaps=False)
OVERLAPPING = [Mover(overlaps=True), Mover(overlaps=True, prefetches=True)]


def measure(case: Case) -> Times:
    def pair(frames: int) -> tuple[Tensor, Tensor]:
        return noise(case.source.bytes * frames), noise(case.output.bytes * frames)

    pairs = [pair(1) for _ in range(case.pool)]
    movers = [PLAIN, *OVERLAPPING] if get_device_capability() >= (9, 0) else [PLAIN]
    single = min(queued(mover, pairs) for mover in movers)
    batch = replay(PLAIN, [pair(case.pool) for _ in range(2)])
    return {
        "floor": single,
        "floor-batch": batch / case.pool,
        "floor-behind": behind(movers, pairs),
    }
