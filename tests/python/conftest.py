import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"


@pytest.fixture(scope="session")
def catlass_gen():
    """Runs the program that `cargo test` or `cargo build` has built."""
    binary = PROGRAMS / "catlass-gen"

    def run(*arguments, cwd=None):
        return subprocess.run(
            [binary, *arguments], cwd=cwd, check=True, stdout=subprocess.PIPE
        ).stdout

    return run


@pytest.fixture
def run(catlass_gen, tmp_path):
    """Runs a recipe on arrays, and gives its outputs."""

    def run(recipe, *options, **inputs):
        (tmp_path / "r.yaml").write_text(json.dumps(recipe))
        for name, values in inputs.items():
            np.save(tmp_path / name, values)
        outputs = ["c", "c_scale"] if "quantize_rows" in recipe.get("epilogue", []) else ["c"]
        files = [f"--input={name}={name}.npy" for name in inputs]
        files += [f"--output={name}={name}.npy" for name in outputs]
        catlass_gen("run", "r.yaml", *options, *files, cwd=tmp_path)
        return [np.load(tmp_path / f"{name}.npy") for name in outputs]

    return run
