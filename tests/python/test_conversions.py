"""The simulator's conversions against ml_dtypes, on both sides of every rounding boundary."""

import ml_dtypes
import numpy as np
import pytest

TYPES = {
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
}


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    with np.errstate(invalid="ignore"):
        return np.arange(256**size, dtype=f"u{size}").view(dtype).astype(np.float32)


def around_boundaries(dtype):
    """Each value, each tie between neighbours, and the f32 values next to both."""
    values = every_value(dtype)
    values = np.unique(np.abs(values[np.isfinite(values)])).astype(np.float64)
    ladder = np.append(values, 2 * values[-1] - values[-2])
    points = np.append(values, (ladder[:-1] + ladder[1:]) / 2).astype(np.float32)
    near = [np.nextafter(points, np.float32(towards)) for towards in (0, np.inf)]
    magnitudes = np.concatenate([points, *near, np.float32([np.inf, np.nan])])
    return np.append(magnitudes, -magnitudes)


def times_one(catlass_gen, folder, recipe, values):
    """The values as a column of A, multiplied by a B of one."""
    (folder / "r.yaml").write_text(recipe)
    np.save(folder / "a.npy", values.reshape(-1, 1))
    np.save(folder / "b.npy", np.ones((1, 1), np.float32))
    arguments = "run r.yaml --input a=a.npy b=b.npy --output c.npy --no-verify"
    catlass_gen(*arguments.split(), cwd=folder)
    return np.load(folder / "c.npy").astype(np.float32).ravel()


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("epilogue", ["[]", "[{scale: 1}]"], ids=["fixpipe", "vector"])
def test_results_round_as_ml_dtypes_does(catlass_gen, tmp_path, name, epilogue):
    values = around_boundaries(TYPES[name])
    recipe = f"{{soc: Ascend950PR, dtype: {{a: f32, c: {name}}}, epilogue: {epilogue}}}"
    with np.errstate(over="ignore", invalid="ignore"):
        wanted = values.astype(TYPES[name]).astype(np.float32)
    np.testing.assert_array_equal(times_one(catlass_gen, tmp_path, recipe, values), wanted)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend950PR"])
def test_operands_are_rounded_and_widened_as_ml_dtypes_does(catlass_gen, tmp_path, name, soc):
    values = around_boundaries(TYPES[name])
    recipe = f"{{soc: {soc}, dtype: {{a: {name}, c: f32}}}}"
    with np.errstate(over="ignore", invalid="ignore"):
        wanted = values.astype(TYPES[name]).astype(np.float32)
    np.testing.assert_array_equal(times_one(catlass_gen, tmp_path, recipe, values), wanted)
