"""An epilogue that no kernel fuses starts from the sums themselves, and rounds once."""

import catlass_npu as npu
import numpy as np
import pytest
from support import RANDOM, check

# Sums of these are exact in f32 and too large for f16. A power of two brings them back.
SHRINK = 2.0**-10


def large(shape, dtype=np.float16):
    return RANDOM.integers(60, 128, shape).astype(dtype)


def rounded(exact, dtype):
    return np.asarray(exact, np.float32).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float16, npu.bfloat16])
@pytest.mark.parametrize(
    ("left", "right"), [((5, 40), (40, 7)), ((2, 5, 40), (2, 40, 7)), ((40,), (40, 7))]
)
def test_products(dtype, left, right):
    a, b, bias = large(left, dtype), large(right, dtype), np.full(7, -300.0)
    found = npu.call("MatMul", a, b, epilogue=[{"scale": SHRINK}, "bias"], bias=bias)
    exact = a.astype(float) @ b.astype(float) * SHRINK + bias
    check(found, rounded(exact, dtype), exactly=True)


def test_other_operators():
    a, c, steps = large((40, 40)), large((40, 40)), [{"scale": SHRINK}]
    wide = a.astype(float)
    for found, exact in [
        (npu.call("Gemm", a, a, c, alpha=2.0, beta=4.0, epilogue=steps), 2 * wide @ wide + 4 * c),
        (npu.call("Mul", a * 8, a * 8, epilogue=steps), 64 * wide * wide),
        (npu.call("ReduceSum", a, epilogue=steps), wide.sum(keepdims=True)),
    ]:
        check(found, rounded(exact * SHRINK, np.float16), exactly=True)


@pytest.mark.parametrize("dtype", [np.float16, npu.bfloat16])
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("bias", [None, np.arange(4) * 1024])
def test_convolutions(dtype, groups, bias):
    x, w = large((2, 6, 4, 5), dtype), large((4, 6 // groups, 3, 3), dtype)
    patches = np.lib.stride_tricks.sliding_window_view(x.astype(float), (3, 3), (2, 3))
    by_group = patches.reshape(2, groups, -1, 2, 3, 3, 3), w.reshape(groups, -1, *w.shape[1:])
    exact = np.einsum("ngchwrs,gocrs->ngohw", *(it.astype(float) for it in by_group))
    exact = exact.reshape(2, 4, 2, 3) + (0 if bias is None else bias[:, None, None])
    b = None if bias is None else bias.astype(dtype)
    found = npu.call("Conv2D", x, w, b, group=groups, epilogue=[{"scale": SHRINK}])
    check(found, rounded(exact * SHRINK, dtype), exactly=True)
    found = npu.call("Conv2D", x, w, b, group=groups, saturate=True, dtype=np.float16)
    check(found, np.full(exact.shape, 65504, np.float16), exactly=True)


@pytest.mark.parametrize("is_n_by_k", [False, True])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("narrow", [npu.int4, np.int8])
def test_weights_with_scales_for_groups(is_n_by_k, has_zeros, narrow):
    a, b = large((3, 300)), RANDOM.integers(4, 8, (300, 10))
    scales, zeros = (
        2.0 ** RANDOM.integers(0, 3, (3, 10)),
        RANDOM.integers(0, 3, (3, 10)) * has_zeros,
    )
    weights = npu.asarray(b.T.astype(narrow)).T if is_n_by_k else b.astype(narrow)
    named = {"b_scale": scales.astype("f2"), "b_zero": zeros.astype("f2") if has_zeros else None}
    found = npu.call("MatMul", a, weights, group_size=128, epilogue=[{"scale": SHRINK}], **named)
    group = np.arange(300) // 128
    exact = a.astype(float) @ ((b - zeros[group]) * scales[group]) * SHRINK
    check(found, rounded(exact, np.float16), exactly=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (np.int8, np.int8),
        (np.int8, npu.int4),
        (np.float16, np.int8),
        (npu.bfloat16, npu.float8_e5m2),
        (npu.float8_e4m3fn, npu.float8_e4m3fn),
    ],
)
def test_a_bias_of_floats_follows_the_scales_of_a_quantised_product(left, right):
    a, b = large((5, 256), left), RANDOM.integers(4, 8, (256, 6)).astype(right)
    columns, rows = (2.0 ** -RANDOM.integers(4, 9, size) for size in (6, 5))
    named = {"col_scale": columns, "row_scale": rows, "bias": np.arange(6) / 8}
    found = npu.call("MatMul", a, b, epilogue=list(named), dtype=np.float16, **named)
    exact = a.astype(float) @ b.astype(float) * columns * rows[:, None] + named["bias"]
    check(found, rounded(exact, np.float16), exactly=True)


def test_integer_sums_keep_every_bit_through_a_bias():
    a, bias = large((3, 32), np.int8), np.array([2**30 + 1, -(2**30), 7])
    found = npu.call("MatMul", a, a.T, epilogue=["bias", "relu"], bias=bias)
    check(found, np.maximum(a.astype(int) @ a.T + bias, 0), exactly=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_only_the_last_rounding_saturates(dtype):
    most = np.finfo(dtype).max
    a, b = np.array([[most], [-np.inf], [np.nan], [1]], dtype), np.array([[4]], dtype)
    for steps, wanted in [([], [most, -most, 0, 4]), ([{"scale": -2}], [-most, most, 0, -8])]:
        found = npu.call("MatMul", a, b, saturate=True, epilogue=steps)
        check(found[:, 0], np.array(wanted, dtype), exactly=True)
    found = npu.call("MatMul", a[1:], b, saturate=True, epilogue=[{"scale": 0.5}, {"shift": 1}])
    check(found[:, 0], np.array([-most, 0, 3], dtype), exactly=True)


@pytest.mark.parametrize(("groups", "channels", "filters"), [(5120, 1, 1), (32, 4, 3), (3, 17, 40)])
def test_groups_take_no_more_launches_than_one(groups, channels, filters):
    x = RANDOM.integers(-3, 4, (1, groups * channels, 2, 5)).astype("f2")
    w = RANDOM.integers(-3, 4, (groups * filters, channels, 2, 3)).astype("f2")
    with npu.profile() as profile:
        found = npu.call("Conv2D", x, w, group=groups)
    patches = np.lib.stride_tricks.sliding_window_view(x, (2, 3), (2, 3))
    by_group = (
        patches.reshape(groups, channels, 3, 2, 3),
        w.reshape(groups, filters, channels, 2, 3),
    )
    exact = np.einsum("gcwrs,gocrs->gow", *(it.astype(float) for it in by_group))
    check(found, exact.reshape(1, -1, 1, 3).astype("f2"), exactly=True)
    # One for the convolution, and one for the layout of each tensor.
    assert sum(len(record.launches) for record in profile.records) <= 4
