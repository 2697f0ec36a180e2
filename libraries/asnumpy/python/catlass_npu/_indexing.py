"""NumPy's indexing. Strides are never negative, so a negative step reads by `Gather`, as a copy."""

import math
import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _shapes
from ._dispatch import assign, copy, run
from ._native import Tensor
from ._transfer import upload

_MOST_ROWS = 1 << 14


@dataclass
class _Selection:
    view: Tensor
    reversed_axes: list[int] = field(default_factory=list)
    array: tuple[int, Tensor] | None = None
    """An axis of the view, and the indices to take along it."""


def get(x: Tensor, index: tuple[object, ...]) -> Tensor:
    items = [_item(x, it) for it in index]
    selection = _select(x, items)
    result = _flip(selection.view, selection.reversed_axes)
    if selection.array is not None:
        axis, indices = selection.array
        return _take(result, indices, axis, leads=_are_apart(items))
    # NumPy gives a scalar here, which later writes do not change.
    return result if result.shape or Ellipsis in items else copy(result)


def put(x: Tensor, index: tuple[object, ...], value: Tensor) -> None:
    selection = _select(x, [_item(x, it) for it in index])
    if selection.array is not None:
        raise IndexError("an array of indices can read elements, but not assign them")
    target = selection.view
    extra = len(value.shape) - len(target.shape)
    if extra > 0 and set(value.shape[:extra]) == {1}:
        value = _shapes.reshape(value, value.shape[extra:])
    reversed_axes = [axis + min(extra, 0) for axis in selection.reversed_axes]
    assign(target, _flip(value, [axis for axis in reversed_axes if axis >= 0]))


def _item(x: Tensor, given: Any) -> Any:
    """`None`, `...`, a slice, an `int`, or a tensor of indices."""
    if given is None or given is Ellipsis or isinstance(given, slice):
        return given
    if isinstance(given, Tensor) and given.dtype == "i32":
        return given
    if isinstance(given, list | tuple | range | np.ndarray):
        values = np.asarray(given)
        if values.dtype.kind in "iu" or values.size == 0:
            try:
                return upload(x.device, values if values.size else values.astype(np.int32))
            except OverflowError as error:
                raise IndexError(f"an index is out of bounds: {error}") from None
    elif hasattr(given, "__index__") and not isinstance(given, bool | np.bool_):
        return operator.index(given)
    raise IndexError("an index is an integer, a slice, `...`, `None`, or an array of int32 indices")


def _select(x: Tensor, items: list[Any]) -> _Selection:
    used = sum(it is not None and it is not Ellipsis for it in items)
    if used > len(x.shape):
        raise IndexError(f"too many indices: the array has {len(x.shape)} axes, not {used}")
    if items.count(Ellipsis) > 1 or sum(isinstance(it, Tensor) for it in items) > 1:
        raise IndexError("an index can have only one `...`, and only one array")
    at = items.index(Ellipsis) if Ellipsis in items else len(items)
    items = [*items[:at], *[slice(None)] * (len(x.shape) - used), *items[at + 1 :]]

    selection, axis = _Selection(x), 0
    shape: list[int] = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        extent = x.shape[axis]
        if isinstance(item, Tensor):
            selection.array = (len(shape), item)
            shape.append(extent)
        elif isinstance(item, slice):
            taken = range(extent)[item]
            if taken.step < 0:
                selection.reversed_axes.append(len(shape))
            selection.view = _narrow(selection.view, axis, taken)
            shape.append(len(taken))
        elif -extent <= item < extent:
            selection.view = _narrow(selection.view, axis, range(item % extent, item % extent + 1))
        else:
            raise IndexError(f"index {item} is out of bounds for axis {axis} with size {extent}")
        axis += 1
    selection.view = _shapes.reshape(selection.view, shape)
    return selection


def _narrow(x: Tensor, axis: int, taken: range) -> Tensor:
    """The same indices, from the lowest."""
    if not taken:
        return x.slice(axis, 0, 0, 1)
    first, last = sorted([taken[0], taken[-1]])
    return x.slice(axis, first, last + 1, abs(taken.step) if first < last else 1)


def _flip(x: Tensor, axes: list[int]) -> Tensor:
    for axis in axes:
        if x.shape[axis] > 1 and 0 not in x.shape:
            x = _shapes.moveaxis(_flip_first(_shapes.moveaxis(x, axis, 0)), 0, axis)
    return x


def _flip_first(x: Tensor) -> Tensor:
    extent, *others = x.shape
    if extent <= _MOST_ROWS:
        return run("Gather", x, upload(x.device, np.arange(extent)[::-1]))
    # Each index is a copy, so a long axis is folded into a square whose two sides are flipped.
    flipped, side = x.device._empty(x.dtype, x.shape), math.isqrt(extent)
    square, rest = side * side, extent - side * side
    folded = _flip(_shapes.reshape(x.slice(0, 0, square, 1), [side, side, *others]), [0, 1])
    assign(_shapes.reshape(flipped.slice(0, rest, extent, 1), folded.shape), folded)
    assign(flipped.slice(0, 0, rest, 1), _flip(x.slice(0, square, extent, 1), [0]))
    return flipped


def _take(x: Tensor, indices: Tensor, axis: int, *, leads: bool) -> Tensor:
    # Along the first axis, each index is one long copy and not many short ones.
    taken = run("Gather", _shapes.moveaxis(x, axis, 0), indices)
    new = range(len(indices.shape))
    return taken if leads else _shapes.moveaxis(taken, new, [axis + it for it in new])


def _are_apart(items: list[Any]) -> bool:
    """Whether anything parts the array from an integer. NumPy then puts the array's axes first."""
    places = [place for place, it in enumerate(items) if isinstance(it, int | Tensor)]
    return places[-1] - places[0] >= len(places)
