"""Makes a MemoryError of the RuntimeError with which PyTorch and JAX run out of memory."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")

# Neither PyTorch on the host nor JAX has a type for it, so only the message tells.
_MESSAGES = ("can't allocate memory", "not enough memory", "RESOURCE_EXHAUSTED")


def raises_memory_error(allocate: Callable[_P, _T]) -> Callable[_P, _T]:
    @functools.wraps(allocate)
    def translated(*arguments: _P.args, **named: _P.kwargs) -> _T:
        try:
            return allocate(*arguments, **named)
        except RuntimeError as error:
            if "torch" in sys.modules and isinstance(error, sys.modules["torch"].cuda.OutOfMemoryError):
                raise _out_of_gpu_memory()(str(error)) from error
            if any(message in str(error) for message in _MESSAGES):
                raise MemoryError(str(error)) from error
            raise

    return translated


@functools.cache
def _out_of_gpu_memory() -> type[MemoryError]:
    """It is PyTorch's own error too, as programs catch that one to try a smaller batch."""
    import torch

    return type("OutOfMemoryError", (MemoryError, torch.cuda.OutOfMemoryError), {})


def __getattr__(name: str) -> type[MemoryError]:
    """Lets pickle find that class, so that a worker process can send the error to its parent."""
    if name != "OutOfMemoryError":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _out_of_gpu_memory()
