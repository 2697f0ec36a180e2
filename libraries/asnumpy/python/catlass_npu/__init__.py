"""NumPy-style arrays on a simulated Ascend NPU.

Every operation is a request to a registry of kernels, which run on the simulator. All times are
simulated.

>>> import catlass_npu as npu
>>> a = npu.ones((2, 3), npu.float16)
>>> (a @ a.T).tolist()
[[3.0, 3.0], [3.0, 3.0]]
"""

from . import _native, random, recipes
from ._array import Array
from ._call import call, signature
from ._creation import (
    arange,
    array,
    asarray,
    empty,
    eye,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from ._device import get_device, set_device, use_device
from ._dtypes import bfloat16, float8_e4m3fn, float8_e5m2, float16, float32, int4, int8, int32
from ._errors import NoKernelError, RecipeError
from ._functions import (
    abs,
    add,
    broadcast_to,
    clip,
    concatenate,
    divide,
    exp,
    expand_dims,
    log,
    matmul,
    max,
    maximum,
    mean,
    min,
    minimum,
    moveaxis,
    multiply,
    negative,
    reshape,
    sqrt,
    squeeze,
    stack,
    std,
    subtract,
    sum,
    swapaxes,
    tanh,
    transpose,
    var,
)
from ._native import Device, load_recipes, operators, set_loss_scale, socs
from ._profile import Candidate, Launch, Profile, Record, profile

__version__ = _native.VERSION

newaxis = None

__all__ = [
    "Array",
    "Candidate",
    "Device",
    "Launch",
    "NoKernelError",
    "Profile",
    "RecipeError",
    "Record",
    "abs",
    "add",
    "arange",
    "array",
    "asarray",
    "bfloat16",
    "broadcast_to",
    "call",
    "clip",
    "concatenate",
    "divide",
    "empty",
    "exp",
    "expand_dims",
    "eye",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "full",
    "full_like",
    "get_device",
    "int4",
    "int8",
    "int32",
    "linspace",
    "load_recipes",
    "log",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "moveaxis",
    "multiply",
    "negative",
    "newaxis",
    "ones",
    "ones_like",
    "operators",
    "profile",
    "random",
    "recipes",
    "reshape",
    "set_device",
    "set_loss_scale",
    "signature",
    "socs",
    "sqrt",
    "squeeze",
    "stack",
    "std",
    "subtract",
    "sum",
    "swapaxes",
    "tanh",
    "transpose",
    "use_device",
    "var",
    "zeros",
    "zeros_like",
]
