"""Calls by name, a user's recipes, profiles, chips and threads."""

import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import catlass_npu as npu
import numpy as np
import pytest
from conftest import ROOT
from support import check, values

A, B = values((20, 32), np.float16), values((32, 24), np.float16)
PRODUCT = A.astype(np.float32) @ B.astype(np.float32)


def recorded(*arguments, **options):
    with npu.profile() as profile:
        result = npu.call(*arguments, **options)
    (record,) = profile.records
    return result, record


def run_alone(code, cwd=None):
    """In a process of its own, whose registry the other tests do not see."""
    subprocess.run([sys.executable, "-c", code], cwd=cwd, check=True, timeout=600)


def test_optional_inputs_go_by_place_or_by_name():
    x, bias = values((2, 8)), values(8)
    wanted = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * 2
    check(npu.call("LayerNorm", x, 2.0, bias, epsilon=0), wanted + bias)
    check(npu.call("LayerNorm", x, 2.0, bias=npu.asarray(bias), epsilon=0), wanted + bias)
    check(npu.call("LayerNorm", x, 2.0, None, epsilon=0), wanted)
    for axes in [1, [-1], np.array([1]), npu.asarray([1])]:
        check(npu.call("ReduceSum", x, axes, keepdims=False), x.sum(1))
        check(npu.call("ReduceSum", x, axes=axes), x.sum(1, keepdims=True))
    for to in [10, "f16", "float16", npu.float16]:
        check(npu.call("Cast", x, to=to), x.astype(np.float16), exactly=True)


def test_the_output_can_be_chosen():
    check(npu.call("MatMul", A, B, dtype=npu.float32), PRODUCT)
    out = npu.zeros((24, 20)).T
    assert npu.call("MatMul", A, B, out=out) is out
    check(out, PRODUCT)


def test_a_call_writes_through_a_negative_step_and_never_to_a_broadcast():
    out = npu.zeros(A.shape, A.dtype)
    npu.call("Neg", A, out=out[::-1])
    check(out, -A[::-1])
    with pytest.raises(ValueError, match="read-only"):
        npu.call("Neg", A, out=npu.broadcast_to(out, A.shape))
    cache, token = npu.zeros((2, 1, 4, 8)), npu.ones((1, 1, 1, 8))
    for view in [npu.broadcast_to(cache, cache.shape), cache[::-1]]:
        with pytest.raises(ValueError, match="read-only|negative step"):
            npu.call("KvCacheWrite", view, token, [[0]], [1])


