"""What the tests of catlass_npu share."""

import catlass_npu as npu
import numpy as np

RANDOM = np.random.default_rng(0)

# The rule of docs/python.md, for NumPy's results.
NARROWED = {np.dtype("float64"): np.dtype("float32"), np.dtype("int64"): np.dtype("int32")}
TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}


def values(shape, dtype=np.float32):
    """Of either sign and away from zero, so that they can divide."""
    most = 10 if np.dtype(dtype).kind == "i" else 3
    sizes = RANDOM.uniform(1, most, shape) * RANDOM.choice([-1, 1], shape)
    return np.asarray(sizes).astype(dtype)


def check(found, wanted, *, exactly=False):
    """An array on the device has the shape, type and values that NumPy gives."""
    wanted = np.asarray(wanted)
    assert isinstance(found, npu.Array)
    assert (found.shape, found.dtype) == (wanted.shape, NARROWED.get(wanted.dtype, wanted.dtype))
    tolerance = 0 if exactly else TOLERANCES.get(found.dtype.name, 0)
    np.testing.assert_allclose(
        found.numpy().astype(np.float64), wanted.astype(np.float64), tolerance, tolerance
    )
