"""Shapes and axes by NumPy's rules, and the views that change them."""

import math
import operator
import sys
from collections.abc import Sequence
from typing import SupportsIndex, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ._dispatch import copy
from ._native import Tensor

ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# NumPy's limit, so that every array can go back there.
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


def axes_of(x: Tensor, given: ShapeLike | None) -> tuple[int, ...]:
    """From 0, and all of them for `None`."""
    rank = len(x.shape)
    return tuple(range(rank)) if given is None else normalize_axis_tuple(integers(given), rank)


def reshape(x: Tensor, given: ShapeLike) -> Tensor:
    """A view if the strides allow one, and otherwise a copy."""
    shape, size = integers(given), math.prod(x.shape)
    known = math.prod(extent for extent in shape if extent != -1)
    if shape.count(-1) == 1 and known > 0 and size % known == 0:
        shape = tuple(size // known if extent == -1 else extent for extent in shape)
    if min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"cannot reshape an array of shape {x.shape} into {shape}")
    view = x.reshape(checked(shape))
    return reshape(copy(x), shape) if view is None else view


def transpose(x: Tensor, axes: ShapeLike | None) -> Tensor:
    order = axes_of(x, axes)
    return x.permute(order[::-1] if axes is None else order)


def moveaxis(x: Tensor, source: ShapeLike, destination: ShapeLike) -> Tensor:
    moved, places = axes_of(x, source), axes_of(x, destination)
    if len(moved) != len(places):
        raise ValueError("`source` and `destination` must have the same number of axes")
    order = [axis for axis in range(len(x.shape)) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return x.permute(order)


def expand_dims(x: Tensor, axis: ShapeLike) -> Tensor:
    given, old = integers(axis), iter(x.shape)
    rank = len(x.shape) + len(given)
    new = normalize_axis_tuple(given, rank)
    return reshape(x, [1 if axis in new else next(old) for axis in range(rank)])


def squeeze(x: Tensor, axis: ShapeLike | None) -> Tensor:
    dropped = [it for it in axes_of(x, axis) if axis is not None or x.shape[it] == 1]
    if any(x.shape[it] != 1 for it in dropped):
        raise ValueError(f"the shape {x.shape} has more than one index on axis {axis}")
    return reshape(x, [extent for it, extent in enumerate(x.shape) if it not in dropped])
