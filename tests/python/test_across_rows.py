"""`swiglu` and `quantize_rows` against NumPy and ml_dtypes, fused and as launches of their own."""

import catlass_npu as npu
import ml_dtypes
import numpy as np
import pytest
from support import RANDOM, check

LARGEST = {"i8": 127, "f8e4m3": 448, "f8e5m2": 57344}
STORED = {"f8e4m3": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2}
EXPERT_STEPS = ["col_scale", "row_scale", "swiglu", "quantize_rows"]


def swiglu(x, *, interleaved=False):
    gate, up = (x[..., ::2], x[..., 1::2]) if interleaved else np.split(x, 2, -1)
    return gate * (1 + np.tanh(gate / 2)) / 2 * up


def check_quantised(c, scales, exact, dtype="i8"):
    """Each value is the rounding of one that is within f32's errors of the exact quotient."""
    wanted = abs(exact).max(-1) / LARGEST[dtype]
    np.testing.assert_allclose(scales, wanted, 1e-5)
    quotient = exact / np.where(wanted == 0, 1, wanted)[..., None]
    ends = [
        np.clip(quotient + side * 1e-5 * LARGEST[dtype], -LARGEST[dtype], LARGEST[dtype])
        for side in (-1, 1)
    ]
    low, high = (
        np.rint(it) if dtype == "i8" else it.astype(STORED[dtype]).astype(float) for it in ends
    )
    assert ((low <= c) & (c <= high)).all()
    assert not c[wanted == 0].any()


def operands(m, n, k):
    a, b = (RANDOM.uniform(-1, 1, shape).astype("f2") for shape in [(m, k), (k, n)])
    a[m // 2] = 0
    return a, b


def experts(counts, n, k):
    m, of_row = sum(counts), np.repeat(np.arange(len(counts)), counts)
    a = RANDOM.integers(-128, 128, (m, k), np.int8)
    a[m // 2] = 0
    weights = RANDOM.integers(-128, 128, (len(counts), n, k), np.int8)
    scales = {
        "col_scale": RANDOM.uniform(0.001, 0.01, (len(counts), n)).astype("f4"),
        "row_scale": RANDOM.uniform(0.001, 0.01, m).astype("f4"),
    }
    parts = np.split(a.astype(float), np.cumsum(counts)[:-1])
    sums = np.concatenate([part @ it.T for part, it in zip(parts, weights, strict=True)])
    exact = swiglu(sums * scales["col_scale"][of_row] * scales["row_scale"][:, None])
    return a, weights, scales, exact


@pytest.mark.parametrize("soc", ["910B2", "950PR", "910A"])
@pytest.mark.parametrize("pairing", ["halves", "interleaved"])
def test_swiglu_between_other_steps(run, soc, pairing):
    a, b = operands(131, 554, 75)
    bias, residual = RANDOM.uniform(-1, 1, 554).astype("f4"), operands(131, 1, 277)[0]
    recipe = {"soc": soc, "dtype": "f16", "epilogue": ["bias", {"swiglu": pairing}, "residual"]}
    (c,) = run(recipe, a=a, b=b, bias=bias, residual=residual)
    gated = swiglu(a.astype(float) @ b.astype(float) + bias, interleaved=pairing == "interleaved")
    np.testing.assert_allclose(c, gated + residual, 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("soc", "dtype"), [("910B2", "i8"), ("950PR", "f8e4m3"), ("950PR", "f8e5m2")]
)
@pytest.mark.parametrize("shape", [(67, 301, 45), (3, 20011, 8), (5, 1, 3)])
def test_quantised_rows_of_any_length(run, soc, dtype, shape):
    a, b = operands(*shape)
    recipe = {"soc": soc, "dtype": {"a": "f16", "c": dtype}, "epilogue": ["quantize_rows"]}
    check_quantised(*run(recipe, a=a, b=b), a.astype(float) @ b.astype(float), dtype)


def test_an_expert_layer_with_empty_groups(run):
    counts = [0, 131, 0, 1, 37, 0]
    a, weights, scales, exact = experts(counts, 278, 99)
    recipe = {
        "op": "grouped_gemm",
        "dtype": {"a": "i8", "group_list": "i64"},
        "groups": {"list": "counts"},
        "epilogue": EXPERT_STEPS,
    }
    check_quantised(*run(recipe, a=a, b=weights.mT, group_list=np.array(counts), **scales), exact)


@pytest.mark.parametrize("pairing", ["halves", "interleaved"])
def test_steps_that_no_kernel_fuses(pairing):
    a, b = operands(37, 150, 45)
    exact = swiglu(a.astype(float) @ b.astype(float), interleaved=pairing == "interleaved") + 1
    steps, scales = [{"swiglu": pairing}, {"shift": 1}], npu.empty(37, np.float32)
    check(npu.call("MatMul", a, b, epilogue=steps), exact.astype("f2"))
    c = npu.call("MatMul", a, b, epilogue=[*steps, "quantize_rows"], c_scale=scales)
    check_quantised(c.numpy(), scales.numpy(), exact)
    with pytest.raises(TypeError, match="must be an Array"):
        npu.call("MatMul", a, b, epilogue=["quantize_rows"], c_scale=np.zeros(37, "f4"))


def test_the_fused_expert_layer_is_faster_than_separate_launches(tmp_path):
    (tmp_path / "scaled_experts.yaml").write_text(
        "{op: grouped_gemm, dtype: {a: i8, b: i8, c: f32}, layout: {b: col_major}, groups: {list: counts},"
        " prologue: [prefetch], schedule: greedy, epilogue: [col_scale, row_scale]}"
    )
    npu.load_recipes(tmp_path)
    counts = [70, 0, 130, 56]
    a, weights, named, exact = experts(counts, 1024, 512)
    inputs = a, npu.asarray(weights).mT, np.array(counts)
    scales = npu.empty(len(a), np.float32)

    def product(steps, **options):
        return npu.call("GroupedMatMul", *inputs, list="counts", epilogue=steps, **named, **options)

    with npu.profile() as fused:
        c = product(EXPERT_STEPS, c_scale=scales)
    check_quantised(c.numpy(), scales.numpy(), exact)
    with npu.profile() as separate:
        wide = product(EXPERT_STEPS[:2], dtype=np.float32)
        c = npu.call("Epilogue", wide, epilogue=EXPERT_STEPS[2:], c_scale=scales)
    check_quantised(c.numpy(), scales.numpy(), exact)
    (record,) = fused.records
    assert record.unfused_epilogue is None
    assert record.simulated_us < sum(it.simulated_us for it in separate.records)
