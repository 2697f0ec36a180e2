"""Copies values between the host and a device."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dtypes
from ._dtypes import DType
from ._native import Device, Tensor


def generate(
    device: Device, dtype: DType, shape: tuple[int, ...], make: Callable[[], object]
) -> Tensor:
    """Uploads the result of `make`. Allocates first, so a huge size fails before `make` runs."""
    tensor = device._empty(_dtypes.nearest(dtype), shape)
    values = np.asarray(make(), dtype)
    if values.shape != shape:
        raise ValueError(f"the arguments must be numbers, but give an array of {values.shape}")
    if _dtypes.is_borrowing(dtype) and values.size:
        check_fits([values.min().item(), values.max().item()], dtype)
    try:
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            values = values.astype(_dtypes.ON_HOST[tensor.dtype], copy=False)
    except FloatingPointError:
        raise OverflowError(f"a value of {dtype} does not fit the device's float32") from None
    stored = np.require(values, _stored_type(tensor), ["C_CONTIGUOUS", "ALIGNED"])
    tensor.write(_bytes_of(stored))
    return tensor


def _stored_type(tensor: Tensor) -> DType:
    """Each 4-bit element crosses in a byte of its own."""
    return np.dtype(np.int8) if tensor.dtype == "i4" else _dtypes.ON_HOST[tensor.dtype]


def _bytes_of(values: NDArray[Any]) -> NDArray[np.uint8]:
    """A view of a contiguous array."""
    return values.reshape(-1).view(np.uint8)


def check_fits(values: Iterable[float], dtype: DType) -> None:
    """Checks that the truncated values fit both `dtype` and the int32 that stores it."""
    for value in values:
        for whose, limits in [("the device's", np.iinfo(np.int32)), ("NumPy's", np.iinfo(dtype))]:
            if not limits.min - 1 < value < limits.max + 1:
                raise OverflowError(f"{value} does not fit {whose} {limits.dtype}")


def upload(device: Device, data: object, dtype: DTypeLike | None = None) -> Tensor:
    """Converts `data` with NumPy and uploads it in the device's nearest type."""
    values = np.asarray(data, None if dtype is None else _dtypes.parse(dtype))
    return generate(device, _dtypes.parse(values.dtype), values.shape, lambda: values)


def download(tensor: Tensor) -> NDArray[Any]:
    values = np.empty(tensor.shape, _stored_type(tensor))
    tensor.read_into(_bytes_of(values))
    return values.astype(_dtypes.ON_HOST[tensor.dtype], copy=False)
