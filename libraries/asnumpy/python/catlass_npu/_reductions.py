"""NumPy's reductions. Floats are summed in 32 bits, and rounded once."""

import math

from numpy.typing import DTypeLike

from . import _dtypes
from ._arithmetic import binary
from ._dispatch import cast, run
from ._native import Tensor
from ._shapes import ShapeLike, axes_of


def _reduce(operator: str, x: Tensor, axis: ShapeLike | None, keepdims: bool) -> Tensor:
    axes = axes_of(x, axis)
    if not axes:
        return run(operator, x, noop_with_empty_axes=True)
    return run(operator, x, axes=axes, keepdims=bool(keepdims))


def total(x: Tensor, axis: ShapeLike | None, dtype: DTypeLike | None, keepdims: bool) -> Tensor:
    x = x if dtype is None else cast(x, _dtypes.nearest(dtype))
    return _reduce(
        "ReduceSum", cast(x, "i32") if _dtypes.is_integer(x.dtype) else x, axis, keepdims
    )


def _statistic_type(x: Tensor, dtype: DTypeLike | None) -> str:
    if dtype is None:
        return "f32" if _dtypes.is_integer(x.dtype) else x.dtype
    if _dtypes.is_integer(_dtypes.nearest(dtype)):
        raise TypeError(f"a mean or a variance is a float, not {_dtypes.parse(dtype)}")
    return _dtypes.nearest(dtype)


def mean(x: Tensor, axis: ShapeLike | None, dtype: DTypeLike | None, keepdims: bool) -> Tensor:
    return _reduce("ReduceMean", cast(x, _statistic_type(x, dtype)), axis, keepdims)


def extreme(operator: str, x: Tensor, axis: ShapeLike | None, keepdims: bool) -> Tensor:
    if any(x.shape[it] == 0 for it in axes_of(x, axis)):
        raise ValueError("an axis with no elements has no maximum or minimum")
    return _reduce(operator, x, axis, keepdims)


def spread(
    x: Tensor,
    axis: ShapeLike | None,
    dtype: DTypeLike | None,
    ddof: float,
    keepdims: bool,
    *,
    is_root: bool,
) -> Tensor:
    """The variance, or its root."""
    result_type, wide = _statistic_type(x, dtype), cast(x, "f32")
    offsets = run("Sub", wide, _reduce("ReduceMean", wide, axis, keepdims=True))
    squares = _reduce("ReduceSum", run("Mul", offsets, offsets, out=offsets), axis, keepdims)
    count = math.prod(x.shape[it] for it in axes_of(x, axis))
    variance = binary("Div", squares, max(count - ddof, 0))
    return cast(run("Sqrt", variance) if is_root else variance, result_type)
