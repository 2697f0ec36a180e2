"""The project's kernels as PyTorch operators, for torch_npu.

Every product also takes these keywords:

- `epilogue`: the steps as in the recipe, such as `"bias, gelu"`, with each input by its name.
- `out_dtype`: by default that of the first recipe that can take the call.
- `recipe`: forces one by name, whose epilogue is then the default. Only this selects hf32.
- `saturates`, `group_size`, `alpha`, `beta`: as in the C API.

With `quantize_rows`, a function returns C and the scales of its rows.

The operators have shapes for `torch.compile` and `torch.export`, and no gradients.
"""

from typing import Any, Literal

import torch

from ._attention import attend
from ._library import RECIPES, Grouping, Layout, Recipe, Role, quantises
from ._operator import output_shape, product
from ._tensors import DTYPES, runs_down, scales_shape, sides, torch_dtype

__all__ = ["attention", "conv2d", "grouped_matmul", "linear", "matmul"]

_Pair = int | tuple[int, int]
_Result = torch.Tensor | tuple[torch.Tensor, torch.Tensor]


def matmul(a: torch.Tensor, b: torch.Tensor, **options: Any) -> _Result:
    """`a @ b`, for matrices or for batches along one more axis. A matrix serves a whole batch."""
    if a.dim() not in (2, 3) or b.dim() not in (2, 3):
        raise ValueError(f"`a` and `b` have two or three axes, not {a.dim()} and {b.dim()}")
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return _call(a.expand(*batch, -1, -1), b.expand(*batch, -1, -1), **options)


def linear(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, **options: Any
) -> _Result:
    """As `torch.nn.functional.linear`. An input with a row for each of x's has one axis for them."""
    if x.dim() == 0 or weight.dim() != 2:
        raise ValueError(f"`x` has an axis, and `weight` two, not {x.dim()} and {weight.dim()}")
    rows = x.unsqueeze(0).flatten(0, -2)
    y = _call(rows, weight.mT, **_with_bias(bias, options))
    if isinstance(y, tuple):
        return y[0].reshape(*x.shape[:-1], y[0].shape[-1]), y[1].reshape(x.shape[:-1])
    return y.reshape(*x.shape[:-1], y.shape[-1])


def grouped_matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    group_list: torch.Tensor,
    *,
    along: Literal["m", "k"] = "m",
    has_counts: bool = False,
    **options: Any,
) -> _Result:
    """`group_list` has each group's end, or with `has_counts` its size. Only the kernel reads it, so
    its entries are not checked. Rows after the last group are zero."""
    is_vector = group_list.dim() == 1 and group_list.shape[0] > 0
    if group_list.dtype not in (torch.int32, torch.int64) or not is_vector:
        raise ValueError("`group_list` must be a vector of int32 or int64, with at least one entry")
    if along not in ("m", "k"):
        raise ValueError(f"`along` is m or k, not {along!r}")
    stack = group_list.shape if along == "m" else ()
    if a.dim() != 2 or b.dim() < 2 or b.shape[:-2] != stack:
        wanted = "[groups, k, n]" if stack else "[k, n]"
        raise ValueError(f"`a` is [m, k] and `b` {wanted}, not {list(a.shape)} and {list(b.shape)}")
    grouping = Grouping.ALONG_M if along == "m" else Grouping.ALONG_K
    return _call(a, b, group_list, grouping, has_counts, **options)


def conv2d(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: _Pair = 1,
    padding: _Pair = 0,
    dilation: _Pair = 1,
    groups: int = 1,
    **options: Any,
) -> _Result:
    """As `torch.nn.functional.conv2d`. `channels_last` tensors go to recipes for nhwc."""
    if x.dim() != 4 or weight.dim() != 4:
        raise ValueError(f"`x` and `weight` have four axes, not {x.dim()} and {weight.dim()}")
    pairs = [(it, it) if isinstance(it, int) else it for it in (stride, dilation, padding, padding)]
    window = [size for pair in pairs for size in pair]
    if len(window) != 8 or min(window[:4]) < 1 or min(window) < 0:
        raise ValueError(
            "`stride` and `dilation` are one or two numbers from 1, and `padding` from 0"
        )
    if groups < 1:
        raise ValueError(f"`groups` is at least 1, not {groups}")
    window.append(groups)
    return _call(x, weight, None, Grouping.NONE, False, window, **_with_bias(bias, options))


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    softcap: float = 0.0,
    lengths: torch.Tensor | None = None,
    block_table: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    recipe: str | None = None,
) -> torch.Tensor:
    """For tensors of [batch, heads, tokens, d]. Causal queries are the last tokens of their sequence.
    With `block_table`, k and v are caches of [pages, heads, tokens, d]. Only the kernel reads it and
    `lengths`, so their entries are not checked."""
    if any(it.dim() != 4 for it in (q, k, v)):
        raise ValueError("`q`, `k` and `v` are [batch, heads, tokens, d]")
    if not {q.dtype, k.dtype, v.dtype, out_dtype or q.dtype} <= DTYPES.keys():
        raise TypeError("attention takes and gives float16, bfloat16 or float32")
    has_batch = block_table is not None or k.shape[0] == q.shape[0]
    if not has_batch or k.shape[:3] != v.shape[:3] or k.shape[3] != q.shape[3] or k.shape[1] == 0:
        raise ValueError(
            f"`k` and `v` of {list(k.shape)} and {list(v.shape)} do not suit `q`, {list(q.shape)}"
        )
    for name, entries, axes in (("lengths", lengths, 1), ("block_table", block_table, 2)):
        found = None if entries is None else (entries.dtype, entries.dim(), entries.shape[:1])
        if found not in (None, (torch.int32, axes, q.shape[:1])):
            raise ValueError(
                f"`{name}` must be int32, with {axes} axes of which the first is the batch"
            )
    if scale == 0:
        raise ValueError("`scale` cannot be 0")
    y: torch.Tensor = attend(
        q,
        k,
        v,
        out_dtype or q.dtype,
        lengths,
        block_table,
        is_causal,
        scale or 0.0,
        softcap,
        recipe,
    )
    return y


