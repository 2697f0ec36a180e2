"""The `Array` methods that launch no kernel: shape and type, and reading values to the host."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dtypes
from ._native import Device
from ._transfer import download
from ._view import View

if TYPE_CHECKING:
    from typing import Self


def out_of(out: object) -> View | None:
    if not isinstance(out, Readable | None):
        raise TypeError(f"`out` must be an array on the device, not {type(out).__name__}")
    return None if out is None else out._view


class Readable:
    __slots__ = ("__weakref__", "_is_scalar", "_view")
    _view: View
    _is_scalar: bool
    """Whether NumPy would have a scalar here. `+=` rebinds a scalar, and views never share it."""

    @classmethod
    def _of(cls, view: View, *, is_scalar: bool = False) -> Self:
        array = object.__new__(cls)
        array._view, array._is_scalar = view, is_scalar
        return array

    @classmethod
    def _result(cls, view: View, out: Self | None = None) -> Self:
        """An operation's return value: `out` if given (already written), or else a new array."""
        return cls._of(view, is_scalar=not view.shape) if out is None else out

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtypes.ON_HOST[self._view.tensor.dtype]

    @property
    def device(self) -> Device:
        return self._view.tensor.device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size in bytes of a copy on the host."""
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def numpy(self) -> NDArray[Any]:
        """Copies the array to the host."""
        values, flipped = download(self._view.tensor), self._view.flipped
        return np.flip(values, tuple(flipped)).copy() if flipped else values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on the device cannot be read from the host without a copy")
        # Hand NumPy the original integer or bool type: int32 could wrap, and int8 is not a mask.
        own = self._view.dtype if _dtypes.is_whole(self.dtype) else None
        return np.asarray(self.numpy(), own if dtype is None else dtype)

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self) -> Any:
        """Returns the only element as a Python number."""
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements is not one number")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and not self.shape else super().__format__(spec)

    def __str__(self) -> str:
        return str(self.numpy())

    def __repr__(self) -> str:
        values = np.array2string(self.numpy(), separator=", ", prefix="Array(")
        return f"Array({values}, dtype={self.dtype}, device={self.device.name})"
