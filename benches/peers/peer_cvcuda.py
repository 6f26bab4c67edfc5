"""CV-CUDA's `hq_resize`."""

import torch
from torch.profiler import ProfilerActivity, profile

from cases import Case, Times
from frames import pool_of


def measure(case: Case) -> Times:
    import cvcuda  # Here, so that the other peers run without it.

    kinds = {
        "bilinear": cvcuda.Interp.LINEAR,
        "bicubic": cvcuda.Interp.CUBIC,
        "lanczos": cvcuda.Interp.LANCZOS,
    }
    if not case.same_format or case.kernel not in kinds:
        return {}
    owners = pool_of(case)
    pool = [
        [[cvcuda.as_tensor(plane, "HWC") for plane in frame] for frame in pair]
        for pair in owners
    ]
    stream = cvcuda.Stream()
    handle = torch.cuda.ExternalStream(stream.handle)

    def work() -> None:
        for pair in pool:
            for source, output in zip(*pair, strict=True):
                cvcuda.hq_resize_into(
                    output,
                    source,
                    antialias=True,
                    interpolation=kinds[case.kernel],
                    stream=stream,
                )
        handle.synchronize()

    # Its binding cannot be captured in a graph, so only its kernels' time is counted.
    work()
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        work()
    total = sum(event.self_device_time_total for event in trace.key_averages())
    return {"cvcuda": total / len(pool)}
