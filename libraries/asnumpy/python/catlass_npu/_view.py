"""The state behind an array: a device tensor, plus the NumPy properties that the device lacks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ._dispatch import assign, copy, run
from ._dtypes import DType
from ._native import Tensor
from ._transfer import upload

_MOST_ROWS = 1 << 14


@dataclass(frozen=True)
class View:
    tensor: Tensor
    dtype: DType
    """The type that NumPy would have. The tensor holds the nearest device type."""
    flipped: frozenset[int] = frozenset()
    """The axes that are reversed relative to the tensor. The device has no negative strides."""
    is_writable: bool = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    def read(self) -> Tensor:
        """Returns the elements in logical order, which needs a copy if an axis is flipped."""
        return _flip(self.tensor, self.flipped)

    def copy(self) -> "View":
        return View(copy(self.read()), self.dtype)

    def check_writable(self) -> None:
        if not self.is_writable:
            raise ValueError("the array is read-only, as it comes from `broadcast_to`; copy it")

    def write(self, x: Tensor) -> None:
        """Broadcasts and casts `x` into this view."""
        self.check_writable()
        missing = len(self.shape) - len(x.shape)
        assign(self.tensor, _flip(x, [axis - missing for axis in self.flipped if axis >= missing]))


def _flip(x: Tensor, axes: Iterable[int]) -> Tensor:
    for axis in sorted(axes):
        if x.shape[axis] > 1 and 0 not in x.shape:
            swap = list(range(len(x.shape)))
            swap[0], swap[axis] = axis, 0
            x = _flip_first(x.permute(swap)).permute(swap)
    return x


def _flip_first(x: Tensor) -> Tensor:
    extent, *others = x.shape
    if extent <= _MOST_ROWS:
        return run("Gather", x, upload(x.device, np.arange(extent)[::-1]))
    # Each gathered index is a separate copy, so reshape a long axis into a square and flip both of
    # its sides.
    flipped, side = x.device._empty(x.dtype, x.shape), math.isqrt(extent)
    square, rest = side * side, extent - side * side
    source = x.slice(0, 0, square, 1).reshape([side, side, *others])
    target = flipped.slice(0, rest, extent, 1).reshape([side, side, *others])
    if source is None or target is None:
        raise TypeError("4-bit elements cannot be reversed; cast them first")
    assign(target, _flip(source, [0, 1]))
    assign(flipped.slice(0, 0, rest, 1), _flip(x.slice(0, square, extent, 1), [0]))
    return flipped
