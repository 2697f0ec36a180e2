"""Where a call runs: on torch_npu's current stream, or on catlass-gen's simulator."""

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import c_size_t, c_void_p

import torch

from ._library import library

_FRACTAL_NZ = 29
# torch_npu's formats that store a tensor as its strides say: NCHW, NHWC, ND and NCDHW.
_PLAIN_FORMATS = (0, 1, 2, 30)
_TO_DEVICE, _TO_HOST = 1, 2

IS_SIMULATED = hasattr(library, "catlass_sim_chip")
if not IS_SIMULATED:
    import torch_npu


class Board:
    """Tensors are passed as they are, and the call returns once it is queued."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._workspace: torch.Tensor | None = None

    def is_blocked(self, name: str, tensor: torch.Tensor) -> bool:
        stored = int(torch_npu.get_npu_format(tensor))
        if stored != _FRACTAL_NZ and stored not in _PLAIN_FORMATS:
            raise ValueError(f"`{name}` has torch_npu's format {stored}; cast it to ND")
        return stored == _FRACTAL_NZ

    def address(self, tensor: torch.Tensor, is_output: bool = False) -> int:
        return tensor.data_ptr()

    def workspace(self, size: int) -> int:
        # The allocator only hands these bytes to later work on the same stream.
        self._workspace = torch.empty(size, dtype=torch.uint8, device=self._device)
        return self._workspace.data_ptr()

    def stream(self) -> int:
        return int(torch_npu.npu.current_stream(self._device).npu_stream)


class Simulator:
    """Copies CPU tensors to the simulated device, and the result back."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._outputs: list[tuple[int, int, int]] = []

    def is_blocked(self, name: str, tensor: torch.Tensor) -> bool:
        return False

    def address(self, tensor: torch.Tensor, is_output: bool = False) -> int:
        last = sum(
            (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
        size = (last + 1) * tensor.element_size() if tensor.numel() > 0 else 0
        start = self.workspace(size)
        _copy(start, tensor.data_ptr(), size, _TO_DEVICE)
        if is_output:
            self._outputs.append((tensor.data_ptr(), start, size))
        return start

    def workspace(self, size: int) -> int:
        start = c_void_p()
        if library.aclrtMalloc(ctypes.byref(start), c_size_t(max(size, 1)), 0) != 0:
            raise MemoryError(f"the simulated device has no room for {size} bytes")
        self._stack.callback(library.aclrtFree, start)
        return start.value or 0

    def stream(self) -> int:
        return 0

    def finish(self) -> None:
        if library.aclrtSynchronizeDevice() != 0:
            raise RuntimeError("the kernel has a hazard, which `simulate` reports")
        for output in self._outputs:
            _copy(*output, _TO_HOST)


def _copy(to: int, source: int, size: int, kind: int) -> None:
    library.aclrtMemcpy(c_void_p(to), c_size_t(size), c_void_p(source), c_size_t(size), kind)


@contextlib.contextmanager
def opened(tensors: dict[str, torch.Tensor]) -> Iterator[Board | Simulator]:
    """The device of a call's tensors, for as long as the call takes."""
    first, wanted = next(iter(tensors)), "cpu" if IS_SIMULATED else "npu"
    device = tensors[first].device
    for name, tensor in tensors.items():
        if tensor.device.type != wanted:
            raise ValueError(f"`{name}` is on {tensor.device}, and this build runs on the {wanted}")
        if tensor.device != device:
            raise ValueError(f"`{name}` is on {tensor.device}, and `{first}` on {device}")
    with contextlib.ExitStack() as stack:
        if IS_SIMULATED:
            simulator = Simulator(stack)
            yield simulator
            simulator.finish()
        else:
            stack.enter_context(torch_npu.npu.device(device))
            yield Board(device)
