"""One contender's trials in the two runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fanbench.analysis.comparison import trials_by_contender
from fanbench.model.comparison import Check, Ruling
from fanbench.model.errors import InputError, unknown
from fanbench.model.summary import Summary, Trial


@dataclass(frozen=True)
class Rivals:
    label: str
    base: Sequence[Trial]
    new: Sequence[Trial]

    def valid(self, paired: bool = False) -> "Rivals":
        """If `paired`, only the repeats in which both are, in the same order."""
        base, new = ([trial for trial in side if trial.verdict == "valid"] for side in (self.base, self.new))
        if paired:
            partners = {trial.repeat: trial for trial in new}
            base = [trial for trial in base if trial.repeat in partners]
            new = [partners[trial.repeat] for trial in base]
        return Rivals(self.label, base, new)

    def check(self, metric: str, label: str, verdict: Ruling, reason: str = "", **figures: Any) -> Check:
        return Check(contender=self.label, metric=metric, label=label, verdict=verdict, reason=reason, **figures)


def match_up(base: Summary, new: Summary, matches: Mapping[str, str]) -> tuple[list[Rivals], list[str]]:
    """The rivals, and warnings about those who have none."""
    before, after = trials_by_contender(base), trials_by_contender(new)
    for names, known, side in ((matches.keys(), before, "base"), (matches.values(), after, "new")):
        for name in names:
            if name not in known:
                raise unknown(f"contender of the {side} run", name, known)
    warnings = []
    if not matches and before and after:
        matches = {name: name for name in after if name in before}
        if not matches and len(before) == len(after) == 1:
            matches = dict(zip(before, after, strict=True))
        elif not matches:
            raise InputError(
                f"the runs have no contender in common ({', '.join(before)} against {', '.join(after)}); "
                "name a pair with --match BASE=NEW"
            )
        else:
            for side, own, others in (("base", before, after), ("new", after, before)):
                if alone := [name for name in own if name not in others]:
                    warnings.append(f"Only the {side} run has {', '.join(alone)}, which is not compared.")
    labels = {old: young if old == young else f"{young} against {old}" for old, young in matches.items()}
    return [Rivals(labels[old], before[old], after[young]) for old, young in matches.items()], warnings
