"""PyTorch's tensors as the C API takes them. None is copied, unless no pitch describes it."""

import torch

from ._device import Board, Simulator
from ._library import SHARED, DType, Layout, Recipe, Role, Tensor

# A uint8 tensor holds two of i4 in each element, along its contiguous axis.
DTYPES = {
    torch.float16: DType.F16,
    torch.bfloat16: DType.BF16,
    torch.float32: DType.F32,
    torch.float8_e4m3fn: DType.F8E4M3,
    torch.float8_e5m2: DType.F8E5M2,
    torch.int8: DType.I8,
    torch.int32: DType.I32,
    torch.uint8: DType.I4,
}
# The types of microscaling came with PyTorch 2.8, and torch_npu also serves earlier releases.
_MICROSCALING = {"float4_e2m1fn_x2": DType.F4E2M1, "float8_e8m0fnu": DType.E8M0}
DTYPES |= {getattr(torch, name): it for name, it in _MICROSCALING.items() if hasattr(torch, name)}


def is_packed(tensor: torch.Tensor) -> bool:
    return DTYPES.get(tensor.dtype) in (DType.I4, DType.F4E2M1)


def torch_dtype(dtype: int) -> torch.dtype:
    return next((ours for ours, theirs in DTYPES.items() if theirs == dtype), torch.float32)


def runs_down(matrix: torch.Tensor) -> bool:
    """Whether a matrix's columns are contiguous, and its rows are not."""
    return matrix.stride(-2) == 1 and matrix.stride(-1) != 1


def sides(matrix: torch.Tensor) -> tuple[int, int]:
    """A matrix's rows and columns, with 4-bit elements unpacked."""
    rows, columns = matrix.shape[-2:]
    if not is_packed(matrix):
        return rows, columns
    return (2 * rows, columns) if runs_down(matrix) else (rows, 2 * columns)


def scales_shape(recipe: Recipe, name: str, m: int, n: int, k: int) -> tuple[int, int]:
    """The rows and columns of an input that has a scale for each block of A or of B."""
    role, dtype, _ = recipe.parameters[name]
    pair = 2 if dtype == DType.E8M0 else 1
    if role == Role.PER_BLOCK_OF_A:
        return -(-m // recipe.a_block[0]), -(-k // (pair * recipe.a_block[1])) * pair
    return -(-k // (pair * recipe.b_block[0])) * pair, -(-n // recipe.b_block[1])


def in_layout(matrices: torch.Tensor, layout: int) -> torch.Tensor:
    """The same matrices, stored with a pitch in this layout."""
    lines = matrices.mT if layout == Layout.COL_MAJOR else matrices
    count, length = lines.shape[-2:]
    if (length > 1 and lines.stride(-1) != 1) or (count > 1 and lines.stride(-2) < length):
        lines = lines.contiguous()
    return lines.mT if layout == Layout.COL_MAJOR else lines


def describe(
    device: Board | Simulator, role: int, matrices: torch.Tensor, dtype: int, layout: int
) -> Tensor:
    """A matrix, or a stack of them along one more axis, that is stored in `layout`."""
    address = device.address(matrices, is_output=Role.C <= role <= Role.SCALES_OF_C)
    is_stack = matrices.dim() == 3 and matrices.shape[0] > 1 and matrices.stride(0) > 0
    if layout in (Layout.ZN, Layout.NZ):
        return Tensor(address, dtype, layout, 0, 0 if is_stack else SHARED)
    lines = matrices.mT if layout == Layout.COL_MAJOR else matrices
    packed = 2 if is_packed(matrices) else 1
    pitch = packed * lines.stride(-2) if lines.shape[-2] > 1 else 0
    return Tensor(
        address, dtype, layout, pitch, packed * matrices.stride(0) if is_stack else SHARED
    )
