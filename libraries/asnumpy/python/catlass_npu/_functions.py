"""NumPy's functions. Each uploads any argument that is still on the host."""

from collections.abc import Iterable
from functools import reduce
from itertools import accumulate
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dtypes, _shapes
from ._array import Array, binary, device_of, unary, view_of
from ._creation import asarray
from ._dispatch import assign
from ._shapes import ShapeLike
from ._view import View


def add(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    return binary("Add", a, b, out)


def subtract(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    return binary("Sub", a, b, out)


def multiply(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    return binary("Mul", a, b, out)


def divide(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    return binary("Div", a, b, out)


def maximum(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    return binary("Max", a, b, out)


def minimum(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    return binary("Min", a, b, out)


def matmul(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    return binary("MatMul", a, b, out)


def abs(x: ArrayLike, /, out: Array | None = None) -> Array:
    return unary("Abs", x, out)


def negative(x: ArrayLike, /, out: Array | None = None) -> Array:
    return unary("Neg", x, out)


def exp(x: ArrayLike, /, out: Array | None = None) -> Array:
    return unary("Exp", x, out)


def log(x: ArrayLike, /, out: Array | None = None) -> Array:
    return unary("Log", x, out)


def sqrt(x: ArrayLike, /, out: Array | None = None) -> Array:
    return unary("Sqrt", x, out)


def tanh(x: ArrayLike, /, out: Array | None = None) -> Array:
    return unary("Tanh", x, out)


def clip(a: ArrayLike, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    x = asarray(a)
    if x._view.dtype.kind in "iu":
        # A Python bound outside the type's range clips nothing, so drop it instead of casting it.
        limits = np.iinfo(x._view.dtype)
        min = None if type(min) is int and min <= limits.min else min
        max = None if type(max) is int and max >= limits.max else max
    raised = x if min is None else maximum(x, min)
    result = raised if max is None else minimum(raised, max)
    return x.copy() if result is x else result


def sum(
    a: ArrayLike,
    axis: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    return asarray(a).sum(axis, dtype, keepdims=keepdims)


def mean(
    a: ArrayLike,
    axis: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
) -> Array:
    return asarray(a).mean(axis, dtype, keepdims=keepdims)


def max(a: ArrayLike, axis: ShapeLike | None = None, *, keepdims: bool = False) -> Array:
    return asarray(a).max(axis, keepdims=keepdims)


def min(a: ArrayLike, axis: ShapeLike | None = None, *, keepdims: bool = False) -> Array:
    return asarray(a).min(axis, keepdims=keepdims)


def var(
    a: ArrayLike, axis: ShapeLike | None = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    return asarray(a).var(axis, ddof=ddof, keepdims=keepdims)


def std(
    a: ArrayLike, axis: ShapeLike | None = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    return asarray(a).std(axis, ddof=ddof, keepdims=keepdims)


def reshape(a: ArrayLike, shape: ShapeLike) -> Array:
    return asarray(a).reshape(shape)


def transpose(a: ArrayLike, axes: ShapeLike | None = None) -> Array:
    return asarray(a).transpose(axes)


def swapaxes(a: ArrayLike, axis1: SupportsIndex, axis2: SupportsIndex) -> Array:
    return asarray(a).swapaxes(axis1, axis2)


def moveaxis(a: ArrayLike, source: ShapeLike, destination: ShapeLike) -> Array:
    return Array._of(_shapes.moveaxis(asarray(a)._view, source, destination))


def squeeze(a: ArrayLike, axis: ShapeLike | None = None) -> Array:
    return asarray(a).squeeze(axis)


def expand_dims(a: ArrayLike, axis: ShapeLike) -> Array:
    return Array._of(_shapes.expand_dims(asarray(a)._view, axis))


def broadcast_to(a: ArrayLike, shape: ShapeLike) -> Array:
    return Array._of(_shapes.broadcast_to(asarray(a)._view, shape))


def concatenate(arrays: Iterable[ArrayLike], axis: SupportsIndex = 0) -> Array:
    given = list(arrays)
    if not given:
        raise ValueError("there is no array to join")
    device = device_of(*given)
    parts = [view_of(it, device) for it in given]
    (along,) = _shapes.axes_of(parts[0], axis)
    shape = list(parts[0].shape)
    if len({(len(it.shape), it.shape[:along], it.shape[along + 1 :]) for it in parts}) > 1:
        raise ValueError(f"the shapes {[it.shape for it in parts]} may differ only on axis {along}")
    ends = list(accumulate(it.shape[along] for it in parts))
    shape[along] = ends[-1]
    dtype = reduce(_dtypes.promote, (it.dtype for it in parts))
    whole = device._empty(_dtypes.nearest(dtype), _shapes.checked(shape))
    for part, end in zip(parts, ends, strict=True):
        assign(whole.slice(along, end - part.shape[along], end, 1), part.read())
    return Array._of(View(whole, dtype))


def stack(arrays: Iterable[ArrayLike], axis: SupportsIndex = 0) -> Array:
    given = list(arrays)
    device = device_of(*given)
    return concatenate([expand_dims(Array._of(view_of(it, device)), axis) for it in given], axis)
