"""`npu.recipes` gives what the command line's `--json` gives."""

import doctest
import json
import os
import signal
import threading
from pathlib import Path

import catlass_npu as npu
import numpy as np
import pytest

RECIPE = {"dtype": "f16", "tile": {"l1": [64, 128, 128]}, "epilogue": ["bias", {"scale": 0.5}]}
YAML = "dtype: f16\ntile: {l1: [64, 128, 128]}\nepilogue: [bias, scale: 0.5]\n"
TOO_LARGE = {"dtype": "f16", "tile": {"l1": [128, 256, 256], "l0": [128, 256, 512]}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gemm.yaml").write_text(YAML)


@pytest.fixture
def command(catlass_gen):
    return lambda line: timeless(json.loads(catlass_gen(*line.split(), "--json")))


def timeless(report):
    if "shapes" in report:
        report["shapes"] = [timeless(shape) for shape in report["shapes"]]
    return {key: value for key, value in report.items() if key != "host_seconds"}


def test_the_examples_in_the_docstring():
    assert doctest.testmod(npu.recipes) == (0, 4)


@pytest.mark.parametrize("recipe", [RECIPE, "gemm.yaml", Path("gemm.yaml")])
def test_a_dict_and_a_path_give_the_commands_report(command, recipe):
    assert npu.recipes.check(recipe, soc="910B3") == command("check gemm.yaml --soc 910B3")
    wanted = command("profile gemm.yaml --shape 96x200x300 --cache warm --cores 4 --pitch a=320")
    for shape in (96, 200, 300), "96x200x300", np.array([96, 200, 300]):
        got = npu.recipes.profile(recipe, shape, cache="warm", cores=4, pitch={"a": 320})
        assert timeless(got) == wanted


def test_several_shapes_come_from_a_list_or_a_table(command):
    Path("shapes.csv").write_text("m,n,k\n16,32,48\n64,64,64\n")
    wanted = command("profile gemm.yaml --shapes shapes.csv --advice none")
    for shapes in "shapes.csv", [(16, 32, 48), "64x64x64"]:
        assert timeless(npu.recipes.profile(RECIPE, shapes=shapes, advice="none")) == wanted
    one = npu.recipes.profile(RECIPE, shapes=[(16, 32, 48)], advice="none")
    assert timeless(one)["shapes"] == wanted["shapes"][:1]


def test_tune_and_export_write_the_commands_files(command):
    wanted = command("tune gemm.yaml --shape 32x48x64 --out theirs")
    got = npu.recipes.tune(RECIPE, (32, 48, 64), out="ours")
    assert json.dumps(timeless(got)).replace("ours/", "theirs/") == json.dumps(wanted)
    assert npu.load_recipes("ours") == ["gemm_32x48x64"]

    Path("gemm.yaml").write_text("dtype: f16")
    wanted = command("export gemm.yaml --to catlass --out theirs/cpp")
    got = npu.recipes.export({"dtype": "f16"}, "ours/cpp", to="catlass")
    assert json.dumps(got).replace("ours/", "theirs/") == json.dumps(wanted)
    assert Path("ours/cpp/kernels/gemm.cpp").is_file()


def test_a_sweep_may_use_numpys_integers_and_infinite_bounds():
    for rows in np.array([32, 64]):
        recipe = {
            "dtype": "f16",
            "tile": {"l1": [rows, 64, 64]},
            "epilogue": [{"clamp": [0, np.inf]}],
        }
        assert npu.recipes.check(recipe)["recipes"][0]["resolved"]["tile"]["l1"] == [rows, 64, 64]


def test_check_reports_a_broken_rule_and_the_other_tools_raise_it():
    report = npu.recipes.check(TOO_LARGE)
    assert not report["ok"]
    assert report["recipes"][0]["diagnostics"][0]["line"] == 2
    with pytest.raises(npu.RecipeError, match="L0"):
        npu.recipes.profile(TOO_LARGE, (64, 64, 64))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({}, ValueError, "no shape is given"),
        ({"shape": (64, 64)}, ValueError, "MxNxK"),
        ({"shape": (64, -1, 64)}, ValueError, "whole numbers"),
        ({"shape": "64 by 64"}, ValueError, "not a list of sizes"),
        ({"shape": (16, 16, 16), "cache": "hot"}, ValueError, "`cold` or `warm`"),
        ({"shape": (16, 16, 16), "cores": 0}, ValueError, "cores"),
        ({"shape": (16, 16, 16), "soc": "nonesuch"}, ValueError, "nonesuch"),
        ({"shape": (16, 16, 16), "html": "gemm.yaml"}, ValueError, "gemm.yaml"),
        ({"shape": (16, 16, 16), "html": "notes.txt"}, ValueError, r"\.html"),
        ({"shape": (16, 16, 16), "cores": -1}, ValueError, "`cores`"),
        ({"shape": (16, 16, 16), "advice": None}, ValueError, "`advice`"),
        ({"shape": (16, 16, 16), "scalars": {"alpha": np.inf}}, ValueError, "not finite"),
        ({"shape": (16, 16, 16), "pitch": "a=40"}, TypeError, "`pitch` takes a dict"),
        ({"shapes": (16, 16, 16)}, TypeError, "list of shapes"),
        ({"shape": {16}}, TypeError, "not a number"),
    ],
)
def test_a_bad_argument_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        npu.recipes.profile("gemm.yaml", **arguments)
    assert Path("gemm.yaml").read_text() == YAML


@pytest.mark.parametrize(
    "call",
    [
        lambda: npu.recipes.check("nonesuch.yaml"),
        lambda: npu.recipes.check(RECIPE, soc="nonesuch.yaml"),
        lambda: npu.recipes.profile(RECIPE, shapes="nonesuch.csv"),
        lambda: npu.recipes.tune(model="nonesuch.json", tokens="1,2"),
    ],
)
def test_a_missing_file_is_an_os_error(call):
    with pytest.raises(FileNotFoundError):
        call()


def test_unnamed_dicts_are_numbered_and_may_use_numpys_types():
    types = [npu.float16, npu.bfloat16, np.dtype("int8")]
    recipes = npu.recipes.check([{"dtype": dtype} for dtype in types])["recipes"]
    found = [(it["name"], it["ok"], it["resolved"]["dtype"]["a"]) for it in recipes]
    assert found == [("gemm_1", True, "f16"), ("gemm_2", True, "bf16"), ("gemm_3", True, "i8")]


def test_a_models_options_need_a_model():
    with pytest.raises(ValueError, match="need --model"):
        npu.recipes.tune(RECIPE, (16, 16, 16), devices=2)


def test_notes_become_warnings():
    Path("shapes.csv").write_text("m,n,k,activation\n16,32,48,gelu\n")
    with pytest.warns(UserWarning, match="`activation` is not read"):
        npu.recipes.profile(RECIPE, shapes="shapes.csv", advice="none")


def test_ctrl_c_stops_the_tuner():
    shapes = [(4096, 4096, 4096 + 64 * step) for step in range(12)]
    # A job that was started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        npu.recipes.tune(shapes=shapes)
    assert len(list(Path("tuned").glob("*.yaml"))) < len(shapes)
