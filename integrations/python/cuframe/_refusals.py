"""Refuses arrays that could be read, but whose meaning would then be lost.

A gradient or a trace would end at the call without a word. torchvision's masks and boxes are tensors
like any other, but for their type. `torch.compile` can trace the functions that do not say otherwise.
"""

import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

_requires_grad = operator.attrgetter("requires_grad")


def check_picture(name: str, array: Any) -> None:
    if _is_instance(array, "torchvision.tv_tensors", "Mask"):
        raise TypeError(
            f"{name}: a Mask holds labels, which must not be blended like a picture's values. "
            "Give it to Preprocess.labels"
        )
    for kind in ("BoundingBoxes", "KeyPoints"):
        if _is_instance(array, "torchvision.tv_tensors", kind):
            raise TypeError(f"{name}: {kind} are not a picture")
    check_gradient(name, array)


def check_boxes(boxes: Any) -> None:
    if _is_instance(boxes, "torchvision.tv_tensors", "BoundingBoxes"):
        raise TypeError(
            "boxes: BoundingBoxes do not say which picture each box is in. "
            "Give a list that has them for each picture"
        )
    check_gradient("boxes", boxes)


def check_xyxy(name: str, boxes: Any) -> None:
    if _is_instance(boxes, "torchvision.tv_tensors", "BoundingBoxes") and boxes.format.name != "XYXY":
        raise ValueError(
            f"{name}: its format is {boxes.format.name}: make it XYXY with convert_bounding_box_format"
        )


def check_gradient(name: str, array: Any) -> None:
    is_tensor = _is_instance(array, "torch", "Tensor")
    if is_tensor and array.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise _no_gradient(name)


def check_not_traced(name: str, array: Any) -> None:
    """Refuses what cannot be read now, or what a tracer would record wrongly. It cannot be traced."""
    if _is_instance(array, "jax.core", "Tracer"):
        raise TypeError(f"{name}: JAX is tracing it, and cuframe does not work inside jit, grad or vmap")
    is_tensor = _is_instance(array, "torch", "Tensor")
    if is_tensor and _is_pytorch_tracing() or _is_instance(array, "torch.fx", "Proxy"):
        raise RuntimeError(
            f"{name}: PyTorch is tracing it, and the trace would leave cuframe's work out. "
            "Only torch.compile and torch.export can trace, and only a Preprocess"
        )
    if is_tensor and sys.modules["torch"].autograd.forward_ad.unpack_dual(array).tangent is not None:
        raise _no_gradient(name)


def check_readable(name: str, array: Any) -> None:
    """Refuses an array that needs a gradient, or that is being traced. It cannot be traced."""
    if not is_ordinary(array):
        check_gradient(name, array)
        check_not_traced(name, array)


def are_ordinary(arrays: Sequence[Any], kinds: set[type]) -> bool:
    """Whether no check here would refuse these arrays. It is quick, and false when in doubt."""
    torch = sys.modules.get("torch")
    if torch is None or kinds != {torch.Tensor}:
        return kinds <= {np.ndarray}
    needs_gradient = torch.is_grad_enabled() and any(map(_requires_grad, arrays))
    return not (needs_gradient or is_pytorch_recording())


def is_ordinary(array: Any) -> bool:
    """As `are_ordinary`, for one array."""
    torch = sys.modules.get("torch")
    if torch is None or type(array) is not torch.Tensor:
        return type(array) is np.ndarray
    return not (array.requires_grad and torch.is_grad_enabled() or is_pytorch_recording())


def is_pytorch_recording() -> bool:
    """Whether PyTorch is tracing, or any tensor may have a tangent. It cannot be traced."""
    forward_level: int = getattr(sys.modules["torch"].autograd.forward_ad, "_current_level", 0)
    return forward_level >= 0 or _is_pytorch_tracing()


def _is_instance(value: Any, module: str, name: str) -> bool:
    """No value is an instance of a class whose module has not been imported."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def _is_pytorch_tracing() -> bool:
    """Whether `torch.jit.trace` or `make_fx` is recording operators."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    has_proxies = hasattr(proxies, "get_proxy_mode") and proxies is not None and proxies.get_proxy_mode()
    return bool(has_proxies or sys.modules["torch"].jit.is_tracing())


def _no_gradient(name: str) -> ValueError:
    return ValueError(f"{name}: it needs a gradient, and cuframe computes none. To drop it, call detach()")
