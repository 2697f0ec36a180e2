"""The project's C API, as `include/catlass_kernels.h` declares it."""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

DType = IntEnum("DType", "F16 BF16 F32 HF32 F8E4M3 F8E5M2 I8 I32 I4 F4E2M1 E8M0", start=0)
Layout = IntEnum("Layout", "ROW_MAJOR COL_MAJOR ZN NZ", start=0)
Role = IntEnum(
    "Role",
    "A B C HALVED_C SCALES_OF_C LIKE_C LIKE_HALVED_C PER_ROW PER_COLUMN PER_HALVED_COLUMN "
    "PER_GROUP_OF_K PER_BLOCK_OF_A PER_BLOCK_OF_B VALUES",
    start=0,
)
Grouping = IntEnum("Grouping", "NONE ALONG_M ALONG_K", start=0)
SHARED = 2**64 - 1
LARGEST_SIZE = 2**30
_INVALID, _UNSUPPORTED = 1, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int),
        ("layout", c_int),
        ("pitch", c_uint64),
        ("stride", c_uint64),
    )


class Input(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", Tensor))


class Window(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32 * 2) for name in ("image", "filter", "strides", "dilations")),
        ("pads", c_uint32 * 4),
        ("groups", c_uint32),
    )


class Attention(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("value_head", "heads", "kv_heads", "is_causal")),
        ("scale", c_float),
        ("softcap", c_float),
        ("lengths", c_void_p),
        ("page", c_uint32),
        ("cache_pages", c_uint32),
        ("block_table", c_void_p),
    )


class Call(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("m", "n", "k", "batch")),
        *((name, Tensor) for name in "abc"),
        ("epilogue", c_char_p),
        *((name, Tensor) for name in ("bias", "residual", "row_scale", "col_scale")),
        ("grouping", c_int),
        ("groups", c_uint32),
        ("group_list", c_void_p),
        ("recipe", c_char_p),
        *((name, c_uint32) for name in ("cores", "has_counts", "saturates", "group_size")),
        ("b_scale", Tensor),
        ("b_zero", Tensor),
        ("alpha", c_float),
        ("beta", c_float),
        ("c_in", Tensor),
        ("inputs", POINTER(Input)),
        ("input_count", c_size_t),
        ("window", Window),
        ("c_scale", Tensor),
        ("list_is_i64", c_uint32),
        ("a_block", c_uint32 * 2),
        ("b_block", c_uint32 * 2),
        ("a_scale", Tensor),
        ("attention", Attention),
    )


class _Parameter(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("role", c_int), ("dtype", c_int), ("layout", c_int))


class _Recipe(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "file", "soc")),
        ("signature", Call),
        ("parameters", POINTER(_Parameter)),
        ("parameter_count", c_size_t),
    )


class Parameter(NamedTuple):
    role: int
    dtype: int
    layout: int


class Recipe(NamedTuple):
    """A recipe of the library, as plain values that `torch.compile` can trace."""

    name: str
    epilogue: str
    grouping: int
    is_convolution: bool
    parameters: dict[str, Parameter]
    a_block: tuple[int, ...]
    b_block: tuple[int, ...]


def quantises(recipe: Recipe) -> bool:
    return "c_scale" in recipe.parameters and recipe.parameters["c_scale"].role == Role.SCALES_OF_C


def _load() -> ctypes.CDLL:
    built = Path(__file__).resolve().parents[2] / "build" / "libcatlass_kernels.so"
    path = os.environ.get("CATLASS_KERNELS_LIBRARY", str(built))
    try:
        loaded = ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(
            f"cannot load the kernels: {error}. Build the project with cmake, or name its "
            "library in CATLASS_KERNELS_LIBRARY"
        ) from error
    loaded.ck_select.argtypes = (POINTER(Call), c_void_p, POINTER(c_size_t))
    loaded.ck_launch.argtypes = (POINTER(Call), c_void_p, c_size_t, c_void_p)
    loaded.ck_recipe_at.argtypes = (c_size_t,)
    loaded.ck_recipe_at.restype = POINTER(_Recipe)
    loaded.ck_last_error.restype = c_char_p
    return loaded


def _recipes() -> list[Recipe]:
    recipes: list[Recipe] = []
    while pointer := library.ck_recipe_at(len(recipes)):
        recipe = pointer.contents
        call, parameters = recipe.signature, recipe.parameters[: recipe.parameter_count]
        recipes.append(
            Recipe(
                recipe.name.decode(),
                call.epilogue.decode(),
                call.grouping,
                call.window.filter[0] != 0,
                {it.name.decode(): Parameter(it.role, it.dtype, it.layout) for it in parameters},
                tuple(call.a_block),
                tuple(call.b_block),
            )
        )
    return recipes


def check(status: int) -> None:
    """Raises the library's last error, unless a call has succeeded."""
    if status != 0:
        kind = {_INVALID: ValueError, _UNSUPPORTED: NotImplementedError}.get(status, RuntimeError)
        raise kind(library.ck_last_error().decode())


library = _load()
RECIPES = _recipes()
