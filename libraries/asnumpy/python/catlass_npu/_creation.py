"""Array creation. Arrays go on the current device unless `device` names another."""

import math
from collections.abc import Callable
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dtypes, _shapes
from ._array import Array, device_of, view_of
from ._device import DeviceLike, resolve
from ._shapes import ShapeLike
from ._transfer import generate
from ._view import View


def generated(
    device: DeviceLike | None,
    dtype: DTypeLike | None,
    shape: ShapeLike,
    make: Callable[[_dtypes.DType], object],
) -> View:
    """Uploads the host array that `make(dtype)` returns. The default type is float64."""
    host = _dtypes.parse(float if dtype is None else dtype)
    return View(generate(resolve(device), host, _shapes.checked(shape), lambda: make(host)), host)


def asarray(
    data: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Uploads anything that NumPy accepts. An `Array` that needs no change is returned as is."""
    if not isinstance(data, Array):
        return Array._of(view_of(data, resolve(device), dtype))
    data = Array._of(data._base) if data._is_scalar else data
    moved = data if device is None else data.to_device(device)
    return moved if dtype is None else moved.astype(dtype, copy=False)


def array(
    data: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Like `asarray`, but always copies."""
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
    return Array._of(_shapes.broadcast_to(value._view, shape).copy())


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
    """The same as `zeros`, because the simulator rejects reads of uninitialised memory."""
    return zeros(shape, dtype, device=device)


def full_like(a: ArrayLike, fill_value: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    model = a._view if isinstance(a, Array) else np.asarray(a)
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
    dtype = np.result_type(first, end, step, np.int64) if dtype is None else dtype
    size = max(math.ceil(steps), 0)
    return Array._of(
        generated(device, dtype, size, lambda it: np.arange(first, end, step, dtype=it))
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
    return Array._of(
        generated(device, dtype, num, lambda it: np.linspace(start, stop, num, endpoint, dtype=it))
    )


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    shape = (N, N if M is None else M)
    return Array._of(generated(device, dtype, shape, lambda _: np.eye(N, M, k, np.int8)))
