"""Values between the host and a device."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dtypes
from ._native import Device, Tensor


def generate(
    device: Device, dtype: str, shape: tuple[int, ...], make: Callable[[], object]
) -> Tensor:
    """Uploads what `make` gives. Room is taken first, so a huge size costs the host nothing."""
    tensor = device._empty(dtype, shape)
    values = np.asarray(make())
    if _dtypes.is_integer(dtype) and values.dtype.kind in "iu" and values.size:
        _check_range(values, dtype)
    values = values.astype(_dtypes.ON_HOST[dtype], copy=False)
    tensor.write((values.astype(np.int8) if dtype == "i4" else values).tobytes())
    return tensor


def _check_range(values: NDArray[Any], dtype: str) -> None:
    limit = 1 << (int(dtype[1:]) - 1)
    for value in (int(values.min()), int(values.max())):
        if not -limit <= value < limit:
            raise OverflowError(f"{value} does not fit the device's {_dtypes.ON_HOST[dtype]}")


def upload(device: Device, data: object, dtype: DTypeLike | None = None) -> Tensor:
    """What NumPy makes of `data`, in the device's nearest type."""
    values = np.asarray(data, None if dtype is None else _dtypes.parse(dtype))
    return generate(device, _dtypes.nearest(values.dtype), values.shape, lambda: values)


def download(tensor: Tensor) -> NDArray[Any]:
    dtype = _dtypes.ON_HOST[tensor.dtype]
    values = np.frombuffer(tensor.read(), np.int8 if tensor.dtype == "i4" else dtype)
    return values.astype(dtype, copy=False).reshape(tensor.shape)
