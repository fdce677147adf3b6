"""A contender as the page shows it: its trials, its style, and any warning that goes with its name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fanbench.analysis.comparison import (
    MOST_NOT_OK,
    NOT_COMPARABLE,
    fails_its_checks,
    judged_on_limits,
    share_not_ok,
    trials_by_contender,
    usable,
    verdict_of,
)
from fanbench.analysis.failures import failure_of
from fanbench.analysis.limits import missed_limits
from fanbench.analysis.overload import OVERLOADED, any_overloaded
from fanbench.analysis.replies import FAILED_CHECKS
from fanbench.analysis.sweeps import at_point
from fanbench.analysis.trends import Trend
from fanbench.core.summary import Profile, Summary, Trial, Verdict
from fanbench_dashboards.theme import SeriesStyle, distinct_styles, styles_of, told_apart


@dataclass(frozen=True)
class Contender:
    label: str
    style: SeriesStyle
    profile: Profile
    trials: list[Trial]
    shown: list[Trial]
    """The trials whose figures are drawn."""
    flag: str
    """Why its figures must not be taken at face value; empty when they can be."""

    @property
    def name(self) -> str:
        return f"{self.label} ({self.flag})" if self.flag else self.label

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.trials)

    @property
    def missed(self) -> list[str]:
        """The names of the limits that it misses."""
        return list(missed_limits(judged_on_limits(self.trials)))

    @property
    def undrained(self) -> bool:
        return any(trial.drain is not None and not trial.drain.drained for trial in self.shown)


def contenders_of(summary: Summary) -> list[Contender]:
    groups = trials_by_contender(summary)
    profiles = {label: summary.contenders.get(label, Profile()) for label in groups}
    mixed = len({profile.timings_comparable for profile in profiles.values()}) > 1
    impls, stores = [own[0].impl for own in groups.values()], [own[0].store for own in groups.values()]
    styles = _styles_in_run(impls, stores, is_sweep=summary.sweep is not None)
    return [
        Contender(label, style, profiles[label], trials, usable(trials), _flag(trials, profiles[label], mixed))
        for (label, trials), style in zip(groups.items(), styles, strict=True)
    ]


def contenders_of_trends(trends: Sequence[Trend]) -> list[list[Contender]]:
    """Returns each trend's contenders. One has the same colour in all, which is that on the page of its newest run."""
    styles: dict[str, SeriesStyle] = {}
    for run in sorted((run for trend in trends for run in trend.points), key=lambda run: run.manifest.committed):
        own = _styles_in_run(list(run.impls.values()), list(run.stores.values()), run.is_sweep)
        styles |= zip(run.impls, own, strict=True)
    return [
        [
            Contender(label, style, Profile(), [], [], "")
            for label, style in zip(labels, told_apart([styles[label] for label in labels]), strict=True)
        ]
        for labels in (trend.contenders for trend in trends)
    ]


def _styles_in_run(impls: Sequence[str], stores: Sequence[str], is_sweep: bool) -> list[SeriesStyle]:
    alone = len(set(impls)) == 1 and (is_sweep or len(set(stores)) > 1)
    return distinct_styles(len(impls)) if alone else styles_of(impls)


def series_by_name(summary: Summary) -> dict[str, Contender]:
    """The curves of a sweep, each styled as it is at a single point."""
    found: dict[str, Contender] = {}
    for point in summary.sweep.points if summary.sweep else []:
        for contender in contenders_of(at_point(summary, point)):
            idea = Profile(idea=contender.profile.idea)
            found.setdefault(contender.label, replace(contender, flag="", profile=idea, trials=[]))
    # A search tries some rates on one contender alone, where nothing tells it from another of its kind.
    styles = told_apart([each.style for each in found.values()])
    return {name: replace(each, style=style) for (name, each), style in zip(found.items(), styles, strict=True)}


def shown_trials(contenders: Sequence[Contender]) -> list[Trial]:
    return [trial for contender in contenders for trial in contender.shown]


def distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _flag(trials: Sequence[Trial], profile: Profile, mixed: bool) -> str:
    if verdict_of(trials) != "valid":
        return failure.kind if (failure := failure_of(trials)) else "invalid"
    if any_overloaded(trials):
        return OVERLOADED
    if fails_its_checks(trials):
        return FAILED_CHECKS
    if (share := share_not_ok(usable(trials))) > MOST_NOT_OK:
        return f"{share:.1%} not ok"
    return NOT_COMPARABLE if mixed and not profile.timings_comparable else ""