def _with_bias(bias: torch.Tensor | None, options: dict[str, Any]) -> dict[str, Any]:
    if bias is None:
        return options
    return {"bias": bias, **({} if "recipe" in options else {"epilogue": "bias"}), **options}


def _steps(epilogue: str) -> str:
    return "".join([letter for letter in epilogue if letter not in " \"'"])


def _call(
    a: torch.Tensor,
    b: torch.Tensor,
    group_list: torch.Tensor | None = None,
    grouping: int = Grouping.NONE,
    has_counts: bool = False,
    window: list[int] | None = None,
    /,
    *,
    epilogue: str | None = None,
    out_dtype: torch.dtype | None = None,
    recipe: str | None = None,
    saturates: bool = False,
    group_size: int = 0,
    alpha: float = 1.0,
    beta: float = 1.0,
    **inputs: torch.Tensor,
) -> _Result:
    tensors = {"a": a, "b": b, **inputs}
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"`{name}` is no option, and as an input it must be a tensor")
        if tensor.dtype not in DTYPES:
            raise TypeError(f"`{name}` is {tensor.dtype}, which no kernel takes")
    output_shape(a, b, 0, window or [])

    def obstacle(known: Recipe) -> str:
        is_attention = any(it.role == Role.VALUES for it in known.parameters.values())
        if is_attention or (known.grouping, known.is_convolution) != (grouping, bool(window)):
            return "it is for another kind of product"
        if (recipe is None or epilogue is not None) and _steps(known.epilogue) != _steps(
            epilogue or ""
        ):
            return f"its epilogue is [{known.epilogue}]"
        for name, wanted in known.parameters.items():
            if wanted.role == Role.SCALES_OF_C:
                continue
            given = out_dtype if name == "c" else tensors[name].dtype if name in tensors else None
            if given is None and name not in ("c", "b_zero") and (name, beta) != ("c_in", 0):
                return f"it needs `{name}`"
            if given not in (None, torch_dtype(wanted.dtype)):
                return f"it takes `{name}` as {torch_dtype(wanted.dtype)}"
            if wanted.role in (Role.PER_BLOCK_OF_A, Role.PER_BLOCK_OF_B):
                shape = scales_shape(known, name, sides(a)[0], sides(b)[1], sides(a)[1])
                if tuple(tensors[name].shape[-2:]) != shape:
                    return f"it takes `{name}` as {shape[0]} x {shape[1]}"
        for name in inputs:
            if name not in known.parameters or known.parameters[name].role <= Role.SCALES_OF_C:
                return f"it does not read `{name}`"
        return "it stores C in blocks, or as i4" if _has_no_tensor(known) else ""

    named = [known for known in RECIPES if recipe in (None, known.name)]
    if not named:
        raise ValueError(f"there is no recipe `{recipe}`, only {[it.name for it in RECIPES]}")
    able = [known for known in named if not obstacle(known)]
    if not able:
        reasons = "".join([f"\n  {known.name}: {obstacle(known)}" for known in named])
        raise NotImplementedError(f"no recipe can serve the call:{reasons}")
    # The output's type and layout follow a recipe that takes B as it is stored, if there is one.
    is_down = runs_down(b.flatten(2).mT if window else b)
    fitting = [
        it for it in able if (it.parameters["b"].layout in (Layout.COL_MAJOR, Layout.NZ)) == is_down
    ]
    like = (fitting or able)[0]
    results: tuple[torch.Tensor, torch.Tensor] = product(
        a,
        b,
        group_list,
        list(inputs.values()),
        " ".join(inputs),
        like.name,
        torch_dtype(like.parameters["c"].dtype),
        window or [],
        recipe is not None,
        has_counts,
        saturates,
        group_size,
        alpha,
        beta,
    )
    return results if quantises(like) else results[0]


def _has_no_tensor(recipe: Recipe) -> bool:
    c = recipe.parameters["c"]
    return c.layout in (Layout.ZN, Layout.NZ) or torch_dtype(c.dtype) == torch.uint8
