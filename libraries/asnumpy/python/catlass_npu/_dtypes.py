"""The device's types, the rule for those that it lacks, and promotion.

Inside the package a type goes by its name on the device, such as `f16`.
"""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

float32 = np.float32
float16 = np.float16
bfloat16: type[np.generic] = ml_dtypes.bfloat16
float8_e4m3fn: type[np.generic] = ml_dtypes.float8_e4m3fn
float8_e5m2: type[np.generic] = ml_dtypes.float8_e5m2
int32 = np.int32
int8 = np.int8
int4: type[np.generic] = ml_dtypes.int4

ON_HOST: dict[str, np.dtype[Any]] = {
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


def parse(dtype: DTypeLike) -> np.dtype[Any]:
    """The host's type, from anything that NumPy takes or a name such as `bf16`."""
    return _ALIASES[dtype] if isinstance(dtype, str) and dtype in _ALIASES else np.dtype(dtype)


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


def promote(a: str, b: str) -> str:
    """NumPy's result, with float32 wherever that is float64 or does not exist."""
    if a == b:
        return a
    narrow, wide = sorted([a, b], key=lambda it: (ON_HOST[it].itemsize, it != "i4"))
    if is_integer(a) and is_integer(b):
        return wide
    is_exact = ON_HOST[narrow].itemsize == 1 and wide in ("f16", "bf16")
    return wide if is_exact else "f32"


def floating(dtype: str) -> str:
    """The type of a function such as `exp`."""
    return promote(dtype, "f16") if is_integer(dtype) else dtype
