"""Calls any registered operator by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dtypes, _native
from ._array import Array, device_of, view_of
from ._dispatch import Request, Setting, Step, submit
from ._readable import out_of
from ._view import View

StepLike: TypeAlias = str | Mapping[str, str | float | Sequence[float]]


def signature(name: str) -> str:
    """Returns an operator's signature as text: inputs (optional ones in brackets) and options."""
    return _native.signature(name)["text"]


def call(
    name: str,
    /,
    *inputs: ArrayLike | None,
    backend: str | None = None,
    variant: str | None = None,
    epilogue: Sequence[StepLike] = (),
    dtype: DTypeLike | None = None,
    hf32: bool = False,
    out: Array | None = None,
    **options: object,
) -> Array:
    """Runs an operator on the kernel that the router picks.

    Inputs and options follow the matching ONNX operator. An optional input may be `None`, or
    be passed by name. Host data is uploaded, but input types are never promoted.

    Args:
        backend: The library to use, instead of the router's choice.
        variant: The kernel to use, instead of the router's choice.
        epilogue: Epilogue steps, written as in a recipe. Pass the arrays they read by name,
            and for `quantize_rows` the float32 `Array` that it writes the scales into, as `c_scale`.
        dtype: The output's type, if not the one that the operator infers.
        hf32: Asks for a kernel that rounds float32 operands to HF32 to multiply faster.
        out: The array to write the result into.
    """
    known = _native.signature(name)
    own, named = _bind(known, inputs, options)
    device = device_of(*own, *named.values(), out)
    views, target = [view_of(it, device) for it in own], out_of(out)
    if known["updates_first_input"]:
        views[0].check_writable()
        if views[0].flipped:
            raise ValueError(f"{name} cannot update an array that has a negative step")
    if target is not None:
        target.check_writable()
    tensors = [it.read() for it in views]
    steps = [_step(it) for it in ([epilogue] if isinstance(epilogue, str | Mapping) else epilogue)]
    if ("quantize_rows", []) in steps:
        _check_scales(named.get("c_scale"))
    is_input = {key: _is_input(known, key, value, bool(steps)) for key, value in named.items()}
    request = Request(
        name,
        [it.as_hf32() for it in tensors] if hf32 else tensors,
        {key: view_of(value, device).read() for key, value in named.items() if is_input[key]},
        {key: _setting(key, value) for key, value in named.items() if not is_input[key]},
        steps,
        backend,
        variant,
        None if dtype is None else _dtypes.nearest(dtype),
        None if target is None else target.read(),
    )
    result = submit(request)
    if result.dtype not in _dtypes.ON_HOST:
        raise TypeError(f"{name} would give {result.dtype}, which is only valid as a GEMM input")
    if target is not None and target.flipped:
        # The operator wrote to a temporary copy, because the target has a negative step.
        target.write(result)
    return Array._of(View(result, _dtypes.ON_HOST[result.dtype])) if out is None else out


def _bind(
    known: _native.Signature, inputs: Sequence[object], options: Mapping[str, object]
) -> tuple[Sequence[object], dict[str, object]]:
    """Splits the arguments into the required inputs and a dict of everything else, by name."""
    count = max(len(inputs), 1) if known["is_variadic"] else len(known["inputs"])
    own, rest = inputs[:count], inputs[count:]
    optional = known["named_inputs"] + known["positional_options"]
    if len(own) < count or len(rest) > len(optional) or any(it is None for it in own):
        given = sum(it is not None for it in inputs)
        raise TypeError(f"{known['text']} is given the wrong number of inputs: {given}")
    named = {key: value for key, value in options.items() if value is not None}
    for key, value in zip(optional, rest, strict=False):
        if value is not None and key in named:
            raise TypeError(f"`{key}` is given twice")
        if value is not None:
            named[key] = value
    return own, named


def _check_scales(scales: object) -> None:
    """The kernel must write the caller's own array, and not a copy of it."""
    if not isinstance(scales, Array):
        raise TypeError("`quantize_rows` writes its scales into `c_scale`, which must be an Array")
    view = view_of(scales, device_of(scales))
    view.check_writable()
    if view.flipped:
        raise ValueError("`c_scale` cannot have a negative step")


def _is_input(known: _native.Signature, key: str, value: object, has_epilogue: bool) -> bool:
    if key in known["options"] or key in known["named_inputs"]:
        return key in known["named_inputs"]
    # Either guess is safe: the registry rejects an unknown name and suggests the nearest one.
    return isinstance(value, Array | np.ndarray) or (has_epilogue and isinstance(value, list))


def _setting(key: str, value: object) -> Setting:
    if isinstance(value, str | bytes):
        return value if isinstance(value, str) else value.decode()
    if isinstance(value, type | np.dtype):
        return _dtypes.nearest(value)
    values = np.asarray(value)
    if values.ndim == 0 and values.dtype.kind in "biuf":
        number: float = values.item()
        return number
    if values.ndim == 1 and (values.dtype.kind in "iu" or values.size == 0):
        return [int(it) for it in values]
    raise TypeError(f"`{key}` must be a number, a word, a type or whole numbers, not {value!r}")


def _step(given: StepLike) -> Step:
    if isinstance(given, str):
        return given, []
    if not isinstance(given, Mapping) or len(given) != 1:
        raise TypeError(f"a step is a name, or one name with its numbers; not {given!r}")
    ((name, argument),) = given.items()
    return name, argument if isinstance(argument, str) else np.ravel(argument).tolist()
