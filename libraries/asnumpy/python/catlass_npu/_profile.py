"""What ran, why, and for how long on the simulated device."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Candidate:
    """One kernel's standing for a call. The chosen one has neither reason."""

    kernel: str
    library: str
    rejected: str | None
    """The first rule that it fails."""
    outranked: str | None
    """Why it was not chosen, although it could have run."""


@dataclass(frozen=True)
class Launch:
    """One launch of a call, such as a copy into the layout that its kernel needs."""

    name: str
    simulated_us: float
    bound: str
    """What takes the most time: a pipe, `l2`, `hbm` or `launch`."""
    blocks: int


@dataclass(frozen=True)
class Record:
    """One call of an operator."""

    operator: str
    request: str
    """The types, shapes, options and chip, in words."""
    kernel: str
    library: str
    is_fallback: bool
    unfused_epilogue: str | None
    """The kernel that applied the epilogue afterwards, if none fuses it."""
    route: str = field(repr=False)
    """The router's whole answer, in words."""
    candidates: tuple[Candidate, ...] = field(repr=False)
    """The operator's kernels: those that could run, best first, and then the rest."""
    launches: tuple[Launch, ...] = field(repr=False)

    @property
    def simulated_us(self) -> float:
        return sum((launch.simulated_us for launch in self.launches), 0.0)

    def __str__(self) -> str:
        lines = [
            f"  launch {it.name}: {it.simulated_us:.1f} simulated µs, bound by {it.bound}"
            for it in self.launches
        ]
        return "\n".join([self.route, *lines])


@dataclass
class Profile:
    """The calls of a `profile` block, in their order. It prints as a table."""

    records: list[Record] = field(default_factory=list)

    @property
    def simulated_us(self) -> float:
        return sum((record.simulated_us for record in self.records), 0.0)

    def explain(self) -> str:
        """Each call's launches and route, with why each other kernel did not run."""
        return "\n\n".join(map(str, self.records))

    def __str__(self) -> str:
        rows = [("simulated µs", "kernel", "request")]
        rows += [(f"{it.simulated_us:.1f}", _served_by(it), it.request) for it in self.records]
        rows.append((f"{self.simulated_us:.1f}", "in all", ""))
        first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
        return "\n".join(f"{a:>{first}}  {b:{second}}  {c}".rstrip() for a, b, c in rows)


def _served_by(record: Record) -> str:
    then = f" then {record.unfused_epilogue}" if record.unfused_epilogue else ""
    return f"{record.kernel} ({record.library}{', fallback' * record.is_fallback}){then}"


_active: ContextVar[tuple[Profile, ...]] = ContextVar("profiles", default=())


@contextmanager
def profile() -> Iterator[Profile]:
    """Records each operator that this thread runs until the block ends. Blocks may nest."""
    new = Profile()
    token = _active.set((*_active.get(), new))
    try:
        yield new
    finally:
        _active.reset(token)


def is_recording() -> bool:
    return bool(_active.get())


def add(fields: dict[str, Any]) -> None:
    fields["candidates"] = tuple(Candidate(**it) for it in fields["candidates"])
    fields["launches"] = tuple(Launch(**it) for it in fields["launches"])
    record = Record(**fields)
    for active in _active.get():
        active.records.append(record)
