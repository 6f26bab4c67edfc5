"""Times work as its caller sees it, with the host's share, on a GPU or on the CPU."""

import os
import statistics
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass

import torch

Work = Callable[[], object]


@dataclass(frozen=True)
class Clock:
    device: str
    # A round repeats the work until so many seconds have passed.
    seconds: float = 0
    rounds: int = 1

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def describe(self) -> str:
        cores = f"{os.cpu_count()} cores"
        return f"{torch.cuda.get_device_name()}, {cores}" if self.on_gpu else cores

    def wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def rate(self, work: Work, items: int) -> float:
        """Median items a second, after a warm-up. One call of `work` makes `items`."""
        work()
        self.wait()
        rates = [items / self.seconds_a_call(work) for _ in range(self.rounds)]
        return statistics.median(rates)

    def seconds_a_call(self, work: Work) -> float:
        """One round. It waits for the GPU only at its end, so work may run ahead."""
        start = time.perf_counter()
        calls = 0
        while not calls or time.perf_counter() - start < self.seconds:
            work()
            calls += 1
        self.wait()
        return (time.perf_counter() - start) / calls


def add_clock_arguments(parser: ArgumentParser, seconds: float, rounds: int) -> None:
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--seconds", type=float, default=seconds, help="the least time of a round"
    )
    parser.add_argument(
        "--rounds", type=int, default=rounds, help="a figure is their median"
    )


def clock_of(options: Namespace) -> Clock:
    return Clock(options.device, options.seconds, options.rounds)
