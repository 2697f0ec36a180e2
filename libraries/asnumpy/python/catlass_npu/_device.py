"""Selects the device that new arrays are created on."""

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
    """Returns the device that this thread creates new arrays on."""
    return _chosen.get(_default)


def set_device(device: DeviceLike) -> None:
    """Sets the default device of all threads, by chip name or SoC file. Arrays do not move."""
    global _default
    _default = resolve(device)


@contextmanager
def use_device(device: DeviceLike) -> Iterator[Device]:
    """Sets this thread's device for the duration of a `with` block."""
    token = _chosen.set(resolve(device))
    try:
        yield _chosen.get()
    finally:
        _chosen.reset(token)
