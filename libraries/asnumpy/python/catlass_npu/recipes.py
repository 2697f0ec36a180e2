"""Checks, profiles, tunes and exports recipes, as the `catlass-gen` commands of the same names do.

A recipe is a path, or a dict with a recipe's keys. Each function returns what its command prints
with `--json`, and its keyword arguments are the command's options. All times are simulated.

>>> import catlass_npu as npu
>>> recipe = {"dtype": "f16", "tile": {"l1": [128, 256, 256]}}
>>> npu.recipes.check(recipe)["ok"]
True
>>> npu.recipes.profile(recipe, (512, 512, 1024), advice="none")["time_us"] > 0
True
"""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _native

__all__ = ["check", "export", "profile", "tune"]

Path: TypeAlias = str | os.PathLike[str]
Recipe: TypeAlias = Path | Mapping[str, Any]
Sizes: TypeAlias = str | int | Sequence[int]
Cache: TypeAlias = Literal["cold", "warm"]
Report: TypeAlias = dict[str, Any]


def check(
    recipe: Recipe | Iterable[Recipe], *, soc: Path | None = None, templates: Path | None = None
) -> Report:
    """Checks a recipe, a folder of recipes, or a list of either.

    A recipe that breaks a rule raises nothing: `ok` is then false, and `diagnostics` says why.
    """
    return _run({"check": {"recipes": _sources(recipe)}}, soc, templates)


def profile(
    recipe: Recipe,
    shape: Sizes | None = None,
    *,
    shapes: Path | Iterable[Sizes] | None = None,
    groups: Sizes | None = None,
    filter: Sizes | None = None,
    stride: Sizes | None = None,
    padding: Sizes | None = None,
    dilation: Sizes | None = None,
    kv_heads: int | None = None,
    pitch: Mapping[str, int] | None = None,
    cores: int | None = None,
    cache: Cache = "cold",
    scalars: Mapping[str, float] | None = None,
    advice: Literal["none", "quick", "all"] = "quick",
    html: Path | None = None,
    trace: Path | None = None,
    csv: Path | None = None,
    soc: Path | None = None,
    templates: Path | None = None,
) -> Report:
    """Simulates a recipe's time at `shape`, such as `(m, n, k)` or `"1024x4096x512"`.

    `shapes` is a list of shapes or a CSV file of them. The report then has a profile for each
    under the key `shapes`. Raises `RecipeError` if the recipe breaks a rule.
    """
    options = {
        "conditions": {"cores": cores, "cache": cache},
        "scalars": _pairs("scalars", scalars),
        "advice": advice,
        "html": html,
        "trace": trace,
        "csv": csv,
    }
    problems = _problems(shape, shapes, groups, filter, stride, padding, dilation, kv_heads, pitch)
    call = {"recipe": _source(recipe), "problems": problems, "options": options}
    report = _run({"profile": call}, soc, templates)
    if shapes is not None and "shapes" not in report:
        # A list of one shape gives the same form as a longer list.
        return {"ok": True, "files": report.pop("files"), "shapes": [report]}
    return report


def tune(
    recipe: Recipe | None = None,
    shape: Sizes | None = None,
    *,
    shapes: Path | Iterable[Sizes] | None = None,
    model: Path | None = None,
    tokens: str | int | Iterable[int] = (),
    fused: bool = False,
    epilogues: bool = False,
    devices: int = 1,
    expert_parallel: bool = False,
    dtype: DTypeLike | None = None,
    groups: Sizes | None = None,
    filter: Sizes | None = None,
    stride: Sizes | None = None,
    padding: Sizes | None = None,
    dilation: Sizes | None = None,
    kv_heads: int | None = None,
    pitch: Mapping[str, int] | None = None,
    free: str | Iterable[str] = (),
    out: Path = "tuned",
    force: bool = False,
    variants: int | None = None,
    exhaustive: bool = False,
    exportable: bool = False,
    cores: int | None = None,
    cache: Cache = "cold",
    soc: Path | None = None,
    templates: Path | None = None,
) -> Report:
    """Finds the fastest recipes for some shapes or for a model, and writes them to `out`.

    `recipe` says what to compute, and which policy keys to keep. The default is an f16 GEMM.
    After Ctrl-C, the recipes for the shapes that are done are still written.
    """
    if isinstance(tokens, str):
        tokens = [int(count) for count in tokens.split(",")]
    workload = {
        "problems": _problems(
            shape, shapes, groups, filter, stride, padding, dilation, kv_heads, pitch
        ),
        "model": None if model is None else _model(model),
        "tokens": list(tokens) if isinstance(tokens, Iterable) else [tokens],
        "layout": {
            "fused": fused,
            "epilogues": epilogues,
            "devices": devices,
            "expert_parallel": expert_parallel,
        },
        "dtype": dtype,
    }
    options = {
        "free": free.split(",") if isinstance(free, str) else list(free),
        "out": out,
        "force": force,
        "variants": variants,
        "exhaustive": exhaustive,
        "exportable": exportable,
        "conditions": {"cores": cores, "cache": cache},
    }
    source = _source({"dtype": "f16"} if recipe is None else recipe)
    call = {"recipe": source, "workload": workload, "options": options}
    return _run({"tune": call}, soc, templates)


