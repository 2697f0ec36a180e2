"""Random arrays, drawn on the host and uploaded.

After the same `seed`, they have the numbers of `numpy.random`, rounded to the device's type.
"""

import operator
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from . import _dtypes, _shapes
from ._array import Array
from ._creation import generated
from ._shapes import ShapeLike

__all__ = ["normal", "permutation", "rand", "randint", "randn", "random", "seed", "uniform"]

_state = np.random.RandomState()


def _draw(
    size: ShapeLike | None, dtype: DTypeLike, draw: Callable[[tuple[int, ...]], object]
) -> Array:
    shape = _shapes.checked(() if size is None else size)
    return Array._of(generated(None, dtype, shape, lambda _: draw(shape)), is_scalar=size is None)


def seed(seed: int | None = None) -> None:
    """Restarts the numbers of this module. Those of `numpy.random` are apart."""
    _state.seed(seed)


def randn(*shape: int) -> Array:
    """From the standard normal distribution."""
    return _draw(shape or None, float, _state.standard_normal)


def rand(*shape: int) -> Array:
    """From 0 and below 1."""
    return random(shape or None)


def random(size: ShapeLike | None = None) -> Array:
    """From 0 and below 1."""
    # Rounding to float32 could reach 1.
    return _draw(size, float, lambda shape: np.minimum(_state.random_sample(shape), 1 - 2**-24))


def normal(loc: float = 0.0, scale: float = 1.0, size: ShapeLike | None = None) -> Array:
    return _draw(size, float, lambda shape: _state.normal(loc, scale, shape))


def uniform(low: float = 0.0, high: float = 1.0, size: ShapeLike | None = None) -> Array:
    return _draw(size, float, lambda shape: _state.uniform(low, high, shape))


def randint(
    low: int, high: int | None = None, size: ShapeLike | None = None, dtype: DTypeLike = int
) -> Array:
    """From `low` and below `high`; or from 0 and below `low`."""
    # NumPy's numbers depend on the type.
    drawn = _dtypes.parse(dtype)
    return _draw(size, dtype, lambda shape: _state.randint(low, high, shape, drawn))


def permutation(n: int) -> Array:
    """The numbers below `n`, shuffled."""
    return _draw(operator.index(n), int, lambda _: _state.permutation(n))
