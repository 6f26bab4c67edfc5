"""Keeps `torch.compile` out of the code that it cannot trace, without importing it."""

import sys
from collections.abc import Callable
from typing import Any

_untraced_call: Callable[..., Any] | None = None


def is_compiling() -> bool:
    """Whether `torch.compile` is tracing the caller."""
    return "torch" in sys.modules and bool(sys.modules["torch"].compiler.is_compiling())


def untraced(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function` with `torch.compile` turned off.

    When `torch.compile` cannot trace a function, it runs that function as plain Python, but it still
    tries to compile each function that is called from there, such as `Preprocess._run`.
    """
    global _untraced_call
    if "torch._dynamo" not in sys.modules:
        return function(*arguments)
    if _untraced_call is None:
        _untraced_call = sys.modules["torch"].compiler.disable(lambda inner, given: inner(*given))
    return _untraced_call(function, arguments)
