"""What differs between array libraries. None is imported unless it is asked for by name."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._memory import raises_memory_error
from ._nvrtc import load_nvrtc_wheels

# DLPack's numbers for a GPU's memory: plain, and managed.
_GPU_TYPES = (2, 13)

_NO_CHANGE = contextlib.nullcontext()


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that holds an array. None is the host, and anything that is no array."""
    # PyTorch's `__dlpack_device__` asks CUDA whether a host tensor is pinned. That fails in the fork
    # of a process that has used CUDA, such as a DataLoader's worker.
    if array is None or getattr(array, "is_cpu", False):
        return None
    # That method also takes several microseconds. A build for AMD's GPUs sets `is_cuda` too.
    torch = sys.modules.get("torch")
    if torch is not None and type(array) is torch.Tensor and array.is_cuda and torch.version.hip is None:
        return int(array.get_device())
    kind, number = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (1, 0)
    return int(number) if kind in _GPU_TYPES else None


def current_gpu(gpu: int | None) -> contextlib.AbstractContextManager[Any]:
    """Makes a GPU PyTorch's current one for a call, as its `__dlpack__` refuses tensors on any other."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if gpu is None or cuda is None or not cuda.is_initialized() or cuda.current_device() == gpu:
        return _NO_CHANGE
    selected: contextlib.AbstractContextManager[Any] = cuda.device(gpu)
    return selected


class Library:
    """Any library that has DLPack. Its work goes on the default stream, and its results are Buffers."""

    def __init__(self, gpu: int | None) -> None:
        self.gpu = gpu

    def stream(self) -> tuple[int, Any]:
        """The handle of the stream that the library would now queue work on, and what keeps it alive."""
        return 0, None

    def will_write(self, out: Any) -> None:
        """Does what the library asks of one who changes an array."""

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return _native.empty(shape, dtype, self.gpu)

    def finished(self, array: Any) -> Any:
        """The result, from an array of `empty` that has been written."""
        return array

    def is_dense(self, values: Any, dtype: str) -> bool:
        """Whether `dense` would give `values` back, and it needs no gradient. It is false when in doubt."""
        return False

    def dense(self, values: Any, dtype: str) -> Any:
        """An array of this type with no gaps, here, from an array or a list. It may be the same one."""
        if self.gpu is not None:
            return values
        return np.ascontiguousarray(
            np.from_dlpack(values) if hasattr(values, "__dlpack__") else values, dtype
        )

    def upload(self, array: Any) -> Any:
        """A copy on this GPU of an array of NumPy."""
        assert self.gpu is not None
        return _native.upload(array.tobytes(), array.shape, array.dtype.name, self.gpu)

    def module(self, name: str) -> Any:
        """The module whose functions, named as NumPy's are, take the arrays of `dense`."""
        if self.gpu is not None:
            raise TypeError(f"{name}: on a GPU, it must be an array of PyTorch, CuPy or JAX")
        return np

    def dense_copy(self, array: Any) -> Any:
        return array if self.gpu is not None else np.array(np.from_dlpack(array), order="C")


class _NumPy(Library):
    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        if dtype == "bfloat16":
            raise TypeError("dtype: NumPy has no bfloat16")
        return np.empty(shape, dtype)

    def dense(self, values: Any, dtype: str) -> Any:
        # An older NumPy does not lend a read-only array.
        return np.require(values, dtype, ["C", "W"])

    def dense_copy(self, array: Any) -> Any:
        return np.array(array, array.dtype.newbyteorder("="), order="C")


class _PyTorch(Library):
    def __init__(self, gpu: int | None) -> None:
        super().__init__(gpu)
        self.torch = sys.modules["torch"]
        self.device = self.torch.device("cpu") if gpu is None else self.torch.device("cuda", gpu)

    def stream(self) -> tuple[int, Any]:
        if self.gpu is None:
            return super().stream()
        # A Stream object takes microseconds to make, and keeps nothing alive: PyTorch never destroys
        # its own streams, and does not own the others. Its compiled kernels use this function too.
        raw_stream = getattr(self.torch._C, "_cuda_getCurrentRawStream", None)
        if raw_stream is not None and self.torch.cuda.is_initialized():
            return raw_stream(self.gpu), None
        return self.torch.cuda.current_stream(self.gpu).cuda_stream, None

    def will_write(self, out: Any) -> None:
        # A backward pass that needs its old values then fails, and does not use the new ones.
        self.torch.autograd.graph.increment_version(out)

    @raises_memory_error
    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        # PyTorch parses separate lengths sooner than a sequence of them.
        return self.torch.empty(*shape, dtype=getattr(self.torch, dtype), device=self.device)

    def is_dense(self, values: Any, dtype: str) -> bool:
        return (
            type(values) is self.torch.Tensor
            and values.dtype is getattr(self.torch, dtype)
            and values.device == self.device
            and values.is_contiguous()
            and not values.requires_grad
        )

    @raises_memory_error
    def dense(self, values: Any, dtype: str) -> Any:
        # Each operator below takes microseconds, even when it has nothing to do.
        if self.is_dense(values, dtype):
            return values
        tensor = self.torch.as_tensor(values, dtype=getattr(self.torch, dtype))
        if not self.torch.is_grad_enabled():
            tensor = tensor.detach()
        return tensor.to(self.device, non_blocking=self.gpu is not None).contiguous()

    def upload(self, array: Any) -> Any:
        # The upload of pinned memory would read it only later.
        return self.dense(array.copy(), array.dtype.name)

    def module(self, name: str) -> Any:
        return self.torch

    @raises_memory_error
    def dense_copy(self, array: Any) -> Any:
        return array.detach().contiguous()


