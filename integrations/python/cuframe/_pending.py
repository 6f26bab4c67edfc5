"""Calls whose files are being decoded while Python goes on."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from . import _native
from ._libraries import Library, current_gpu

# A file's own faults. Any other exception is the machine's, and is raised whatever `on_error` is.
FAULTS = (OSError, ValueError, IndexError)

# `map` starts no more calls while those in flight have batches of so many bytes, or are so many.
MOST_BYTES_IN_FLIGHT = 1 << 30
_MOST_CALLS_IN_FLIGHT = 1024

OnError = Callable[[int, Exception], object]


def report(failures: Iterable[tuple[int, Exception]], on_error: OnError | None) -> None:
    for index, error in failures:
        if on_error is None or not isinstance(error, FAULTS):
            raise error
        on_error(index, error)


@dataclass
class Started:
    """A call whose files are being decoded into its batch."""

    pending: _native.Pending
    library: Library
    # Gives the batch, once it is written.
    result: Callable[[], Any]
    # Its share of the memory that batches in flight may take.
    memory_share: float
    on_error: OnError | None

    def finish(self) -> Any:
        with current_gpu(self.library.gpu):
            failures = self.pending.finish(self.library.gpu, self.library.stream())
        report(failures, self.on_error)
        return self.result()


def in_order(
    calls: Iterable[Any], start: Callable[[Any], Started | None], run: Callable[[Any], Any]
) -> Iterator[Any]:
    """Each call's batch. `start` gives None for a call that cannot overlap others, and `run` does that."""
    flight: deque[Started] = deque()
    remaining = iter(calls)
    try:
        while True:
            try:
                call = next(remaining)
                started = start(call)
            except StopIteration:
                break
            except Exception:
                # The batches before a wrong call are not lost.
                yield from _finish_all(flight)
                raise
            if started is None:
                yield from _finish_all(flight)
                yield run(call)
                continue
            flight.append(started)
            while _is_full(flight):
                yield flight.popleft().finish()
        yield from _finish_all(flight)
    finally:
        for unfinished in flight:
            unfinished.pending.cancel()


def _finish_all(flight: deque[Started]) -> Iterator[Any]:
    while flight:
        yield flight.popleft().finish()


def _is_full(flight: deque[Started]) -> bool:
    """One call always stays in flight, so that a decoder can go on from it to the next."""
    return len(flight) > 1 and (
        len(flight) > _MOST_CALLS_IN_FLIGHT
        or sum(it.memory_share for it in flight) > 1
        or sum(it.pending.share for it in flight) > 1
    )
