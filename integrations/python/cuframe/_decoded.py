"""The frames of PyNvVideoCodec, which is not imported."""

from typing import Any

from ._native import DecodedPlane

# Its name for each format: ours, and for 16-bit words, each plane's rows as a share of the height.
_FORMATS: dict[str, tuple[str, tuple[float, ...]]] = {
    "NV12": ("nv12", ()),
    "NV16": ("nv16", ()),
    "YUV444": ("yuv444p", ()),
    "P016": ("p016le", (1, 0.5)),
    "P216": ("p216le", (1, 1)),
    "YUV444_16Bit": ("yuv444p16le", (1, 1, 1)),
}


def is_decoded(kind: type) -> bool:
    return hasattr(kind, "GetPtrToPlane")


def format_and_planes(frame: Any) -> tuple[str | None, tuple[Any, ...]]:
    """A frame's format, which is None for RGB, and its arrays."""
    format, shares = _FORMATS.get(frame.format.name, (None, ()))
    if not shares:
        return format, (frame,)
    height, width = frame.cuda()[0].__cuda_array_interface__["shape"][:2]
    addresses = [frame.GetPtrToPlane(plane) for plane in range(len(shares))]
    pitch, gpu = (addresses[1] - addresses[0]) // height, frame.__dlpack_device__()[1]
    return format, tuple(
        DecodedPlane(address, int(height * share), width, pitch, gpu, frame)
        for address, share in zip(addresses, shares, strict=True)
    )