def test_the_loss_scale_reaches_its_operators():
    npu.set_loss_scale(8)
    check(npu.call("LossScale", A), A * 8)
    check(npu.call("LossUnscale", A), A / 8)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: npu.call("Sofmax", A), ValueError, "did you mean `Softmax`"),
        (lambda: npu.call("Softmax", A, axes=0), ValueError, "did you mean `axis`"),
        (lambda: npu.call("Softmax", A, axis=2), ValueError, "has no axis 2"),
        (lambda: npu.call("Softmax", A, axis=0.5), ValueError, "takes a whole number"),
        (lambda: npu.call("Softmax", A, axis={}), TypeError, "must be a number"),
        (lambda: npu.call("Softmax", A, backend="nobody"), ValueError, "unknown backend"),
        (lambda: npu.call("Softmax", A, A), TypeError, "wrong number of inputs"),
        (lambda: npu.call("Max"), TypeError, "wrong number of inputs"),
        (lambda: npu.call("Softmax", [1, 2]), npu.NoKernelError, "rejected: it takes f32"),
        (lambda: npu.call("Add", A, PRODUCT), ValueError, "differ in type"),
        (lambda: npu.call("ReduceSum", A, [0], axes=[1]), TypeError, "given twice"),
        (lambda: npu.call("LayerNorm", A, A[0], bais=A[0]), ValueError, "unknown input `bais`"),
        (lambda: npu.call("Gather", A, [20]), IndexError, "only 20"),
        (lambda: npu.call("MatMul", A, B, epilogue=["gleu"]), ValueError, "none of the steps"),
        (lambda: npu.call("MatMul", A, B, epilogue=["bias"]), ValueError, "needs the input"),
        (
            lambda: npu.call("MatMul", A.T, A, backend="catlass", dtype="int8"),
            TypeError,
            "no kernel",
        ),
    ],
)
def test_a_mistake_is_an_ordinary_exception_and_the_next_call_works(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
    check(npu.call("Neg", A), -A)


def test_a_profile_shows_what_ran_and_why():
    before = npu.get_device().simulated_us
    with npu.profile() as outer:
        _, routed = recorded("MatMul", A, B)
        result, forced = recorded("MatMul", npu.asarray(A.T).T, B, backend="ops-nn")
    npu.ones(2)
    check(result, PRODUCT.astype(np.float16))
    assert outer.records == [routed, forced]
    assert 0 < outer.simulated_us < npu.get_device().simulated_us - before

    assert (routed.operator, routed.library, routed.is_fallback) == ("MatMul", "catlass", False)
    reasons = {it.kernel: (it.rejected, it.outranked) for it in routed.candidates}
    assert reasons[routed.kernel] == (None, None)
    assert reasons["gemm_f32_f32"] == ("it takes A as f32, not f16", None)
    assert reasons["matmul"] == (None, "its priority is lower")
    assert [launch.name for launch in forced.launches] == ["copy", "f16_kn"]
    assert "matmul (ops-nn)" in str(outer) and "simulated µs" in str(outer)
    assert "rejected: the backend `ops-nn` is forced" in outer.explain()


def test_an_epilogue_is_fused_if_a_kernel_has_it():
    bias = values(24)
    fused, record = recorded("MatMul", A, B, epilogue=["bias", "relu"], bias=bias)
    check(fused, np.maximum(PRODUCT + bias, 0).astype(np.float16))
    assert (record.kernel, record.unfused_epilogue) == ("gemm_bias_relu", None)

    steps = [{"scale": 0.5}, {"clamp": [-1, 2]}, {"linear_combination": [2, -1]}]
    apart, record = recorded("MatMul", A, B, epilogue=steps, c_in=PRODUCT, dtype="float32")
    check(apart, np.clip(PRODUCT / 2, -1, 2) * 2 - PRODUCT)
    assert (record.is_fallback, record.unfused_epilogue) == (True, "epilogue")


def test_a_loaded_recipe_serves_its_requests(tmp_path):
    register = "register: {library: mine}\n"
    gated = 'dtype: f16\nepilogue: [{expr: "x * gate"}]\ninputs: {gate: per_column}\n'
    (tmp_path / "gated.yaml").write_text(gated + register)
    (tmp_path / "quick.yaml").write_text("dtype: hf32\n" + register)
    assert npu.load_recipes(tmp_path) == ["gated", "quick"]

    gate = values(24)
    result, record = recorded("MatMul", A, B, epilogue=[{"expr": "x*gate"}], gate=gate)
    check(result, (PRODUCT * gate).astype(np.float16))
    assert (record.kernel, record.library) == ("gated", "mine")
    result, record = recorded("MatMul", A.astype("f4"), B.astype("f4"), hf32=True)
    check(result, PRODUCT)
    assert record.kernel == "quick"


def test_a_loaded_recipe_shadows_the_shipped_one(tmp_path):
    (tmp_path / "gemm_f32_f32.yaml").write_text("dtype: f32\ntile: {l1: [16, 16, 16]}\n")
    code = """
import catlass_npu as npu
a = npu.ones((64, 64))
with npu.profile() as profile:
    a @ a
    npu.load_recipes(".")
    assert (a @ a).tolist() == [[64] * 64] * 64
old, new = profile.records
assert old.kernel == new.kernel == "gemm_f32_f32"
assert len(old.candidates) == len(new.candidates)
assert (old.launches[0].blocks, new.launches[0].blocks) == (1, 16)
"""
    run_alone(code, tmp_path)


def test_a_rejected_recipe_raises_its_diagnostics_and_none_is_loaded(tmp_path):
    (tmp_path / "fine.yaml").write_text("dtype: f16\n")
    (tmp_path / "large.yaml").write_text("dtype: f16\ntile:\n  l0: [128, 256, 128]\nbuffering: 2\n")
    with pytest.raises(npu.RecipeError, match=r"(?s)L0B overflows.*large.yaml:3.*help"):
        npu.load_recipes(str(tmp_path))
    with pytest.raises(ValueError, match="unknown variant `fine`"):
        npu.call("MatMul", A, B, variant="fine")
    with pytest.raises(FileNotFoundError):
        npu.load_recipes(tmp_path / "missing")


def test_arrays_stay_on_their_chip():
    here = npu.asarray(A)
    with npu.use_device("950pr") as device:
        there = npu.asarray(B)
        assert (here + 1).device == here.device
    assert there.device == device == npu.Device("Ascend950PR") != npu.get_device()
    with pytest.raises(ValueError, match="on Ascend910B2 and Ascend950PR"):
        here @ there
    assert (A @ there).device == device
    check(here.to_device(device) @ there, PRODUCT.astype(np.float16))
    with pytest.raises(npu.NoKernelError, match="Ascend910A has no bf16"):
        npu.exp(npu.asarray([1], npu.bfloat16, device="Ascend910A"))
    with pytest.raises(ValueError, match="unknown SoC"):
        npu.set_device("Ascend9")


@pytest.mark.parametrize("soc", npu.socs())
def test_every_chip_can_be_the_default(soc):
    before = npu.get_device()
    npu.set_device(soc)
    try:
        result = (npu.asarray(A) @ B).max(0) + npu.ones(24, npu.float16)
    finally:
        npu.set_device(before)
    assert result.device.name == soc
    check(result, PRODUCT.astype(np.float16).max(0) + 1)


def test_a_soc_file_is_a_chip_and_memory_comes_back(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "format: 1\nextends: Ascend910B2\nname: Mine\ncube_cores: 2\n"
    )
    a = npu.ones((512, 512), device=tmp_path / "mine.yaml")
    device, view = a.device, a[1:]
    with npu.profile() as profile:
        a @ a
    assert (device.name, profile.records[0].launches[0].blocks) == ("Mine", 2)
    del a
    assert device.memory_used == 512 * 512 * 4
    del view
    assert device.memory_used == 0


def test_threads_keep_their_results_errors_and_profiles_apart():
    shared, checked = npu.zeros(3, npu.int32), npu.zeros(3, int)

    def work(number):
        with npu.use_device(["Ascend910B2", "Ascend950PR"][number % 2]), npu.profile() as profile:
            for _ in range(10):
                check(npu.asarray(A) @ B * number, PRODUCT.astype(np.float16) * number)
                with pytest.raises(IndexError, match=f"is {number + 3},"):
                    shared[[number + 3]]
                npu.add(shared, 1, out=shared)
        for _ in range(10):
            npu.add(checked, 1, out=checked)
        return [record.operator for record in profile.records]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [["MatMul", "Mul", "Add"] * 10] * 6
    check(shared, [60] * 3)
    check(checked, [60] * 3)


def test_python_runs_while_the_simulator_works():
    # With so long an interval, this thread only gets the GIL when the other gives it up.
    a, interval, states = npu.ones((1024, 1024)), sys.getswitchinterval(), []
    has_started, was_seen = threading.Event(), threading.Event()

    def work():
        has_started.set()
        for _ in range(100):
            if not was_seen.is_set():
                a @ a
        states.append("finished")

    sys.setswitchinterval(1000)
    try:
        (thread := threading.Thread(target=work)).start()
        has_started.wait()
        states.append("seen")
        was_seen.set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert states == ["seen", "finished"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_fork_gets_an_error_and_does_not_hang():
    run_alone("""
import os, catlass_npu as npu
npu.ones(2)
if os.fork() == 0:
    try:
        npu.ones(2)
    except RuntimeError as error:
        os._exit(0 if "spawn" in str(error) else 1)
    os._exit(1)
assert os.wait()[1] == 0
""")


def test_the_examples_of_the_manual_run():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    examples = re.findall(r"(?s)```python\n(.*?)```", page)
    assert examples
    run_alone("\n".join(examples), ROOT)
