"""The choice of the chip on which new arrays are made."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike
from typing import TypeAlias

from ._native import Device

DeviceLike: TypeAlias = Device | str | PathLike[str]

_default = Device("Ascend910B2")
_chosen: ContextVar[Device] = ContextVar("device")


def resolve(device: DeviceLike | None) -> Device:
    if device is None:
        return get_device()
    return device if isinstance(device, Device) else Device(device)


def get_device() -> Device:
    """The device on which this thread makes new arrays."""
    return _chosen.get(_default)


def set_device(device: DeviceLike) -> None:
    """Chooses the device for all threads, by a chip's name or a SoC file. Arrays stay on theirs."""
    global _default
    _default = resolve(device)


@contextmanager
def use_device(device: DeviceLike) -> Iterator[Device]:
    """Chooses the device for this thread, until the block ends."""
    token = _chosen.set(resolve(device))
    try:
        yield _chosen.get()
    finally:
        _chosen.reset(token)
