"""Writes published measurements as the tables that `catlass-gen calibrate` reads, and checks the probes.

published.py BINARY DATA OUT

DATA has silicon.jsonl, silicon-wide.jsonl and other-timings.csv. OUT gets a2.csv, 950.csv and their recipes.
"""

import csv
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_PROBE_ERROR = 0.12
COLUMNS = ["recipe", "shape", "soc", "cores", "cache", "time_us", "group", "tile", "pattern"]
PROBES = {"copy_gm_to_l1_nd2nz": "read_l1", "copy_gm_to_ub": "read_ub", "gelu": "gelu"}
PATTERNS = {
    "whole matrix read 4 times": "repeated",
    "each column quarter read 4 times": "quarters",
    "every core reads all, same order": "together",
    "every core reads all, staggered": "staggered",
}

Row = dict[str, str]


def kernels(data: Path, out: Path) -> Iterator[Row]:
    files = [data / "silicon.jsonl", data / "silicon-wide.jsonl"]
    for line in [line for file in files for line in file.read_text().splitlines()]:
        case = json.loads(line)
        # The others hide scalar work or leave their tiling unstated, and are only good for an order.
        if case["use"] == "time":
            (out / f"{case['id']}.yaml").write_text(json.dumps(case["recipe"]))
            yield {
                **{key: str(case[key]) for key in ["cores", "cache", "time_us", "group"]},
                "recipe": case["id"],
                "shape": "x".join(map(str, case["shape"])),
                "soc": case["recipe"]["soc"],
            }


def probes(data: Path) -> Iterator[Row]:
    for row in csv.DictReader((data / "other-timings.csv").read_text().splitlines()):
        if row["op"] in PROBES:
            yield {
                "recipe": f"probe:{PROBES[row['op']]}",
                "shape": row["shapes"],
                # The same source's matrix examples ran on a 910B1.
                "soc": "Ascend950PR" if row["soc"].startswith("950") else "Ascend910B1",
                "time_us": row["time_us"],
                "group": "probes",
                "tile": row["tile"] or "1x8192",
                "pattern": PATTERNS.get(row["implementation"], "once"),
            }


def held(row: Row, out: Path) -> Row:
    """The row, on a chip whose start of a mixed launch is not fitted: every row that shows it has ten blocks or more."""
    chip = {"name": row["soc"], "extends": row["soc"], "bounds": {"mixed_launch_us": None}}
    (out / f"{row['soc']}.yaml").write_text(json.dumps(chip))
    return {**row, "soc": f"{row['soc']}.yaml"}


def write(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(rows)


def main(binary: str, data: Path, out: Path) -> bool:
    out.mkdir(parents=True, exist_ok=True)
    rows = [held(row, out) for row in [*kernels(data, out), *probes(data)]]
    write(out / "a2.csv", [row for row in rows if "950" not in row["soc"]])
    write(out / "950.csv", [row for row in rows if "950" in row["soc"]])
    write(out / "probes.csv", [row for row in rows if row["group"] == "probes"])

    command = [binary, "calibrate", str(out / "probes.csv"), "--report", "--json"]
    compared = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)[
        "rows"
    ]
    median: float = statistics.median(
        abs(row["before_us"] / row["time_us"] - 1) for row in compared
    )
    print(f"{len(compared)} probes: median error {median:.1%}")
    return median <= MOST_PROBE_ERROR


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])) else 1)
