"""Records which kernels ran, why they were chosen, and their simulated time."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Candidate:
    """A kernel that the router considered. Both reasons are `None` for the chosen kernel."""

    kernel: str
    library: str
    rejected: str | None
    """Why the kernel cannot run the call: the first rule that it fails."""
    outranked: str | None
    """Why the kernel was not chosen, although it could have run the call."""


@dataclass(frozen=True)
class Launch:
    """One launch within a call. A call may have several, such as a layout copy and a GEMM."""

    name: str
    simulated_us: float
    bound: str
    """The bottleneck: the name of a pipe, `l2`, `hbm` or `launch`."""
    blocks: int


@dataclass(frozen=True)
class Record:
    """One call of an operator."""

    operator: str
    request: str
    """The call's types, shapes, options and chip, as text."""
    kernel: str
    library: str
    is_fallback: bool
    unfused_epilogue: str | None
    """The kernel that applied the epilogue in a separate launch, if it was not fused."""
    route: str = field(repr=False)
    """The router's full explanation, as text."""
    candidates: tuple[Candidate, ...] = field(repr=False)
    """The operator's kernels: first the ones that could run, best first, then the rest."""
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
    """The operator calls made in a `profile` block, in order. It prints as a table."""

    records: list[Record] = field(default_factory=list)

    @property
    def simulated_us(self) -> float:
        return sum((record.simulated_us for record in self.records), 0.0)

    def explain(self) -> str:
        """Returns each call's route and launches, and why each other kernel was not chosen."""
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
    """Records every operator that this thread runs inside a `with` block. Blocks may nest."""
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