class _CuPy(Library):
    def __init__(self, gpu: int | None) -> None:
        super().__init__(gpu)
        self.cupy = sys.modules["cupy"]

    def stream(self) -> tuple[int, Any]:
        stream = self.cupy.cuda.get_current_stream(self.gpu)
        return stream.ptr, stream

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        with self.cupy.cuda.Device(self.gpu):
            return self.cupy.empty(shape, dtype)

    def dense(self, values: Any, dtype: str) -> Any:
        with self.cupy.cuda.Device(self.gpu):
            return self.cupy.asarray(values, dtype, order="C")

    def upload(self, array: Any) -> Any:
        return self.dense(array, array.dtype.name)

    def module(self, name: str) -> Any:
        return self.cupy

    def dense_copy(self, array: Any) -> Any:
        return self.dense(array, array.dtype)


class _Jax(Library):
    """Its arrays cannot be written, so it is given a Buffer that already is."""

    def will_write(self, out: Any) -> None:
        raise TypeError("out: an array of JAX cannot be written")

    @raises_memory_error
    def finished(self, array: Any) -> Any:
        lent = sys.modules["jax"].numpy.from_dlpack(array)
        # On a GPU, JAX may give memory back while its own stream still has to read it.
        return lent if self.gpu is None else lent.copy().block_until_ready()

    @raises_memory_error
    def dense(self, values: Any, dtype: str) -> Any:
        return sys.modules["jax"].numpy.asarray(values, dtype, device=self.device())

    def module(self, name: str) -> Any:
        return sys.modules["jax"].numpy

    def device(self) -> Any:
        jax = sys.modules["jax"]
        if self.gpu is None:
            return jax.local_devices(backend="cpu")[0]
        # A process may have only some of the GPUs, so a GPU's number is not its place in this list.
        devices = jax.local_devices(backend="cuda")
        return next(device for device in devices if device.local_hardware_id == self.gpu)


_LIBRARIES = {"numpy": _NumPy, "torch": _PyTorch, "cupy": _CuPy, "jax": _Jax, "jaxlib": _Jax}


@functools.cache
def _library_for(kind: type, gpu: int | None) -> Library:
    if gpu is not None:
        load_nvrtc_wheels()
    # A subclass, such as a torchvision image, belongs to the library of its base.
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    usual = Library if hasattr(kind, "__dlpack__") or gpu is not None else _NumPy
    return next((_LIBRARIES[name] for name in packages if name in _LIBRARIES), usual)(gpu)


LIBRARY_NAMES = ("numpy", "torch", "cupy", "jax")


@functools.cache
def library_named(name: str, gpu: int | None) -> Library:
    if name == ("cupy" if gpu is None else "numpy"):
        raise ValueError(f"library: {name} has no arrays on {'the CPU' if gpu is None else 'a GPU'}")
    if gpu is not None:
        load_nvrtc_wheels()
        _native.check_gpu(gpu)
    try:
        importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"the batch would be {name}'s, but {error}: install it, or name another library"
        ) from error
    return _LIBRARIES[name](gpu)


def library_of(array: Any) -> Library:
    """An array's library, on its device. A list is NumPy's."""
    kind: type = type(array)
    return _library_for(kind, gpu_of(array))


def dense_copies(arrays: list[Any]) -> list[Any]:
    """The compiled module calls this for arrays that it cannot read where they lie."""
    return [library_of(array).dense_copy(array) for array in arrays]


def with_paired_chroma(planes: list[Any]) -> list[Any]:
    """And this for the Y, U and V of a format like NV12, if U and V do not take turns in memory."""
    luma, first, second = planes
    library = library_of(first)
    chroma = library.empty((*first.shape, 2), str(first.dtype).removeprefix("torch."))
    chroma[..., 0], chroma[..., 1] = first, second
    return [luma, chroma]
