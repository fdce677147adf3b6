"""The time within which a command may add repeats."""

import time
from dataclasses import dataclass, field

from fanbench.core.units import format_duration
from fanbench.core.workload import LEAST_REPEATS, Workload

MOST_REPEATS, MOST_REPEATS_BY_DEFAULT = 200, 10
# This is kept back for the command's own start, a last round that is slower than the others, and the page.
_RESERVE_S = 6


@dataclass(frozen=True)
class Budget:
    """The defaults suit a budget that the user gave, which only the first round may overrun."""

    seconds: float
    least_rounds: int = 1
    most_rounds: int = MOST_REPEATS
    began_at: float = field(default_factory=time.monotonic)

    def describe(self) -> str:
        return f"for up to {format_duration(self.seconds)} or {self.most_rounds} repeats"

    def allows(self, rounds_done: int, next_round_s: float) -> bool:
        if rounds_done < self.least_rounds:
            return True
        return rounds_done < self.most_rounds and self.has_time_for(next_round_s)

    def has_time_for(self, work_s: float, share: float = 1) -> bool:
        """Says whether work that began now would end within this share of the budget."""
        return time.monotonic() - self.began_at + work_s + min(_RESERVE_S, self.seconds / 20) <= share * self.seconds


def budget_of(workload: Workload, given_s: float | None) -> Budget:
    """A number of repeats is exact. Without one or a --budget, the workload's own budget applies."""
    if workload.repeats is not None:
        return Budget(0, workload.repeats, workload.repeats)
    return Budget(given_s) if given_s else Budget(workload.budget_s, LEAST_REPEATS, MOST_REPEATS_BY_DEFAULT)
