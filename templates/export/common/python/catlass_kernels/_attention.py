"""The PyTorch operator `catlass_kernels::attention`."""

import ctypes

import torch

from . import _device
from ._library import LARGEST_SIZE, Attention, Call, Input, Layout, Role, check, library
from ._tensors import DTYPES, describe, in_layout


def _empty_output(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, out_dtype: torch.dtype, *_: object
) -> torch.Tensor:
    return q.new_empty(*q.shape[:3], v.shape[3], dtype=out_dtype)


@torch.library.custom_op("catlass_kernels::attention", mutates_args=())
def attend(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    out_dtype: torch.dtype,
    lengths: torch.Tensor | None,
    block_table: torch.Tensor | None,
    is_causal: bool,
    scale: float,
    softcap: float,
    recipe: str | None,
) -> torch.Tensor:
    """A `scale` of 0 stands for the usual one."""
    y = _empty_output(q, k, v, out_dtype)
    keys = k.shape[2] * (1 if block_table is None else block_table.shape[1])
    if max(keys, *q.shape, *k.shape, *v.shape) > LARGEST_SIZE:
        raise ValueError(f"a size is at most {LARGEST_SIZE}")
    if y.numel() == 0:
        return y
    call = Call(batch=q.shape[0], m=q.shape[2], n=keys, k=q.shape[3])
    call.recipe = None if recipe is None else recipe.encode()
    call.attention = Attention(v.shape[3], q.shape[1], k.shape[1], is_causal, scale, softcap)
    if block_table is not None:
        call.attention.page, call.attention.cache_pages = k.shape[2], k.shape[0]
    given = {"lengths": lengths, "block_table": block_table}
    lists = {name: it.contiguous() for name, it in given.items() if it is not None}
    tensors = {"q": q, "k": k.mT, "y": y, "v": v}

    with _device.opened(tensors | lists) as device:
        described = []
        for role, name in zip((Role.A, Role.B, Role.C, Role.VALUES), tensors, strict=True):
            if device.is_blocked(name, tensors[name]):
                raise NotImplementedError(f"attention takes `{name}` in the format ND")
            layout = Layout.COL_MAJOR if role == Role.B else Layout.ROW_MAJOR
            stack = tensors[name] = in_layout(tensors[name].flatten(0, 1), layout)
            described.append(describe(device, role, stack, DTYPES[stack.dtype], layout))
        call.a, call.b, call.c, values = described
        call.inputs, call.input_count = (Input * 1)(Input(b"v", values)), 1
        for name, entries in lists.items():
            setattr(call.attention, name, device.address(entries))
        size = ctypes.c_size_t()
        check(library.ck_select(call, None, size))
        check(library.ck_launch(call, device.workspace(size.value), size, device.stream()))
    return y


attend.register_fake(_empty_output)
