"""Random arrays, drawn on the host and uploaded.

After the same `seed`, they have the numbers of `numpy.random`, rounded to the device's type.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from . import _dtypes, _shapes
from ._array import Array
from ._device import get_device
from ._shapes import ShapeLike
from ._transfer import generate

__all__ = ["normal", "permutation", "rand", "randint", "randn", "random", "seed", "uniform"]

_state = np.random.RandomState()


def _draw(
    size: ShapeLike | None, dtype: DTypeLike, draw: Callable[[tuple[int, ...]], object]
) -> Array:
    shape = _shapes.checked(() if size is None else size)
    return Array._of(generate(get_device(), _dtypes.nearest(dtype), shape, lambda: draw(shape)))


def seed(seed: int | None = None) -> None:
    """Restarts the numbers of this module. Those of `numpy.random` are apart."""
    _state.seed(seed)


def randn(*shape: int) -> Array:
    """From the standard normal distribution."""
    return _draw(shape, float, _state.standard_normal)


def rand(*shape: int) -> Array:
    """From 0 and below 1."""
    return random(shape)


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
    return _draw(size, dtype, lambda shape: _state.randint(low, high, shape))


def permutation(n: int) -> Array:
    """The numbers below `n`, shuffled."""
    return _draw(n, int, lambda _: _state.permutation(n))