def export(
    recipe: Recipe | Iterable[Recipe],
    out: Path,
    *,
    to: Literal["ascendc", "catlass"] = "ascendc",
    nearest: bool = False,
    force: bool = False,
    soc: Path | None = None,
    templates: Path | None = None,
) -> Report:
    """Writes a recipe, a folder of recipes, or a list of either as a C++ project in `out`."""
    options = {"to": to, "out": out, "nearest": nearest, "force": force}
    return _run({"export": {"recipes": _sources(recipe), "options": options}}, soc, templates)


def _source(recipe: Recipe, name: str = "gemm") -> str | dict[str, str]:
    if isinstance(recipe, Mapping):
        # JSON is YAML. With a key on each line, a diagnostic can point at the key.
        lines = (f"{_to_json(key)}: {_to_json(value)}\n" for key, value in recipe.items())
        return {"name": name, "yaml": "".join(lines)}
    return _existing(recipe)


def _sources(recipes: Recipe | Iterable[Recipe]) -> list[str | dict[str, str]]:
    if isinstance(recipes, str | os.PathLike | Mapping):
        return [_source(recipes)]
    return [_source(recipe, f"gemm_{number}") for number, recipe in enumerate(recipes, 1)]


def _existing(path: Path) -> str:
    """Raises Python's own `FileNotFoundError` for an input that is missing."""
    os.stat(path)
    return os.fspath(path)


def _model(model: Path) -> str:
    """Text that has the form of a name on the hub need not be a path."""
    if isinstance(model, str) and model.count("/") == 1 and not model.endswith(".json"):
        return model
    return _existing(model)


def _pairs(argument: str, given: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    if not isinstance(given, Mapping | None):
        raise TypeError(f"`{argument}` takes a dict, not {given!r}")
    return list((given or {}).items())


def _problems(
    shape: Sizes | None,
    shapes: Path | Iterable[Sizes] | None,
    groups: Sizes | None,
    filter: Sizes | None,
    stride: Sizes | None,
    padding: Sizes | None,
    dilation: Sizes | None,
    kv_heads: int | None,
    pitch: Mapping[str, int] | None,
) -> dict[str, Any]:
    listed = [] if shape is None else [shape]
    table = None
    if isinstance(shapes, str | os.PathLike):
        table = _existing(shapes)
    elif shapes is not None:
        listed.extend(shapes)
        if any(isinstance(size, int | np.integer) for size in listed):
            raise TypeError("`shapes` takes a list of shapes; give a single shape as `shape`")
    details = {
        "groups": groups,
        "filter": filter,
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "kv_heads": kv_heads,
        "pitches": _pairs("pitch", pitch),
    }
    return {"shapes": listed, "table": table, "details": details}


def _to_json(value: object) -> str:
    def plain(other: object) -> object:
        if isinstance(other, np.generic | np.ndarray):
            return other.tolist()
        if isinstance(other, np.dtype) or (
            isinstance(other, type) and issubclass(other, np.generic)
        ):
            return np.dtype(other).name
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if isinstance(other, Mapping):
            return dict(other)
        raise TypeError(f"{other!r} is not a number, a string, a type, a path, a list or a dict")

    return json.dumps(value, default=plain, ensure_ascii=False)


def _run(call: dict[str, Any], soc: Path | None, templates: Path | None) -> Report:
    if isinstance(soc, os.PathLike) or (isinstance(soc, str) and soc.endswith((".yaml", ".yml"))):
        soc = _existing(soc)
    text, messages = _native.run_tool(_to_json({"soc": soc, "templates": templates, "call": call}))
    for message in messages:
        warnings.warn(message, stacklevel=3)
    report: Report = json.loads(text)
    return report
