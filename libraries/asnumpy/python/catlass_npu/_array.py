"""The `Array` class. Its methods unwrap their arguments and call the other modules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arithmetic, _casts, _dtypes, _indexing, _shapes
from ._device import DeviceLike, get_device, resolve
from ._native import Device
from ._readable import out_of
from ._reducible import Reducible
from ._shapes import ShapeLike
from ._transfer import upload
from ._view import View

_UNARY: dict[np.ufunc, str] = {
    np.absolute: "Abs",
    np.negative: "Neg",
    np.exp: "Exp",
    np.log: "Log",
    np.sqrt: "Sqrt",
    np.tanh: "Tanh",
}
_BINARY: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.maximum: "Max",
    np.minimum: "Min",
    np.matmul: "MatMul",
}


def device_of(*given: object) -> Device:
    """The device of the first array in `given`, or else the current device."""
    return next((it.device for it in given if isinstance(it, Array)), None) or get_device()


def view_of(given: object, device: Device | None = None, dtype: DTypeLike | None = None) -> View:
    """The view behind an array. Anything else is uploaded to `device` as `dtype`."""
    if isinstance(given, Array):
        return given._view
    values = np.asarray(given, None if dtype is None else _dtypes.parse(dtype))
    return View(upload(device or get_device(), values), _dtypes.parse(values.dtype))


def unary(operator: str, x: object, out: Array | None = None) -> Array:
    return Array._result(_arithmetic.unary(operator, view_of(x, device_of(out)), out_of(out)), out)


def binary(operator: str, a: object, b: object, out: Array | None = None) -> Array:
    device, target = device_of(a, b, out), out_of(out)
    # NumPy's own scalars keep their type, and np.float64 is also a Python float.
    x, y = (
        it
        if isinstance(it, int | float) and not isinstance(it, np.generic)
        else view_of(it, device)
        for it in (a, b)
    )
    return Array._result(_arithmetic.binary(operator, x, y, target), out)


def _is_operand(given: object) -> bool:
    return isinstance(given, int | float | list | tuple) or hasattr(given, "__array__")


def _method(operator: str, form: str = "plain") -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike) -> Any:
        if not _is_operand(other) or (form == "in place" and self._is_scalar):
            return NotImplemented
        a, b = (other, self) if form == "reflected" else (self, other)
        return binary(operator, a, b, self if form == "in place" else None)

    return method


class Array(Reducible):
    """An array in device memory. Create one with `asarray`, `zeros`, `random.randn` and so on."""

    __slots__ = ()
    __module__ = "catlass_npu"

    def __init__(self, *_: object) -> None:
        raise TypeError("make an array with `asarray`, `zeros` and the like")

    @property
    def _base(self) -> View:
        """The view to derive other views from. A scalar is copied, since it shares no memory."""
        return self._view.copy() if self._is_scalar else self._view

    # Copies.

    def copy(self) -> Array:
        """Returns a dense copy on the same device."""
        return Array._of(self._view.copy(), is_scalar=self._is_scalar)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Casts to another type. Integers wrap, and floats are truncated towards zero."""
        wanted = _dtypes.parse(dtype)
        # float64 is stored and computed as float32, so the two count as equal. Integer types do
        # not, because each has its own range.
        own = self._view.dtype if _dtypes.is_whole(wanted) else self.dtype
        if not copy and wanted in (own, self._view.dtype):
            return self
        view = _casts.convert(self._view, wanted)
        is_shared = view.tensor is self._view.tensor
        return Array._of(view.copy() if is_shared else view, is_scalar=self._is_scalar)

    def to_device(self, device: DeviceLike) -> Array:
        """Copies the array to `device` through the host, unless it is there already."""
        if resolve(device) == self.device:
            return self
        return Array._of(
            view_of(self.numpy(), resolve(device), self._view.dtype), is_scalar=self._is_scalar
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.numpy(), self._view.dtype, self._is_scalar)

    def __deepcopy__(self, _: object) -> Array:
        return self.copy()

    __copy__ = copy

    # Views.

    def reshape(self, *shape: ShapeLike) -> Array:
        """Returns a view with this shape if the strides allow one, and otherwise a copy."""
        return Array._of(_shapes.reshape(self._base, _one_or_many(shape)))

    def ravel(self) -> Array:
        """Returns a 1-D view if the array is contiguous, and otherwise a copy."""
        return Array._of(_shapes.ravel(self._base))

    def flatten(self) -> Array:
        return self.copy().ravel()

    def transpose(self, *axes: ShapeLike | None) -> Array:
        return Array._of(_shapes.transpose(self._base, _one_or_many(axes) if axes else None))

    def swapaxes(self, axis1: SupportsIndex, axis2: SupportsIndex) -> Array:
        order = list(range(self.ndim))
        (a,), (b,) = (_shapes.axes_of(self._view, axis) for axis in (axis1, axis2))
        order[a], order[b] = b, a
        return self.transpose(order)

    def squeeze(self, axis: ShapeLike | None = None) -> Array:
        return Array._of(_shapes.squeeze(self._base, axis))

    @property
    def T(self) -> Array:
        return self.transpose()

    @property
    def mT(self) -> Array:
        return self.swapaxes(-1, -2)

    def __getitem__(self, index: object) -> Array:
        items = _items(index)
        view = _indexing.get(self._base, items)
        is_element = not view.shape and not any(it is Ellipsis for it in items)
        return Array._result(view.copy()) if is_element else Array._of(view)

    def __setitem__(self, index: object, value: ArrayLike) -> None:
        dtype = self._view.dtype
        is_scalar = isinstance(value, np.generic) or isinstance(value, Array) and value._is_scalar
        if is_scalar and dtype.kind == "i":
            # NumPy wraps out-of-range values in an array, but raises for an out-of-range scalar.
            np.empty((), dtype)[()] = np.asarray(value)[()]
        _indexing.put(self._view, _items(index), view_of(value, self.device, dtype))

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    # Arithmetic.

    __add__ = _method("Add")
    __sub__ = _method("Sub")
    __mul__ = _method("Mul")
    __truediv__ = _method("Div")
    __matmul__ = _method("MatMul")
    __radd__ = _method("Add", "reflected")
    __rsub__ = _method("Sub", "reflected")
    __rmul__ = _method("Mul", "reflected")
    __rtruediv__ = _method("Div", "reflected")
    __rmatmul__ = _method("MatMul", "reflected")
    __iadd__ = _method("Add", "in place")
    __isub__ = _method("Sub", "in place")
    __imul__ = _method("Mul", "in place")
    __itruediv__ = _method("Div", "in place")
    __imatmul__ = _method("MatMul", "in place")
    __pos__ = copy

    def __neg__(self) -> Array:
        return unary("Neg", self)

    def __abs__(self) -> Array:
        return unary("Abs", self)

    def __pow__(self, exponent: float) -> Array:
        return Array._result(_arithmetic.power(self._view, exponent))

    def __ipow__(self, exponent: float) -> Any:
        if self._is_scalar:
            return NotImplemented
        return Array._result(
            _casts.deliver(_arithmetic.power(self._view, exponent), self._view), self
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **extra: Any) -> Any:
        """Runs the supported NumPy ufuncs on the device, and raises `TypeError` for the rest."""
        out = extra.pop("out", (None,))[0]
        if method != "__call__" or extra or not (ufunc in _UNARY or ufunc in _BINARY):
            raise TypeError(f"this use of {ufunc.__name__} has no operator; call `.numpy()` first")
        if ufunc in _UNARY:
            return unary(_UNARY[ufunc], inputs[0], out)
        return binary(_BINARY[ufunc], inputs[0], inputs[1], out)

    def _compare(self, other: object) -> Any:
        # Python's default `==` would silently compare identities.
        if _is_operand(other):
            raise TypeError("the device cannot compare arrays; use `.numpy()` or `.item()`")
        return NotImplemented

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare


def _one_or_many(arguments: tuple[Any, ...]) -> Any:
    """`f(2, 3)` means `f((2, 3))`."""
    return arguments[0] if len(arguments) == 1 else arguments


def _items(index: object) -> tuple[object, ...]:
    items = index if isinstance(index, tuple) else (index,)
    return tuple(_item(it) if isinstance(it, Array) else it for it in items)


def _item(index: Array) -> object:
    """An integer scalar becomes a Python number, so that indexing with it gives a view."""
    return index.item() if index._is_scalar and index._view.dtype.kind in "iu" else index._view


def _unpickle(
    values: NDArray[Any], dtype: DTypeLike | None = None, is_scalar: bool = False
) -> Array:
    return Array._of(view_of(values, dtype=dtype), is_scalar=is_scalar)
