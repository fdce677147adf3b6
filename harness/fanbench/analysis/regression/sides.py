"""Pairs each contender's trials in the base with its trials in the new run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fanbench.analysis.comparison import trials_by_contender
from fanbench.core.comparison import Check, CheckVerdict
from fanbench.core.errors import InputError, unknown
from fanbench.core.summary import Summary, Trial


@dataclass(frozen=True)
class Sides:
    label: str
    base: Sequence[Trial]
    new: Sequence[Trial]

    def valid(self, paired: bool = False) -> "Sides":
        """Keeps the valid trials. If `paired`, it keeps the repeats that are valid on both sides, in one order."""
        base, new = ([trial for trial in side if trial.verdict == "valid"] for side in (self.base, self.new))
        if paired:
            partners = {trial.repeat: trial for trial in new}
            base = [trial for trial in base if trial.repeat in partners]
            new = [partners[trial.repeat] for trial in base]
        return Sides(self.label, base, new)

    def without(self, is_spoilt: Callable[[Trial], bool], paired: bool) -> "Sides":
        """Leaves out these trials and, if `paired`, their partners."""
        spoilt = {trial.repeat for trial in self.trials if paired and is_spoilt(trial)}
        base, new = ([t for t in side if not (is_spoilt(t) or t.repeat in spoilt)] for side in (self.base, self.new))
        return Sides(self.label, base, new)

    @property
    def trials(self) -> list[Trial]:
        return [*self.base, *self.new]

    def check(self, metric: str, label: str, verdict: CheckVerdict, reason: str = "", **figures: Any) -> Check:
        return Check(contender=self.label, metric=metric, label=label, verdict=verdict, reason=reason, **figures)


def match_up(base: Summary, new: Summary, matches: Mapping[str, str]) -> tuple[list[Sides], list[str]]:
    """Returns the matched contenders, and the names of those that only the base has."""
    before, after = trials_by_contender(base), trials_by_contender(new)
    for names, known, side in ((matches.keys(), before, "base"), (matches.values(), after, "new")):
        for name in names:
            if name not in known:
                raise unknown(f"contender of the {side} run", name, known)
    missing = []
    if not matches and before and after:
        matches = {name: name for name in after if name in before}
        # Two designs that got requests can be compared. Two microbenchmarks with different names cannot.
        sent_requests = any(trial.trace_sha256 for trial in new.trials)
        if not matches and sent_requests and len(before) == len(after) == 1:
            matches = dict(zip(before, after, strict=True))
        elif not matches and sent_requests:
            raise InputError(
                f"the runs have no contender in common ({', '.join(before)} against {', '.join(after)}); "
                "name a pair with --match BASE=NEW"
            )
        missing = [name for name in before if name not in matches]
    labels = {old: name if old == name else f"{name} against {old}" for old, name in matches.items()}
    return [Sides(labels[old], before[old], after[name]) for old, name in matches.items()], missing
