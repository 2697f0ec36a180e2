"""Shapes and axes by NumPy's rules, and the views that change them."""

import math
import operator
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import SupportsIndex, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ._view import View

ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# NumPy's limit, so that every array can be copied back to NumPy.
_MOST_AXES = 64


def integers(given: ShapeLike) -> tuple[int, ...]:
    if isinstance(given, Sequence) or (isinstance(given, np.ndarray) and given.ndim):
        return tuple(map(operator.index, given))
    return (operator.index(given),)


def checked(given: ShapeLike) -> tuple[int, ...]:
    shape = integers(given)
    if any(extent < 0 for extent in shape):
        raise ValueError(f"the shape {shape} has a negative extent")
    if len(shape) > _MOST_AXES:
        raise ValueError(f"an array has up to {_MOST_AXES} axes, not {len(shape)}")
    if math.prod(filter(None, shape)) > sys.maxsize // 4:
        raise MemoryError(f"the shape {shape} is too large for any device")
    return shape


def axes_of(x: View, given: ShapeLike | None) -> tuple[int, ...]:
    """Normalises axes to non-negative numbers. `None` means all axes."""
    rank = len(x.shape)
    return tuple(range(rank)) if given is None else normalize_axis_tuple(integers(given), rank)


def reshape(x: View, given: ShapeLike) -> View:
    """A view if the strides allow one, and otherwise a copy."""
    shape, size = integers(given), math.prod(x.shape)
    known = math.prod(extent for extent in shape if extent != -1)
    if shape.count(-1) == 1 and known > 0 and size % known == 0:
        shape = tuple(size // known if extent == -1 else extent for extent in shape)
    if min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"cannot reshape an array of shape {x.shape} into {shape}")
    tensor, flipped = x.tensor.reshape(checked(shape)), _flipped_as(x, shape)
    if tensor is None or flipped is None:
        return reshape(x.copy(), shape)
    return replace(x, tensor=tensor, flipped=flipped)


def _flipped_as(x: View, shape: tuple[int, ...]) -> frozenset[int] | None:
    """The flipped axes after a reshape; `None` if it would merge flipped and unflipped axes."""
    if not x.flipped:
        return x.flipped
    old, flipped = _spans(x.shape), set()
    for axis, (low, high) in _spans(shape).items():
        parts = {it in x.flipped for it, span in old.items() if span[0] < high and low < span[1]}
        if len(parts) > 1:
            return None
        flipped |= {axis} if True in parts else set()
    return frozenset(flipped)


def _spans(shape: tuple[int, ...]) -> dict[int, tuple[int, int]]:
    """For each axis longer than 1, the elements spanned by one index and by the whole axis."""
    axes = (axis for axis, extent in enumerate(shape) if extent > 1)
    return {axis: (math.prod(shape[axis + 1 :]), math.prod(shape[axis:])) for axis in axes}


def ravel(x: View) -> View:
    """Flattens `x`. Unlike `reshape`, this copies any array that is not contiguous."""
    return reshape(x if x.tensor.is_dense and not x.flipped else x.copy(), -1)


def broadcast_to(x: View, given: ShapeLike) -> View:
    tensor = x.tensor.broadcast_to(checked(given))
    added = len(tensor.shape) - len(x.shape)
    return View(tensor, x.dtype, frozenset(it + added for it in x.flipped), is_writable=False)


def _permute(x: View, order: Sequence[int]) -> View:
    flipped = frozenset(place for place, axis in enumerate(order) if axis in x.flipped)
    return replace(x, tensor=x.tensor.permute(order), flipped=flipped)


def transpose(x: View, axes: ShapeLike | None) -> View:
    order = axes_of(x, axes)
    return _permute(x, order[::-1] if axes is None else order)


def moveaxis(x: View, source: ShapeLike, destination: ShapeLike) -> View:
    moved, places = axes_of(x, source), axes_of(x, destination)
    if len(moved) != len(places):
        raise ValueError("`source` and `destination` must have the same number of axes")
    order = [axis for axis in range(len(x.shape)) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _permute(x, order)


def expand_dims(x: View, axis: ShapeLike) -> View:
    given, old = integers(axis), iter(x.shape)
    rank = len(x.shape) + len(given)
    new = normalize_axis_tuple(given, rank)
    return reshape(x, [1 if axis in new else next(old) for axis in range(rank)])


def squeeze(x: View, axis: ShapeLike | None) -> View:
    dropped = [it for it in axes_of(x, axis) if axis is not None or x.shape[it] == 1]
    if any(x.shape[it] != 1 for it in dropped):
        raise ValueError(f"the shape {x.shape} has more than one index on axis {axis}")
    return reshape(x, [extent for it, extent in enumerate(x.shape) if it not in dropped])
