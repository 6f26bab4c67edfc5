"""Reads numbers and small arrays, with errors that name the argument."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from . import _native
from ._libraries import Library, gpu_of, library_of
from ._refusals import check_readable

_T = TypeVar("_T")


def whole(least: int, most: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not least <= operator.index(value) <= most:
            raise ValueError(f"{value} is outside {least} to {most}")
        return operator.index(value)

    return convert


def numbers(name: str, given: Any, count: int, convert: Callable[[Any], _T]) -> list[_T]:
    """`count` numbers, from so many or from one for all."""
    if isinstance(given, Mapping):
        raise TypeError(f"{name}: it must be a number or a sequence of them, not a {type(given).__name__}")
    try:
        found = [convert(value) for value in (given if hasattr(given, "__len__") else [given])]
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
    if len(found) not in (1, count):
        raise ValueError(f"{name}: it must be one number or {count}, not {len(found)}")
    return found * (count // len(found))


def type_name(dtype: Any) -> str:
    """NumPy's name for any library's type of elements."""
    return str(getattr(dtype, "__name__", getattr(dtype, "name", dtype))).removeprefix("torch.")


def dense(name: str, library: Library, values: Any, dtype: str) -> Any:
    try:
        return library.dense(values, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name}: {error}") from error


def on_host(name: str, values: Any, dtype: str) -> Any:
    """A dense array of NumPy. It waits for values that are on a GPU."""
    check_readable(name, values)
    numpy = library_of(None)
    if gpu_of(values) is not None or type_name(getattr(values, "dtype", dtype)) == "bfloat16":
        return dense(name, numpy, values.tolist(), dtype).reshape(tuple(values.shape))
    has_only_dlpack = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
    return dense(name, library_of(values) if has_only_dlpack else numpy, values, dtype)


def beside_batch(name: str, values: Any, dtype: str, library: Library) -> Any:
    """A dense array on the device of the batch, whose library is given. Values on the host are uploaded."""
    if library.gpu is None:
        return on_host(name, values, dtype)
    check_readable(name, values)
    if gpu_of(values) is not None:
        return dense(name, library_of(values), values, dtype)
    if _native.is_capturing(library.gpu, library.stream()):
        raise ValueError(f"{name}: it must be on the GPU, as a CUDA graph cannot capture its upload")
    return library.upload(on_host(name, values, dtype))
