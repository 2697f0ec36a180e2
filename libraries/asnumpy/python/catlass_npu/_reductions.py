"""NumPy's reductions. Floats are summed in 32 bits, and rounded once."""

import math
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from . import _dtypes
from ._casts import convert, deliver, exactly
from ._dispatch import Setting, cast, run
from ._dtypes import DType
from ._native import Tensor
from ._shapes import ShapeLike, axes_of
from ._transfer import upload
from ._view import View


def _options(axes: tuple[int, ...], keepdims: bool) -> dict[str, Setting]:
    return {"axes": axes, "keepdims": bool(keepdims)} if axes else {"noop_with_empty_axes": True}


def _reduce(operator: str, x: Tensor, axes: tuple[int, ...], keepdims: bool) -> Tensor:
    return run(operator, x, out=None, **_options(axes, keepdims))


def total(
    x: View, axis: ShapeLike | None, dtype: DTypeLike | None, out: View | None, keepdims: bool
) -> View:
    if dtype is not None:
        wanted = _dtypes.parse(dtype)
    elif out is not None:
        wanted = _dtypes.promote(x.dtype, out.dtype)
    elif _dtypes.is_whole(x.dtype):
        wanted = np.dtype(np.uint64 if x.dtype.kind == "u" else np.int64)
    else:
        wanted = x.dtype
    terms, axes = convert(x, wanted).tensor, axes_of(x, axis)
    if not _dtypes.is_whole(wanted):
        return deliver(View(_reduce("ReduceSum", terms, axes, keepdims), wanted), out)
    sums = exactly("ReduceSum", [cast(terms, "i32")], wanted, **_options(axes, keepdims))
    held = wanted if _dtypes.is_borrowing(wanted) else np.dtype(np.int32)
    return deliver(convert(View(sums, held), wanted), out)


def _statistic_type(x: View, dtype: DTypeLike | None, out: View | None) -> DType:
    if dtype is None:
        own = np.dtype(float) if _dtypes.is_whole(x.dtype) else x.dtype
        return own if out is None else _dtypes.promote(own, out.dtype)
    if _dtypes.is_whole(_dtypes.parse(dtype)):
        raise TypeError(f"a mean or a variance is a float, not {_dtypes.parse(dtype)}")
    return _dtypes.parse(dtype)


def mean(
    x: View, axis: ShapeLike | None, dtype: DTypeLike | None, out: View | None, keepdims: bool
) -> View:
    terms = convert(x, _statistic_type(x, dtype, out))
    means = _reduce("ReduceMean", terms.tensor, axes_of(x, axis), keepdims)
    return deliver(View(means, terms.dtype), out)


def extreme(
    operator: str, x: View, axis: ShapeLike | None, out: View | None, keepdims: bool
) -> View:
    axes = axes_of(x, axis)
    if any(x.shape[it] == 0 for it in axes):
        raise ValueError("an axis with no elements has no maximum or minimum")
    return deliver(View(_reduce(operator, x.read(), axes, keepdims), x.dtype), out)


def _spread(
    x: View,
    axis: ShapeLike | None,
    dtype: DTypeLike | None,
    out: View | None,
    ddof: float,
    keepdims: bool,
    *,
    is_root: bool,
) -> View:
    """The variance, or with `is_root` the standard deviation."""
    result_type, axes, values = _statistic_type(x, dtype, out), axes_of(x, axis), x.read()
    wide = cast(_centred(values, axes) if values.dtype == "i32" else values, "f32")
    offsets = run("Sub", wide, _reduce("ReduceMean", wide, axes, keepdims=True))
    squares = _reduce("ReduceSum", run("Mul", offsets, offsets, out=offsets), axes, keepdims)
    count = math.prod(x.shape[it] for it in axes)
    ratio = run("Div", squares, upload(values.device, max(count - ddof, 0), np.float32))
    result = cast(run("Sqrt", ratio) if is_root else ratio, _dtypes.nearest(result_type))
    return deliver(View(result, result_type), out)


variance = partial(_spread, is_root=False)
deviation = partial(_spread, is_root=True)


def _centred(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Subtracts the midpoint of the range, so that float32 can tell large, close integers apart."""
    greatest, least = (_reduce(it, x, axes, keepdims=True) for it in ("ReduceMax", "ReduceMin"))
    two = upload(x.device, 2)
    radius = run("Sub", run("Div", greatest, two), run("Div", least, two))
    return run("Sub", x, run("Sub", greatest, radius))
