"""The device's types, the rule for those that it lacks, and promotion.

Inside the package a `DType` is NumPy's type, and a string is one of the device's, such as `f16`.
"""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

DType: TypeAlias = np.dtype[Any]

float32 = np.float32
float16 = np.float16
bfloat16: type[np.generic] = ml_dtypes.bfloat16
float8_e4m3fn: type[np.generic] = ml_dtypes.float8_e4m3fn
float8_e5m2: type[np.generic] = ml_dtypes.float8_e5m2
int32 = np.int32
int8 = np.int8
int4: type[np.generic] = ml_dtypes.int4

ON_HOST: dict[str, DType] = {
    "f32": np.dtype(float32),
    "f16": np.dtype(float16),
    "bf16": np.dtype(bfloat16),
    "f8e4m3": np.dtype(float8_e4m3fn),
    "f8e5m2": np.dtype(float8_e5m2),
    "i32": np.dtype(int32),
    "i8": np.dtype(int8),
    "i4": np.dtype(int4),
}
_ON_DEVICE = {dtype.name: name for name, dtype in ON_HOST.items()}

# A recipe's names are taken too, but `i8` and `i4` stay NumPy's, which counts bytes.
_ALIASES = {name: dtype for name, dtype in ON_HOST.items() if name not in ("i8", "i4")}

_INTEGERS = ("i4", "i8", "i32")

# NumPy has no rules of promotion for these.
_ADDED_FLOATS = [ON_HOST[name] for name in ("bf16", "f8e4m3", "f8e5m2")]


def parse(dtype: DTypeLike) -> DType:
    """The host's type, from anything that NumPy takes or a name such as `bf16`."""
    host = _ALIASES[dtype] if isinstance(dtype, str) and dtype in _ALIASES else np.dtype(dtype)
    return host if host.isnative else host.newbyteorder()


def nearest(dtype: DTypeLike) -> str:
    """The type in which the device holds this one."""
    host = parse(dtype)
    if host.name in _ON_DEVICE:
        return _ON_DEVICE[host.name]
    if issubclass(host.type, np.floating):
        return "f32"
    if host.kind in "iub":
        return "i8" if host.kind == "b" else "i32"
    raise TypeError(f"the device has no {host}; it has {', '.join(_ON_DEVICE)}")


def is_integer(dtype: str) -> bool:
    return dtype in _INTEGERS


def is_whole(dtype: DType) -> bool:
    """Whether it holds integers or booleans."""
    return is_integer(nearest(dtype))


def is_borrowing(dtype: DType) -> bool:
    """Whether it is an integer that the device holds as int32, though its range is another."""
    return dtype.kind in "iu" and dtype.name not in _ON_DEVICE


def kind(dtype: DType) -> int:
    """Its place among booleans, unsigned integers, signed ones and floats."""
    return "bu".index(dtype.kind) if dtype.kind in "bu" else 2 if is_whole(dtype) else 3


def promote(a: DType, b: DType) -> DType:
    """NumPy's result, or float32 where that does not exist."""
    if a == b:
        return a
    pair = (ON_HOST["i8"] if it == int4 else it for it in (a, b))
    narrow, wide = sorted(pair, key=lambda it: it.itemsize)
    if narrow not in _ADDED_FLOATS and wide not in _ADDED_FLOATS:
        return np.result_type(narrow, wide)
    is_exact = narrow.itemsize == 1 and nearest(wide) in ("f16", "bf16")
    return wide if is_exact else ON_HOST["f32"]


def adapt(dtype: DType, number: float) -> DType:
    """The type of an array with a Python number, which counts only by its kind."""
    own = np.dtype(bool if isinstance(number, bool) else int if isinstance(number, int) else float)
    is_higher = own.kind == "f" and is_whole(dtype) or dtype.kind == "b"
    return own if is_higher else dtype


def floating(dtype: DType) -> DType:
    """The type of a function such as `exp`."""
    return promote(dtype, ON_HOST["f16"]) if is_whole(dtype) else dtype
