"""Ways to time work on the GPU that leave Python's own pace out."""

import statistics
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch.cuda import Stream

Item = TypeVar("Item")


def replay(work: Callable[[Item, Stream], None], items: list[Item]) -> float:
    """Median microseconds an item, replayed from a graph."""
    rounds, replays = 9, 4
    stream, graph = Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for item in items:
            work(item, stream)
    stream.synchronize()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="relaxed"):
        for item in items:
            work(item, stream)
    times: list[float] = []
    for _ in range(rounds):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        for _ in range(replays):
            graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / replays / len(items))
    return statistics.median(times)


def queued(work: Callable[[Item, Stream], None], items: list[Item]) -> float:
    """Median microseconds a launch. They queue up behind a spinning kernel."""
    rounds, launches, spin_cycles = 5, 300, 60_000_000
    stream = Stream()
    torch.cuda.synchronize()
    times: list[float] = []
    for _ in range(rounds):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        with torch.cuda.stream(stream):
            torch.cuda._sleep(spin_cycles)
            start.record()
            for index in range(launches):
                work(items[index % len(items)], stream)
            end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / launches)
    return statistics.median(times)


def behind(works: Sequence[Callable[[Item, Stream], None]], items: list[Item]) -> float:
    """What the fastest of `works` adds to an unrelated small kernel before it."""

    def after_idling(work: Callable[[Item, Stream], None]) -> float:
        def both(item: Item, stream: Stream) -> None:
            torch.cuda._sleep(0)
            work(item, stream)

        return queued(both, items)

    return min(map(after_idling, works)) - after_idling(lambda _item, _stream: None)
