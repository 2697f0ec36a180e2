"""Random arrays, drawn on the host and uploaded.

For the same `seed`, the values match `numpy.random`, rounded to the device's type.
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
    """Seeds this module's generator, which is independent of `numpy.random`."""
    _state.seed(seed)


def randn(*shape: int) -> Array:
    """Draws from the standard normal distribution."""
    return _draw(shape or None, float, _state.standard_normal)


def rand(*shape: int) -> Array:
    """Draws uniformly from [0, 1)."""
    return random(shape or None)


def random(size: ShapeLike | None = None) -> Array:
    """Draws uniformly from [0, 1)."""
    # Rounding to float32 could reach 1.
    return _draw(size, float, lambda shape: np.minimum(_state.random_sample(shape), 1 - 2**-24))


def normal(loc: float = 0.0, scale: float = 1.0, size: ShapeLike | None = None) -> Array:
    return _draw(size, float, lambda shape: _state.normal(loc, scale, shape))


def uniform(low: float = 0.0, high: float = 1.0, size: ShapeLike | None = None) -> Array:
    return _draw(size, float, lambda shape: _state.uniform(low, high, shape))


def randint(
    low: int, high: int | None = None, size: ShapeLike | None = None, dtype: DTypeLike = int
) -> Array:
    """Draws integers from [low, high), or from [0, low) if `high` is omitted."""
    # NumPy's random stream depends on the type.
    drawn = _dtypes.parse(dtype)
    return _draw(size, dtype, lambda shape: _state.randint(low, high, shape, drawn))


def permutation(n: int) -> Array:
    """Returns the integers from 0 to `n` - 1 in random order."""
    return _draw(operator.index(n), int, lambda _: _state.permutation(n))
