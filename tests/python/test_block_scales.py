"""Microscaling and scales for blocks, against NumPy on the values that ml_dtypes gives."""

import ml_dtypes
import numpy as np
import pytest
from support import RANDOM

TYPES = {
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "i8": np.int8,
    "i4": ml_dtypes.int4,
}
COUNTS = [0, 131, 0, 1, 37, 0]
M, N, K = sum(COUNTS), 277, 330


def values(shape, dtype):
    return RANDOM.uniform(-6, 6, shape).astype(TYPES[dtype]).astype("f4")


def scaled(x, block, draw):
    """Random scales for blocks of `x`, and `x` times them."""
    rows, cols = x.shape[-2:]
    scales = draw((*x.shape[:-2], -(-rows // block[0]), -(-cols // block[1])))
    spread = scales.astype(float).repeat(block[0], -2).repeat(block[1], -1)
    return scales, x * spread[..., :rows, :cols]


def check_product(run, recipe, blocks, draw, is_grouped):
    a = values((M, K), recipe["dtype"]["a"])
    b = values((len(COUNTS), K, N) if is_grouped else (K, N), recipe["dtype"]["b"])
    a[M // 2] = 0
    inputs, exact = {"a": a, "b": b}, {"a": a.astype(float), "b": b.astype(float)}
    for name, block in blocks.items():
        inputs[f"{name}_scale"], exact[name] = scaled(inputs[name], block, draw)
    if is_grouped:
        recipe |= {"op": "grouped_gemm", "groups": {"list": "counts"}}
        inputs["group_list"] = np.array(COUNTS)
        parts = np.split(exact["a"], np.cumsum(COUNTS)[:-1])
        wanted = np.concatenate([part @ it for part, it in zip(parts, exact["b"], strict=True)])
    else:
        wanted = exact["a"] @ exact["b"]
    (c,) = run(recipe, **inputs)
    np.testing.assert_allclose(c, wanted, 0, 1e-5 * abs(wanted).max())
    assert not c[M // 2].any()


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize(
    ("a", "b"), [("f8e4m3", "f8e5m2"), ("f4e2m1", "f4e2m1"), ("f8e4m3", "f4e2m1")]
)
def test_microscaling(run, a, b, is_grouped):
    def draw(shape):
        return (2.0 ** RANDOM.integers(-5, 5, shape)).astype(ml_dtypes.float8_e8m0fnu)

    recipe = {"soc": "950PR", "dtype": {"a": a, "b": b, "c": "f32"}, "quant": "mx"}
    recipe["layout"] = {"b": "col_major"}
    check_product(run, recipe, {"a": (1, 32), "b": (32, 1)}, draw, is_grouped)


def floats(shape):
    return RANDOM.uniform(0.1, 2, shape).astype("f4")


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("soc", ["910B2", "950PR"])
def test_fp8_in_deepseeks_blocks(run, soc, is_grouped):
    blocks = {"a": (1, 128), "b": (128, 128)}
    recipe = {"soc": soc, "dtype": {"a": "f8e4m3", "b": "f8e4m3", "c": "f32"}, "quant": blocks}
    check_product(run, recipe, blocks, floats, is_grouped)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_w4a8_with_groups(run, is_grouped):
    recipe = {"dtype": {"a": "i8", "b": "i4", "c": "f32"}, "quant": {"group": 128}}
    check_product(run, recipe, {"b": (128, 1)}, floats, is_grouped)


@pytest.mark.parametrize(
    ("soc", "layout"), [("910B2", "col_major"), ("910B2", "row_major"), ("950PR", "col_major")]
)
def test_mxfp4_weights_beside_wide_activations(run, soc, layout):
    b = values((K + 1, N), "f4e2m1")
    scales, exact = scaled(b, (32, 1), lambda shape: 2.0 ** RANDOM.integers(-5, 5, shape))
    # Rows of the identity give every weight back, exactly.
    recipe = {
        "soc": soc,
        "dtype": {"a": "bf16", "b": "f4e2m1", "c": "f32"},
        "layout": {"b": layout},
    }
    (c,) = run(recipe | {"quant": {"group": 32}}, a=np.eye(K + 1), b=b, b_scale=scales)
    np.testing.assert_array_equal(c, exact)


@pytest.mark.parametrize("layout", ["col_major", "row_major"])
@pytest.mark.parametrize("b", ["i4", "i8"])
def test_whole_zero_points_round_each_weight_once(run, b, layout):
    weights = values((K, N), b)
    zeros = RANDOM.integers(-128, 128, (-(-K // 64), N))
    shifted = weights - zeros.repeat(64, 0)[:K]
    scales, exact = scaled(shifted, (64, 1), lambda shape: RANDOM.uniform(0, 1, shape).astype("f2"))
    recipe = {"dtype": {"a": "f16", "b": b, "b_zero": "i8"}, "layout": {"b": layout}}
    inputs = {"a": np.eye(K), "b": weights, "b_scale": scales, "b_zero": zeros}
    (c,) = run(recipe | {"quant": {"group": 64}}, **inputs)
    np.testing.assert_array_equal(c, exact.astype("f2"))
