"""New arrays. Each is made on the current device, unless `device` names another."""

import math
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dtypes, _shapes
from ._array import Array, device_of
from ._device import DeviceLike, resolve
from ._shapes import ShapeLike
from ._transfer import generate, upload


def asarray(
    data: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Uploads anything that NumPy takes. An array that needs no change is given back."""
    if not isinstance(data, Array):
        return Array._of(upload(resolve(device), data, dtype))
    moved = data if device is None else data.to_device(device)
    return moved if dtype is None else moved.astype(dtype, copy=False)


def array(
    data: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """As `asarray`, but always a copy."""
    result = asarray(data, dtype, device=device)
    return result.copy() if result is data else result


def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    value = asarray(fill_value, dtype, device=device)
    return Array._of(value._tensor.broadcast_to(_shapes.checked(shape))).copy()


def zeros(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    return full(shape, 0.0, dtype, device=device)


def ones(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    return full(shape, 1.0, dtype, device=device)


def empty(
    shape: ShapeLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """As `zeros`, since the simulator refuses to read memory that nothing has written."""
    return zeros(shape, dtype, device=device)


def full_like(a: ArrayLike, fill_value: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    model = a if isinstance(a, Array) else np.asarray(a)
    return full(
        model.shape, fill_value, model.dtype if dtype is None else dtype, device=device_of(a)
    )


def zeros_like(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    return full_like(a, 0, dtype)


def ones_like(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    return full_like(a, 1, dtype)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    first, end = (0, start) if stop is None else (start, stop)
    if step == 0 or not math.isfinite(steps := (end - first) / step):
        raise ValueError(f"there is no range from {first} to {end} in steps of {step}")
    shape = _shapes.checked(max(math.ceil(steps), 0))
    wide = np.result_type(first, end, step, np.int64)
    name = _dtypes.nearest(wide if dtype is None else dtype)
    return Array._of(
        generate(resolve(device), name, shape, lambda: np.arange(first, end, step, dtype=wide))
    )


def linspace(
    start: float,
    stop: float,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    name, shape = _dtypes.nearest(float if dtype is None else dtype), _shapes.checked(num)
    made = np.int64 if _dtypes.is_integer(name) else np.float64
    return Array._of(
        generate(
            resolve(device),
            name,
            shape,
            lambda: np.linspace(start, stop, num, endpoint, dtype=made),
        )
    )


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    name = _dtypes.nearest(float if dtype is None else dtype)
    shape = _shapes.checked((N, N if M is None else M))
    return Array._of(generate(resolve(device), name, shape, lambda: np.eye(N, M, k, np.int8)))
