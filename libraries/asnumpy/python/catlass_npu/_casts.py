"""NumPy's casts, and overflow checks for the integer types that the device emulates with int32.

The checks are computed on the device; the host only reads back a minimum and a maximum.
"""

import numpy as np

from . import _dtypes
from ._dispatch import Setting, cast, run
from ._dtypes import DType
from ._native import Tensor
from ._transfer import check_fits, download, upload
from ._view import View

# A wrapped result is off by a multiple of 2³², while a float32 estimate is off by far less.
_MOST_ROUNDING = 2.0**28


def _extremes(x: Tensor) -> list[float]:
    if 0 in x.shape:
        return []
    wide = cast(x, "i32" if _dtypes.is_integer(x.dtype) else "f32")
    return [download(run(operator, wide)).item() for operator in ("ReduceMin", "ReduceMax")]


def exactly(operator: str, inputs: list[Tensor], dtype: DType, **options: Setting) -> Tensor:
    """Runs a wrapping integer operator. Raises `OverflowError` if NumPy's result would differ."""
    result = run(operator, *inputs, out=None, **options)
    if not _dtypes.is_borrowing(dtype):
        return result
    estimate = run(operator, *(cast(x, "f32") for x in inputs), out=None, **options)
    errors = _extremes(run("Sub", estimate, cast(result, "f32"), out=estimate))
    if any(abs(error) > _MOST_ROUNDING for error in errors):
        raise OverflowError(
            f"a result of NumPy's {dtype} does not fit the device's int32; "
            "ask for float32, or for int32 to let it wrap"
        )
    if dtype != np.int64:
        check_fits(_extremes(result), dtype)
    return result


def needs_check(source: DType, target: DType) -> bool:
    """Whether a cast could produce a value that the int32 emulation of `target` gets wrong."""
    return _dtypes.is_borrowing(target) and not np.can_cast(source, target)


def castable(x: View, dtype: DType) -> Tensor:
    """Prepares `x` so that the device's cast to `dtype` gives the same values as NumPy's."""
    if dtype == np.bool_ and x.dtype != np.bool_:
        raise TypeError("the device has no bool, and a cast to int8 would keep other values")
    values = x.read()
    if needs_check(x.dtype, dtype):
        check_fits(_extremes(values), dtype)
    if values.dtype == "i32" and dtype == np.int8:
        # The device's cast saturates, so the upper bytes are shifted out first.
        shift = upload(values.device, 1 << 24)
        return run("Div", run("Mul", values, shift), shift)
    return values


def convert(x: View, dtype: DType) -> View:
    """Casts `x`. The result shares its memory if the device stores both types the same way."""
    return View(cast(castable(x, dtype), _dtypes.nearest(dtype)), dtype)


def check_output(dtype: DType, out: View) -> None:
    """Checks that `out` is of the result's kind (bool, int, float) or a higher one, as in NumPy."""
    out.check_writable()
    if _dtypes.kind(dtype) > _dtypes.kind(out.dtype):
        raise TypeError(f"the result is {dtype}, which cannot go into an array of {_name(out)}")


def _name(x: View) -> str:
    held = _dtypes.ON_HOST[x.tensor.dtype]
    return str(held) if held == x.dtype else f"{held} that stands for {x.dtype}"


def deliver(result: View, out: View | None) -> View:
    """Writes `result` into `out` if there is one, and returns the view that holds it."""
    if out is None:
        return result
    check_output(result.dtype, out)
    if out.shape != result.shape:
        raise ValueError(f"the output must have the shape {result.shape}, not {out.shape}")
    out.write(castable(result, out.dtype))
    return out
