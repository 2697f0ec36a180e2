"""NumPy's arithmetic, as casts to the promoted type and calls of operators.

An operand here is a tensor, or a Python number, which adapts to the other's type.
"""

from typing import TypeAlias

from . import _dtypes, _shapes
from ._device import get_device
from ._dispatch import apart, assign, cast, copy, run
from ._native import Tensor
from ._transfer import upload

Operand: TypeAlias = Tensor | int | float


def _tensor(x: Operand, other: Operand, *, is_ratio: bool) -> Tensor:
    if isinstance(x, Tensor):
        return x
    if not isinstance(other, Tensor):
        return upload(get_device(), x)
    is_float = _dtypes.is_integer(other.dtype) and (is_ratio or isinstance(x, float))
    return upload(other.device, x, _dtypes.ON_HOST["f32" if is_float else other.dtype])


def _compute(operator: str, inputs: list[Tensor], dtype: str, out: Tensor | None) -> Tensor:
    if out is not None and out.dtype != dtype:
        _check_kind(dtype, out)
        return deliver(_compute(operator, inputs, dtype, None), out)
    inputs = [apart(cast(x, dtype), out) for x in inputs]
    return run(operator, *inputs, out=out)


def _check_kind(dtype: str, out: Tensor) -> None:
    if _dtypes.is_integer(out.dtype) and not _dtypes.is_integer(dtype):
        ours, theirs = _dtypes.ON_HOST[dtype], _dtypes.ON_HOST[out.dtype]
        raise TypeError(f"the result is {ours}, which cannot go into an array of {theirs}")


def deliver(result: Tensor, out: Tensor | None) -> Tensor:
    """Moves a result to where the caller wants it, if anywhere."""
    if out is None:
        return result
    _check_kind(result.dtype, out)
    if out.shape != result.shape:
        raise ValueError(f"the output must have the shape {result.shape}, not {out.shape}")
    assign(out, result)
    return out


def unary(operator: str, x: Tensor, out: Tensor | None = None) -> Tensor:
    dtype = x.dtype if operator in ("Abs", "Neg") else _dtypes.floating(x.dtype)
    return _compute(operator, [x], dtype, out)


def binary(operator: str, a: Operand, b: Operand, out: Tensor | None = None) -> Tensor:
    is_ratio = operator == "Div"
    a, b = _tensor(a, b, is_ratio=is_ratio), _tensor(b, a, is_ratio=is_ratio)
    dtype = _dtypes.promote(a.dtype, b.dtype)
    dtype = "f32" if is_ratio and _dtypes.is_integer(dtype) else dtype
    return _compute(operator, [a, b], dtype, out)


def power(x: Tensor, exponent: object) -> Tensor:
    """By squaring, in 32 bits for floats."""
    if not isinstance(exponent, int | float) or not (exponent == 0.5 or exponent % 1 == 0):
        raise TypeError("an exponent must be 0.5 or a whole number, given as a Python number")
    is_exact = _dtypes.is_integer(x.dtype) and isinstance(exponent, int)
    if is_exact and exponent < 0:
        raise ValueError("integers cannot be raised to negative integer powers")
    dtype = "f32" if _dtypes.is_integer(x.dtype) and not is_exact else x.dtype
    if exponent == 0.5:
        return run("Sqrt", cast(x, dtype))
    if exponent in (0, 1):
        value = cast(x, dtype) if exponent else upload(x.device, 1, _dtypes.ON_HOST[dtype])
        return copy(value.broadcast_to(x.shape))

    result = base = x if is_exact else cast(x, "f32")
    if exponent < 0:
        result = base = binary("Div", 1, base)
    for bit in f"{abs(int(exponent)):b}"[1:]:
        result = run("Mul", result, result)
        result = run("Mul", result, base) if bit == "1" else result
    return cast(result, dtype)


def matmul(a: Operand, b: Operand) -> Tensor:
    if not (isinstance(a, Tensor) and isinstance(b, Tensor) and a.shape and b.shape):
        raise ValueError("`@` takes vectors and matrices, not scalars; use `*`")
    dtype = _dtypes.promote(a.dtype, b.dtype)
    a, b = cast(a, dtype), cast(b, dtype)
    return _sum_of_products(a, b) if dtype == "i32" else run("MatMul", a, b)


def _sum_of_products(a: Tensor, b: Tensor) -> Tensor:
    """The cube multiplies no int32, so the vector cores make all m × k × n products."""
    depth = -2 if len(b.shape) > 1 else -1
    if a.shape[-1] != b.shape[depth]:
        raise ValueError(f"A is {a.shape}, so B needs {a.shape[-1]} rows, but it is {b.shape}")
    if depth == -2:
        b = _shapes.expand_dims(b, -3) if len(a.shape) > 1 else b
        a = _shapes.expand_dims(a, -1)
    return run("ReduceSum", run("Mul", a, b), axes=[depth], keepdims=False)
