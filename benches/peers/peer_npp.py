"""NPP 13's resize and transpose."""

from ctypes import CDLL, Structure, c_int, c_size_t, c_void_p

import torch
from torch import Tensor
from torch.cuda import Stream

from cases import Case, Times
from frames import FramePair, pool_of
from timing import replay

# Values of NppiInterpolationMode.
MODES = {"bilinear": 2, "bilinear-aliased": 2, "bicubic": 4, "lanczos": 16}


class Size(Structure):
    _fields_ = (("width", c_int), ("height", c_int))


class Rect(Structure):
    _fields_ = (("x", c_int), ("y", c_int), ("width", c_int), ("height", c_int))


class StreamContext(Structure):
    _fields_ = (
        ("stream", c_void_p),
        ("device", c_int),
        ("multiprocessors", c_int),
        ("threads_per_multiprocessor", c_int),
        ("threads_per_block", c_int),
        ("shared_bytes_per_block", c_size_t),
        ("major", c_int),
        ("minor", c_int),
        ("stream_flags", c_int),
        ("reserved", c_int),
    )


def rows(plane: Tensor) -> tuple[c_void_p, int]:
    return c_void_p(plane.data_ptr()), plane.stride(0) * plane.element_size()


def image(plane: Tensor) -> tuple[c_void_p, int, Size, Rect]:
    height, width, _ = plane.shape
    return *rows(plane), Size(width, height), Rect(0, 0, width, height)


def measure(case: Case) -> Times:
    if not case.same_format or case.kernel not in (*MODES, "clock"):
        return {}
    geometry, exchange = CDLL("libnppig.so.13"), CDLL("libnppidei.so.13")
    gpu = torch.cuda.get_device_properties(0)

    def resize(source: Tensor, output: Tensor, context: StreamContext) -> int:
        call = getattr(geometry, f"nppiResize_8u_C{source.shape[2]}R_Ctx")
        return int(call(*image(source), *image(output), MODES[case.kernel], context))

    # The flip that a quarter turn also needs is left out.
    def transpose(source: Tensor, output: Tensor, context: StreamContext) -> int:
        height, width, channels = source.shape
        word = {1: "8u", 2: "16u", 4: "32s"}[channels * source.element_size()]
        call = getattr(exchange, f"nppiTranspose_{word}_C1R_Ctx")
        return int(call(*rows(source), *rows(output), Size(width, height), context))

    def work(frames: FramePair, stream: Stream) -> None:
        context = StreamContext(
            stream=stream.cuda_stream,
            multiprocessors=gpu.multi_processor_count,
            threads_per_multiprocessor=gpu.max_threads_per_multi_processor,
            threads_per_block=1024,
            shared_bytes_per_block=gpu.shared_memory_per_block,
            major=gpu.major,
            minor=gpu.minor,
            stream_flags=1,
        )
        step = transpose if case.kernel == "clock" else resize
        for source, output in zip(*frames, strict=True):
            if status := step(source, output, context):
                raise RuntimeError(f"NPP returned status {status}")

    # NPP has no calls for two channels. Splitting and joining them is left out.
    pool = pool_of(case, "yuv420p" if case.source.format == "nv12" else None)
    # These two modes do not widen their kernels to shrink, so they do less work.
    shrinks = case.output.height < case.source.height
    aliases = shrinks and case.kernel in ("bilinear", "bicubic")
    return {"npp-aliased" if aliases else "npp": replay(work, pool)}
