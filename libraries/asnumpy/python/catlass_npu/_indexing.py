"""NumPy's indexing."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _shapes
from ._casts import castable
from ._dispatch import run
from ._native import Tensor
from ._transfer import upload
from ._view import View


@dataclass
class _Selection:
    view: View
    array: tuple[int, Tensor] | None
    """An axis of the view, and the indices to take along it."""


def get(x: View, index: tuple[object, ...]) -> View:
    items = [_item(x, it) for it in index]
    selection = _select(x, items)
    if selection.array is None:
        return selection.view
    axis, indices = selection.array
    return _take(selection.view, indices, axis, leads=_are_apart(items))


def put(x: View, index: tuple[object, ...], value: View) -> None:
    selection = _select(x, [_item(x, it) for it in index])
    if selection.array is not None:
        raise IndexError("an array of indices can read elements, but not assign them")
    target = selection.view
    target.check_writable()
    extra = len(value.shape) - len(target.shape)
    if extra > 0 and set(value.shape[:extra]) == {1}:
        value = _shapes.reshape(value, value.shape[extra:])
    # Skip the self-assignment with which Python ends `a[index] += b`.
    if not (value.tensor.is_same_view(target.tensor) and value.flipped == target.flipped):
        target.write(castable(value, target.dtype))


def _item(x: View, given: Any) -> Any:
    """Normalises one index item to `None`, `...`, a slice, an `int` or a tensor of indices."""
    if given is None or given is Ellipsis or isinstance(given, slice):
        return given
    if isinstance(given, View) and given.tensor.dtype == "i32":
        return given.read()
    if isinstance(given, list | tuple | range | np.ndarray):
        values = np.asarray(given)
        if values.dtype.kind in "iu" or values.size == 0:
            try:
                return upload(x.tensor.device, values if values.size else values.astype(np.int32))
            except OverflowError as error:
                raise IndexError(f"an index is out of bounds: {error}") from None
    elif hasattr(given, "__index__") and not isinstance(given, bool | np.bool_):
        return operator.index(given)
    raise IndexError("an index is an integer, a slice, `...`, `None`, or an array of int32 indices")


def _select(x: View, items: list[Any]) -> _Selection:
    used = sum(it is not None and it is not Ellipsis for it in items)
    if used > len(x.shape):
        raise IndexError(f"too many indices: the array has {len(x.shape)} axes, not {used}")
    if items.count(Ellipsis) > 1 or sum(isinstance(it, Tensor) for it in items) > 1:
        raise IndexError("an index can have only one `...`, and only one array")
    at = items.index(Ellipsis) if Ellipsis in items else len(items)
    items = [*items[:at], *[slice(None)] * (len(x.shape) - used), *items[at + 1 :]]

    tensor, array, axis, flipped = x.tensor, None, 0, set()
    shape: list[int] = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        extent = x.shape[axis]
        places = range(extent)[:: -1 if axis in x.flipped else 1]
        if isinstance(item, int):
            if not -extent <= item < extent:
                raise IndexError(
                    f"index {item} is out of bounds for axis {axis} with size {extent}"
                )
            taken = range(places[item], places[item] + 1)
        else:
            array = (len(shape), item) if isinstance(item, Tensor) else array
            taken = places if isinstance(item, Tensor) else places[item]
            flipped |= {len(shape)} if taken.step < 0 and len(taken) > 1 else set()
            shape.append(len(taken))
        tensor, axis = _narrow(tensor, axis, taken), axis + 1
    forwards = _shapes.reshape(replace(x, tensor=tensor, flipped=frozenset()), shape)
    return _Selection(replace(forwards, flipped=frozenset(flipped)), array)


def _narrow(x: Tensor, axis: int, taken: range) -> Tensor:
    """Slices `x` to the indices in `taken`, in ascending order."""
    if not taken:
        return x.slice(axis, 0, 0, 1)
    first, last = sorted([taken[0], taken[-1]])
    return x.slice(axis, first, last + 1, abs(taken.step) if first < last else 1)


def _take(x: View, indices: Tensor, axis: int, *, leads: bool) -> View:
    # Gather along the first axis, so that each index is one long copy instead of many short ones.
    taken = View(run("Gather", _shapes.moveaxis(x, axis, 0).read(), indices), x.dtype)
    new = range(len(indices.shape))
    return taken if leads else _shapes.moveaxis(taken, new, [axis + it for it in new])


def _are_apart(items: list[Any]) -> bool:
    """Whether the array and integer indices are not adjacent; NumPy then puts their axes first."""
    places = [place for place, it in enumerate(items) if isinstance(it, int | Tensor)]
    return places[-1] - places[0] >= len(places)
