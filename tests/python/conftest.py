import os
import subprocess
from pathlib import Path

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
