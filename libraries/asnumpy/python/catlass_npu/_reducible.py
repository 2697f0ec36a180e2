"""The reduction methods of `Array`.

NumPy's functions of the same names call these methods, so the argument order must match NumPy's.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import DTypeLike

from . import _reductions
from ._readable import Readable, out_of
from ._shapes import ShapeLike

if TYPE_CHECKING:
    from typing import Self


class Reducible(Readable):
    __slots__ = ()

    def sum(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        keepdims: bool = False,
    ) -> Self:
        return self._result(_reductions.total(self._view, axis, dtype, out_of(out), keepdims), out)

    def mean(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        keepdims: bool = False,
    ) -> Self:
        return self._result(_reductions.mean(self._view, axis, dtype, out_of(out), keepdims), out)

    def max(
        self, axis: ShapeLike | None = None, out: Self | None = None, keepdims: bool = False
    ) -> Self:
        return self._result(
            _reductions.extreme("ReduceMax", self._view, axis, out_of(out), keepdims), out
        )

    def min(
        self, axis: ShapeLike | None = None, out: Self | None = None, keepdims: bool = False
    ) -> Self:
        return self._result(
            _reductions.extreme("ReduceMin", self._view, axis, out_of(out), keepdims), out
        )

    def var(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Self:
        return self._result(
            _reductions.variance(self._view, axis, dtype, out_of(out), ddof, keepdims), out
        )

    def std(
        self,
        axis: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Self:
        return self._result(
            _reductions.deviation(self._view, axis, dtype, out_of(out), ddof, keepdims), out
        )
