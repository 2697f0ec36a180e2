"""NumPy's arithmetic: casts the operands to the promoted type, then calls an operator.

An operand is either a view or a Python number, which adapts to the other operand's type.
"""

from typing import TypeAlias

import numpy as np

from . import _dtypes, _shapes
from ._casts import check_output, convert, deliver, exactly, needs_check
from ._device import get_device
from ._dispatch import apart, cast, copy, run
from ._dtypes import DType
from ._native import Tensor
from ._transfer import upload
from ._view import View

Operand: TypeAlias = View | int | float

_CAN_OVERFLOW = ("Add", "Sub", "Mul", "Neg", "Abs")


def _common_type(a: Operand, b: Operand) -> DType:
    if isinstance(a, View):
        return (
            _dtypes.promote(a.dtype, b.dtype) if isinstance(b, View) else _dtypes.adapt(a.dtype, b)
        )
    return _dtypes.adapt(b.dtype, a) if isinstance(b, View) else np.result_type(a, b)


def _promoted(operands: list[Operand], dtype: DType) -> list[Tensor]:
    device = next((x.tensor.device for x in operands if isinstance(x, View)), None) or get_device()
    name = _dtypes.nearest(dtype)
    return [
        cast(x.read(), name) if isinstance(x, View) else upload(device, x, dtype) for x in operands
    ]


def _compute(operator: str, operands: list[Operand], dtype: DType, out: View | None) -> View:
    if dtype == np.bool_ and operator in ("Sub", "Neg"):
        raise TypeError("booleans cannot be subtracted or negated; cast them to integers")
    operator = "Max" if dtype == np.bool_ and operator == "Add" else operator
    if out is not None:
        check_output(dtype, out)
    inputs = _promoted(operands, dtype)
    is_checked = operator in _CAN_OVERFLOW and _dtypes.is_borrowing(dtype)
    checked = exactly(operator, inputs, dtype) if is_checked else None
    if out is None or not _takes_as_it_is(out, dtype):
        return deliver(View(checked or run(operator, *inputs), dtype), out)
    # Compute in place: copying the checked result could overwrite another thread's later write.
    run(operator, *(apart(x, out.tensor) for x in inputs), out=out.tensor)
    return out


def _takes_as_it_is(out: View, dtype: DType) -> bool:
    is_alike = out.tensor.dtype == _dtypes.nearest(dtype)
    return is_alike and not out.flipped and not needs_check(dtype, out.dtype)


def unary(operator: str, x: View, out: View | None = None) -> View:
    dtype = x.dtype if operator in ("Abs", "Neg") else _dtypes.floating(x.dtype)
    return _compute(operator, [x], dtype, out)


def binary(operator: str, a: Operand, b: Operand, out: View | None = None) -> View:
    if operator == "MatMul":
        return deliver(_matmul(a, b), out)
    dtype = _common_type(a, b)
    is_ratio = operator == "Div" and _dtypes.is_whole(dtype)
    return _compute(operator, [a, b], np.dtype(float) if is_ratio else dtype, out)


def power(x: View, exponent: object) -> View:
    """Raises `x` to a power by repeated squaring. Floats are computed in float32."""
    if not isinstance(exponent, int | float) or not (exponent == 0.5 or exponent % 1 == 0):
        raise TypeError("an exponent must be 0.5 or a whole number, given as a Python number")
    is_typed = isinstance(exponent, np.generic)
    dtype = np.dtype(type(exponent)) if is_typed else _dtypes.adapt(x.dtype, exponent)
    if _dtypes.is_whole(dtype) and np.asarray(exponent, dtype) < 0:
        raise ValueError("integers cannot be raised to negative integer powers")
    if exponent == 0.5:
        return unary("Sqrt", convert(x, dtype))
    if exponent in (0, 1):
        value = convert(x, dtype).tensor if exponent else upload(x.tensor.device, 1, dtype)
        return View(copy(value.broadcast_to(x.shape)), dtype)

    result = base = convert(x, dtype if _dtypes.is_whole(dtype) else np.dtype(np.float32))
    if exponent < 0:
        result = base = binary("Div", 1, base)
    for bit in f"{abs(int(exponent)):b}"[1:]:
        result = binary("Mul", result, result)
        result = binary("Mul", result, base) if bit == "1" else result
    return convert(result, dtype)


def _matmul(a: Operand, b: Operand) -> View:
    if not (isinstance(a, View) and isinstance(b, View) and a.shape and b.shape):
        raise ValueError("`@` takes vectors and matrices, not scalars; use `*`")
    dtype = _common_type(a, b)
    if _dtypes.nearest(dtype) == "i32":
        return _sum_of_products(a, b, dtype)
    product = run("MatMul", *_promoted([a, b], dtype))
    if dtype == np.bool_:
        return View(cast(run("Min", product, upload(product.device, 1)), "i8"), dtype)
    is_kept = product.dtype == _dtypes.nearest(dtype)
    return View(product, dtype if is_kept else _dtypes.ON_HOST[product.dtype])


def _sum_of_products(a: View, b: View, dtype: DType) -> View:
    """An int32 matmul. The cube unit has no int32, so the vector cores compute every product."""
    depth = -2 if len(b.shape) > 1 else -1
    if a.shape[-1] != b.shape[depth]:
        raise ValueError(f"A is {a.shape}, so B needs {a.shape[-1]} rows, but it is {b.shape}")
    if depth == -2:
        b = _shapes.expand_dims(b, -3) if len(a.shape) > 1 else b
        a = _shapes.expand_dims(a, -1)
    products = binary("Mul", a, b).tensor
    return View(exactly("ReduceSum", [products], dtype, axes=[depth], keepdims=False), dtype)
