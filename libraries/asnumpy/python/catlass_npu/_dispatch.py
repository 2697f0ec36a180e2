"""Sends requests to the registry. All computation goes through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from . import _native, _profile
from ._native import Tensor

Setting: TypeAlias = bool | int | float | str | Sequence[int]
Step: TypeAlias = tuple[str, str | Sequence[float]]


@dataclass(frozen=True)
class Request:
    operator: str
    inputs: Sequence[Tensor]
    named_inputs: Mapping[str, Tensor] = field(default_factory=dict)
    options: Mapping[str, Setting] = field(default_factory=dict)
    epilogue: Sequence[Step] = ()
    backend: str | None = None
    variant: str | None = None
    dtype: str | None = None
    out: Tensor | None = None


def submit(request: Request) -> Tensor:
    outputs = [] if request.out is None else [request.out]
    device, *others = {
        it.device for it in [*request.inputs, *request.named_inputs.values(), *outputs]
    }
    if others:
        names = " and ".join(sorted(it.name for it in [device, *others]))
        raise ValueError(f"{request.operator} is given arrays on {names}; move them by `to_device`")
    result, record = _native.call(device, request, _profile.is_recording())
    if record is not None:
        _profile.add(record)
    return result


def run(operator: str, *inputs: Tensor, out: Tensor | None = None, **options: Setting) -> Tensor:
    return submit(Request(operator, inputs, options=options, out=out))


def copy(x: Tensor) -> Tensor:
    """A dense copy."""
    return run("Identity", x)


def cast(x: Tensor, dtype: str) -> Tensor:
    """Casts `x`, or returns `x` itself if it already has this type."""
    return x if x.dtype == dtype else _cast(x, dtype, None)


def _cast(x: Tensor, dtype: str, out: Tensor | None) -> Tensor:
    # ONNX's cast to fp8 saturates by default, and NumPy's does not.
    options = {"saturate": False} if dtype.startswith("f8") else {}
    return run("Cast", x, out=out, to=dtype, **options)


def apart(x: Tensor, out: Tensor | None) -> Tensor:
    """Returns an element-wise input, copied if writing `out` would overwrite unread elements."""
    clashes = out is not None and x.overlaps(out) and not x.is_same_view(out)
    return copy(x) if clashes else x


def assign(out: Tensor, x: Tensor) -> None:
    """Broadcasts and casts `x` into `out`."""
    source = apart(x, out).broadcast_to(out.shape)
    if source.dtype != out.dtype:
        _cast(source, out.dtype, out)
    elif not source.is_same_view(out):
        run("Identity", source, out=out)
