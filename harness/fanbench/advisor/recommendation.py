"""Picks the winner. The trials decide if they ran the very feed that was asked about, and otherwise the model does."""

from dataclasses import dataclass
from functools import cached_property

from fanbench.advisor.advice import Basis, Confirmation, Tried
from fanbench.advisor.forecast import THRESHOLD, Choice, Forecast, LimitVerdict
from fanbench.advisor.model.candidates import Candidates, costs_more, strategy_of
from fanbench.advisor.model.work import HYBRID


@dataclass(frozen=True)
class Recommendation:
    candidates: Candidates
    tried: dict[str, Tried]
    """By label. Empty if the model decides."""
    failed: dict[str, Tried]
    """Those that were measured and missed a limit or were wrong, whoever decides."""

    @classmethod
    def of(cls, candidates: Candidates, trials: Confirmation | None) -> "Recommendation":
        tried = {each.choice.label: each for each in trials.tried} if trials and not trials.stand_in else {}
        measured = {label: each for label, each in tried.items() if each.cpu_ms or each.causes}
        failed = {label: each for label, each in measured.items() if not each.meets_limits}
        # Trials cannot show that nothing meets the limits while a contender has no valid trial.
        is_decided = candidates.leaders[0].choice.label in measured and (failed != measured or measured == tried)
        return cls(candidates, tried if is_decided else {}, failed)

    @property
    def basis(self) -> Basis:
        return "measured" if self.tried else "modelled"

    @cached_property
    def meeting(self) -> list[Choice]:
        """Those that meet the limits: the choice, and then the others by cost."""
        if self.tried:
            return [each.choice for each in self.tried.values() if each.meets_limits]
        return [each.choice for each in self.candidates.leaders if self._meets(each)]

    @property
    def choice(self) -> Choice | None:
        return next(iter(self.meeting), None)

    @property
    def equivalent(self) -> list[Choice]:
        """Those that trials showed to cost the same, or that the model cannot tell from the choice."""
        if self.tried:
            return [each for each in self.meeting[1:] if self.tried[each.label].outcome == "equivalent"]
        return [each for each in self.meeting[1:] if not self.is_cheaper(self.meeting[0], each)]

    @property
    def undecided(self) -> list[Choice]:
        return [each.choice for each in self.tried.values() if each.outcome == "undecided"]

    @property
    def runner_up(self) -> Choice | None:
        return next(iter(self.meeting[1:]), None)

    @property
    def close_calls(self) -> list[Forecast]:
        """Without those that trials have settled."""
        settled = self.failed.keys() | {label for label, each in self.tried.items() if each.meets_limits}
        found = [each for each in self.candidates.close_calls if each.choice.label not in settled]
        choice = self.choice
        return [each for each in found if not choice or costs_more(self._cost(choice), self._cost(each.choice))]

    def verdict_on(self, choice: Choice) -> tuple[LimitVerdict, str | None]:
        """Also returns the limit behind it, unless all are met."""
        if failed := self.failed.get(choice.label):
            return "misses", next(iter(failed.causes), None)
        modelled = self.candidates[choice.label]
        return ("meets", None) if self._meets(modelled) else (modelled.verdict, modelled.tightest.name)

    @property
    def ruled_out(self) -> Tried | Forecast | None:
        """The cheapest that would have won but for a limit. If nothing meets them, the one that comes closest."""
        failed = [each for each in self.failed.values() if each.causes and not each.wrong]
        if (choice := self.choice) is None:
            return max(failed, key=lambda each: each.passed) if failed else self.candidates.leaders[0]
        if cheaper := [each for each in failed if each.cpu_ms and (not self.tried or (each.ratio and each.ratio < 1))]:
            return cheaper[0]
        missing = [
            each
            for each in self.candidates.forecasts
            if each.verdict == "misses" and each.choice.label not in self.tried
        ]
        cheapest = min(missing, key=self.candidates.cost, default=None)
        return cheapest if cheapest and self._cost(cheapest.choice) < self._cost(choice) else None

    @property
    def binds(self) -> str | None:
        out = self.ruled_out
        return None if out is None else out.causes[0] if isinstance(out, Tried) else out.tightest.name

    @property
    def curve(self) -> list[Forecast]:
        """Hybrid by threshold, on the store of the choice if that is hybrid."""
        if (choice := self.choice) is None or choice.impl != HYBRID:
            return self.candidates.curve
        return [each for each in self.candidates.forecasts if strategy_of(each.choice) == strategy_of(choice)]

    @property
    def threshold_range(self) -> tuple[int, int] | None:
        """Around the chosen threshold, or else around hybrid's best."""
        curve, cost = self.curve, self.candidates.cost
        allowed = [each for each in curve if self._meets(each)]
        if not allowed:
            return None
        centre = next((each for each in allowed if each.choice == self.choice), self.candidates.best_of(allowed))
        good = [each in allowed and not costs_more(cost(each), cost(centre)) for each in curve]
        low = high = curve.index(centre)
        while low and good[low - 1]:
            low -= 1
        while high + 1 < len(curve) and good[high + 1]:
            high += 1
        return curve[low].choice.settings[THRESHOLD], curve[high].choice.settings[THRESHOLD]

    def _cost(self, choice: Choice) -> float:
        return self.candidates.cost(self.candidates[choice.label])

    def is_cheaper(self, one: Choice, other: Choice) -> bool:
        return self.candidates.is_cheaper(self.candidates[one.label], self.candidates[other.label])

    def _meets(self, each: Forecast) -> bool:
        tried = self.tried.get(each.choice.label)
        return each.choice.label not in self.failed and (bool(tried and tried.meets_limits) or each.meets_limits)
