"""The array. Its methods unwrap their arguments, and leave the work to the other modules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arithmetic, _dtypes, _indexing, _reductions, _shapes
from ._device import DeviceLike, get_device, resolve
from ._dispatch import cast, copy
from ._native import Device, Tensor
from ._readable import Readable
from ._shapes import ShapeLike
from ._transfer import upload

if TYPE_CHECKING:
    from typing import Self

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
    """Where host data goes that meets these."""
    return next((it.device for it in given if isinstance(it, Array)), None) or get_device()


def tensor_of(given: object, device: Device | None = None) -> Tensor:
    return given._tensor if isinstance(given, Array) else upload(device or get_device(), given)


def out_of(out: object) -> Tensor | None:
    if not isinstance(out, Array | None):
        raise TypeError(f"`out` must be an array on the device, not {type(out).__name__}")
    return None if out is None else out._tensor


def unary(operator: str, x: object, out: Array | None = None) -> Array:
    result = _arithmetic.unary(operator, tensor_of(x, device_of(out)), out_of(out))
    return Array._of(result) if out is None else out


def binary(operator: str, a: object, b: object, out: Array | None = None) -> Array:
    device, target = device_of(a, b, out), out_of(out)
    # NumPy's own scalars keep their type, and np.float64 is also a Python float.
    x, y = (
        it
        if isinstance(it, int | float) and not isinstance(it, np.generic)
        else tensor_of(it, device)
        for it in (a, b)
    )
    if operator == "MatMul":
        result = _arithmetic.deliver(_arithmetic.matmul(x, y), target)
    else:
        result = _arithmetic.binary(operator, x, y, target)
    return Array._of(result) if out is None else out


def _is_operand(given: object) -> bool:
    return isinstance(given, int | float | list | tuple) or hasattr(given, "__array__")


def _method(operator: str, form: str = "plain") -> Callable[[Array, ArrayLike], Array]:
    def method(self: Array, other: ArrayLike) -> Any:
        if not _is_operand(other):
            return NotImplemented
        a, b = (other, self) if form == "reflected" else (self, other)
        return binary(operator, a, b, self if form == "in place" else None)

    return method


class Array(Readable):
    """An array in a device's memory. Make one with `asarray`, `zeros`, `random.randn` and the like."""

    __slots__ = ()
    __module__ = "catlass_npu"

    def __init__(self, *_: object) -> None:
        raise TypeError("make an array with `asarray`, `zeros` and the like")

    @classmethod
    def _of(cls, tensor: Tensor) -> Array:
        array = object.__new__(cls)
        array._tensor = tensor
        return array

    # Copies.

    def copy(self) -> Array:
        """A dense copy on the device."""
        return Array._of(copy(self._tensor))

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """In another type. Floats become integers towards zero, and integers saturate."""
        if _dtypes.parse(dtype) == np.bool_:
            raise TypeError("the device has no bool, and a cast to int8 would keep other values")
        if _dtypes.nearest(dtype) == self._tensor.dtype:
            return self.copy() if copy else self
        return Array._of(cast(self._tensor, _dtypes.nearest(dtype)))

    def to_device(self, device: DeviceLike) -> Array:
        """A copy through the host, or this array if it is there already."""
        device = resolve(device)
        return self if device == self.device else Array._of(upload(device, self.numpy()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.numpy(),)

    def __deepcopy__(self, _: object) -> Array:
        return self.copy()

    __copy__ = copy

    # Views.

    def reshape(self, *shape: ShapeLike) -> Array:
        """A view if the strides allow one, and otherwise a copy."""
        return Array._of(_shapes.reshape(self._tensor, _one_or_many(shape)))

    def ravel(self) -> Array:
        return self.reshape(-1)

    def flatten(self) -> Array:
        return self.copy().ravel()

    def transpose(self, *axes: ShapeLike | None) -> Array:
        return Array._of(_shapes.transpose(self._tensor, _one_or_many(axes) if axes else None))

    def swapaxes(self, axis1: SupportsIndex, axis2: SupportsIndex) -> Array:
        order = list(range(self.ndim))
        (a,), (b,) = (_shapes.axes_of(self._tensor, axis) for axis in (axis1, axis2))
        order[a], order[b] = b, a
        return self.transpose(order)

    def squeeze(self, axis: ShapeLike | None = None) -> Array:
        return Array._of(_shapes.squeeze(self._tensor, axis))

    @property
    def T(self) -> Array:
        return self.transpose()

    @property
    def mT(self) -> Array:
        return self.swapaxes(-1, -2)

    def __getitem__(self, index: object) -> Array:
        return Array._of(_indexing.get(self._tensor, _items(index)))

    def __setitem__(self, index: object, value: ArrayLike) -> None:
        given = (
            value._tensor if isinstance(value, Array) else upload(self.device, value, self.dtype)
        )
        _indexing.put(self._tensor, _items(index), given)

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    # Reductions. NumPy's functions of the same names call these, and so need this order of arguments.

    def sum(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array:
        return _deliver(_reductions.total(self._tensor, axis, dtype, keepdims), out)

    def mean(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array:
        return _deliver(_reductions.mean(self._tensor, axis, dtype, keepdims), out)

    def max(
        self, axis: ShapeLike | None = None, out: Array | None = None, keepdims: bool = False
    ) -> Array:
        return _deliver(_reductions.extreme("ReduceMax", self._tensor, axis, keepdims), out)

    def min(
        self, axis: ShapeLike | None = None, out: Array | None = None, keepdims: bool = False
    ) -> Array:
        return _deliver(_reductions.extreme("ReduceMin", self._tensor, axis, keepdims), out)

    def var(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        result = _reductions.spread(self._tensor, axis, dtype, ddof, keepdims, is_root=False)
        return _deliver(result, out)

    def std(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        result = _reductions.spread(self._tensor, axis, dtype, ddof, keepdims, is_root=True)
        return _deliver(result, out)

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
        return Array._of(_arithmetic.power(self._tensor, exponent))

    def __ipow__(self, exponent: float) -> Self:
        _arithmetic.deliver(_arithmetic.power(self._tensor, exponent), self._tensor)
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **extra: Any) -> Any:
        """Runs on the device those that it has, and refuses the rest."""
        out = extra.pop("out", (None,))[0]
        if method != "__call__" or extra or not (ufunc in _UNARY or ufunc in _BINARY):
            raise TypeError(f"this use of {ufunc.__name__} has no operator; call `.numpy()` first")
        if ufunc in _UNARY:
            return unary(_UNARY[ufunc], inputs[0], out)
        return binary(_BINARY[ufunc], inputs[0], inputs[1], out)

    def _compare(self, other: object) -> Any:
        # Left to Python, `==` would quietly compare identities.
        if _is_operand(other):
            raise TypeError("arrays are not compared on the device; use `.numpy()` or `.item()`")
        return NotImplemented

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare


def _one_or_many(arguments: tuple[Any, ...]) -> Any:
    """`f(2, 3)` means `f((2, 3))`."""
    return arguments[0] if len(arguments) == 1 else arguments


def _items(index: object) -> tuple[object, ...]:
    items = index if isinstance(index, tuple) else (index,)
    return tuple(it._tensor if isinstance(it, Array) else it for it in items)


def _deliver(result: Tensor, out: Array | None) -> Array:
    _arithmetic.deliver(result, out_of(out))
    return Array._of(result) if out is None else out


def _unpickle(values: NDArray[Any]) -> Array:
    return Array._of(tensor_of(values))
