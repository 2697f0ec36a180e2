"""The PyTorch operator `catlass_kernels::product`, which every product of the module calls."""

import ctypes

import torch

from . import _device
from ._library import (
    LARGEST_SIZE,
    RECIPES,
    Call,
    DType,
    Grouping,
    Input,
    Layout,
    Recipe,
    Role,
    Tensor,
    check,
    library,
    quantises,
)
from ._tensors import DTYPES, describe, in_layout, is_packed, runs_down, scales_shape, sides

_FIELDS = {name for name, kind, *_ in Call._fields_ if kind is Tensor}


def output_shape(a: torch.Tensor, b: torch.Tensor, groups: int, window: list[int]) -> list[int]:
    """`groups` counts the groups along k. `window` has a convolution's strides, dilations, pads and
    groups."""
    if not window:
        (m, k), (rows, n) = sides(a), sides(b)
        if k != rows:
            raise ValueError(f"`a` is {m} x {k}, so `b` needs {k} rows, and it has {rows}")
        return [groups, m, n] if groups else [*a.shape[:-2], m, n]
    if a.shape[1] != b.shape[1] * window[8]:
        read = b.shape[1] * window[8]
        raise ValueError(f"the images have {a.shape[1]} channels, and the filters {read}")
    shape = [a.shape[0], b.shape[0]]
    for axis in (0, 1):
        padded = a.shape[2 + axis] + window[4 + axis] + window[6 + axis]
        reach = (b.shape[2 + axis] - 1) * window[2 + axis] + 1
        if reach > padded:
            raise ValueError(f"the filter spans {reach} pixels, and the padded image {padded}")
        shape.append((padded - reach) // window[axis] + 1)
    return shape


def _empty_outputs(
    a: torch.Tensor,
    b: torch.Tensor,
    group_list: torch.Tensor | None,
    inputs: list[torch.Tensor],
    names: str,
    like: str,
    out_dtype: torch.dtype,
    window: list[int],
    *_: object,
) -> tuple[torch.Tensor, torch.Tensor]:
    recipe = _named(like)
    along_k = group_list is not None and recipe.grouping == Grouping.ALONG_K
    shape = output_shape(
        a, b, group_list.shape[0] if group_list is not None and along_k else 0, window
    )
    if recipe.parameters["c"].role == Role.HALVED_C:
        if shape[-1] % 2 != 0:
            raise ValueError(f"`swiglu` pairs columns, so n must be even, not {shape[-1]}")
        shape[-1] //= 2
    layout, order = recipe.parameters["c"].layout, list(range(len(shape)))
    if window and layout == Layout.ROW_MAJOR:
        order = [0, 2, 3, 1]
    elif not window and layout == Layout.COL_MAJOR:
        order[-2:] = order[:-3:-1]
    scales = a.new_empty(shape[:-1] if quantises(recipe) else [0], dtype=torch.float32)
    return torch.empty_permuted(shape, order, dtype=out_dtype, device=a.device), scales


def _named(name: str) -> Recipe:
    return next(recipe for recipe in RECIPES if recipe.name == name)


def _as_matrices(name: str, tensor: torch.Tensor, recipe: Recipe, call: Call) -> torch.Tensor:
    """An input with the two axes of a matrix, after a check of its shape."""
    stack, role = max(call.batch, call.groups), recipe.parameters[name].role
    wanted = {
        Role.PER_ROW: (call.m, 1),
        Role.PER_COLUMN: (1, call.n),
        Role.PER_HALVED_COLUMN: (1, call.n // 2),
        Role.LIKE_HALVED_C: (call.m, call.n // 2),
        Role.PER_GROUP_OF_K: (-(-call.k // max(call.group_size, 1)), call.n),
    }.get(Role(role), (call.m, call.n))
    if role in (Role.PER_BLOCK_OF_A, Role.PER_BLOCK_OF_B):
        wanted = scales_shape(recipe, name, call.m, call.n, call.k)
    matrices = tensor
    is_vector = Role.PER_ROW <= role <= Role.PER_HALVED_COLUMN
    if is_vector and tensor.shape[-2:] != wanted and tensor.dim() > 0:
        matrices = tensor.unsqueeze(-1 if role == Role.PER_ROW else -2)
    follows_rows = Role.LIKE_C <= role <= Role.PER_ROW or role == Role.PER_BLOCK_OF_A
    if call.grouping == Grouping.ALONG_M and follows_rows:
        stack = 1
    if (
        matrices.dim() < 2
        or sides(matrices) != wanted
        or matrices.shape[:-2] not in ((), (1,), (stack,))
    ):
        each = f", once or for each of {stack}" if stack > 1 else ""
        raise ValueError(f"`{name}` must be {list(wanted)}{each}, not {list(tensor.shape)}")
    return matrices.contiguous() if role == Role.PER_ROW else matrices


@torch.library.custom_op("catlass_kernels::product", mutates_args=())
def product(
    a: torch.Tensor,
    b: torch.Tensor,
    group_list: torch.Tensor | None,
    inputs: list[torch.Tensor],
    names: str,
    like: str,
    out_dtype: torch.dtype,
    window: list[int],
    is_forced: bool,
    has_counts: bool,
    saturates: bool,
    group_size: int,
    alpha: float,
    beta: float,
) -> tuple[torch.Tensor, torch.Tensor]:
    """C, and the scales of its rows, which are empty without `quantize_rows`. `like` names a recipe
    that has the call's epilogue and grouping, and its output's layout."""
    recipe = _named(like)
    c, scales = _empty_outputs(a, b, group_list, inputs, names, like, out_dtype, window)
    tensors = {"a": a, "b": b, "c": c, **dict(zip(names.split(), inputs, strict=True))}
    if quantises(recipe):
        tensors["c_scale"] = scales.unsqueeze(-1)
    if max(group_size, *window, *a.shape, *b.shape, *c.shape) > LARGEST_SIZE:
        raise ValueError(f"a size is at most {LARGEST_SIZE}")
    call = Call(epilogue=recipe.epilogue.encode(), grouping=recipe.grouping, alpha=alpha, beta=beta)
    call.recipe = like.encode() if is_forced else None
    call.has_counts, call.saturates, call.group_size = has_counts, saturates, group_size
    call.a_block[:], call.b_block[:] = recipe.a_block, recipe.b_block
    call.batch = a.shape[0] if a.dim() > 2 else 1
    if window:
        call.m, call.n, call.k = c.shape[2] * c.shape[3], b.shape[0], a.shape[1]
        call.window.image[:], call.window.filter[:] = a.shape[2:], b.shape[2:]
        call.window.strides[:], call.window.dilations[:] = window[:2], window[2:4]
        call.window.pads[:], call.window.groups = window[4:8], window[8]
    else:
        (call.m, call.k), call.n = sides(a), sides(b)[1]
    if group_list is not None:
        call.groups, call.list_is_i64 = group_list.shape[0], group_list.dtype == torch.int64
        # The rows after the last group are not written.
        c.zero_()
        scales.zero_()
    if c.numel() == 0:
        return c, scales.zero_()

    named, listed = [], {} if group_list is None else {"group_list": group_list.contiguous()}
    with _device.opened(tensors | listed) as device:
        for name, tensor in tensors.items():
            role, dtype, layout = recipe.parameters[name]
            is_blocked = device.is_blocked(name, tensor)
            if window and tensor.dim() == 4:
                # As a matrix, an image has a row for each pixel.
                tensor = tensor.flatten(2).mT
            if role > Role.SCALES_OF_C:
                tensor = _as_matrices(name, tensor, recipe, call)
            if is_blocked:
                layout = Layout.NZ if runs_down(tensor) else Layout.ZN
            else:
                if role < Role.C and not is_forced and 1 not in tensor.shape[-2:]:
                    layout = Layout.COL_MAJOR if runs_down(tensor) else Layout.ROW_MAJOR
                elif layout in (Layout.ZN, Layout.NZ):
                    raise NotImplementedError(
                        f"`{like}` takes `{name}` in blocks, such as FRACTAL_NZ"
                    )
                if is_packed(tensor) and runs_down(tensor) != (layout == Layout.COL_MAJOR):
                    raise NotImplementedError(
                        f"`{like}` takes `{name}` packed along its other axis"
                    )
                tensor = tensors[name] = in_layout(tensor, layout)
            is_hf32 = (dtype, tensor.dtype, is_forced or role > Role.B) == (
                DType.HF32,
                torch.float32,
                True,
            )
            described = describe(
                device, role, tensor, dtype if is_hf32 else DTYPES[tensor.dtype], layout
            )
            if name in _FIELDS:
                setattr(call, name, described)
            else:
                named.append(Input(name.encode(), described))
        call.inputs, call.input_count = (Input * len(named))(*named), len(named)
        call.group_list = device.address(listed["group_list"]) if listed else None
        size = ctypes.c_size_t()
        check(library.ck_select(call, None, size))
        check(library.ck_launch(call, device.workspace(size.value), size, device.stream()))
    return c, scales


product.register_fake(_empty_outputs)
