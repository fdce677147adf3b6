"""What profiling both sides of a regression showed. It is saved in a comparison, and is no part of the verdict."""

from msgspec import Struct


class GrownFunction(Struct, frozen=True, kw_only=True):
    """A function that takes longer in the new code. The times are per request, and include what it calls."""

    name: str
    file: str
    """Relative to the checkout, or for a library to the folder in which it is installed."""
    line: int
    """Where it begins in the new code."""
    base_ms: float
    new_ms: float
    waiting: bool = False
    """The time is spent blocked, as in a sleep or on a lock, and not on the CPU."""
    caller: str = ""
    """For a library's function: the checkout's function from which the added time came."""


class FlameFrame(Struct, frozen=True, kw_only=True):
    """One box of the flame graph. Each is followed by the boxes of the functions that it calls."""

    depth: int
    name: str
    place: str
    base_ms: float
    new_ms: float


class ProfileDiff(Struct, frozen=True, kw_only=True):
    contender: str
    operations: list[str] = []
    """Those that regressed. If there is only one, the times are per request of that operation."""
    functions: list[GrownFunction] = []
    """The clearest growth comes first."""
    note: str = ""
    """Why there is no profile or it names nothing, and what to do then."""
    base_samples: int = 0
    new_samples: int = 0
    flame: list[FlameFrame] = []
    flame_includes_waiting: bool = False
