"""Follows the README and the tutorial as a reader would: `manual.py PROGRAMS`.

A block whose first line is a comment with a path is saved there, and a `diff` block changes the last
such file. Each line of an `sh` block is run, and so is the `$` line of a `text` block, whose output must
be the rest of that block. A command must succeed, unless its comment starts with "fails", and must
print whatever its comment says that it "prints".
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# `.ci/run` has run it.
TESTS = "cargo test --workspace"


class Reader:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.folder, self.environment = folder, environment
        self.last_file = Path()

    def follow(self, page: Path) -> None:
        for language, block in re.findall(
            r"^```(\w+).*\n((?:.*\n)*?)```", page.read_text(), re.MULTILINE
        ):
            first, *rest = block.splitlines()
            if language == "sh":
                for line in first, *rest:
                    self.run(line)
            elif language == "text":
                shown = self.shell(first.removeprefix("$ ")).stdout
                assert shown.strip().startswith("\n".join(rest)), shown
            elif language == "diff":
                old, new = (line[1:] for line in block.splitlines())
                self.last_file.write_text(self.last_file.read_text().replace(old, new))
            else:
                self.last_file = self.folder / first.split()[1]
                self.last_file.parent.mkdir(exist_ok=True)
                self.last_file.write_text(block)

    def run(self, line: str) -> None:
        command, _, comment = (part.strip() for part in line.partition("#"))
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
        elif command != TESTS:
            done = self.shell(command)
            assert done.returncode == int(comment.startswith("fails")), done.stdout
            assert comment.partition("prints ")[2] in done.stdout, done.stdout

    def shell(self, command: str) -> subprocess.CompletedProcess[str]:
        print("$", command, flush=True)
        return subprocess.run(
            command,
            shell=True,
            check=False,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


def main(programs: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "catlass-gen")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        # Installing builds without optimisation, to be quick. The programs that then run are optimised ones.
        environment = os.environ | {
            "CARGO_INSTALL_ROOT": scratch,
            "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
            "CARGO_TARGET_DIR": str(programs.parent / "outside"),
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        }
        for page in "README.md", "docs/tutorial.md":
            Reader(clone, environment).follow(ROOT / page)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
