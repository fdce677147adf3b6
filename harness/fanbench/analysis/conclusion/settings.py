"""Concludes a sweep of a setting: the range of values to use, and its trade."""

from dataclasses import replace as with_fields
from itertools import groupby

from msgspec.structs import replace

from fanbench.analysis.conclusion import phrases
from fanbench.analysis.conclusion.choosing import choice_among
from fanbench.analysis.conclusion.draft import Draft, least_decided
from fanbench.analysis.conclusion.phrases import margin, subject
from fanbench.analysis.conclusion.rivals import Rivals
from fanbench.analysis.names import places_of
from fanbench.analysis.sweeps import measured_points
from fanbench.analysis.wording import few_of
from fanbench.core.conclusion import Outcome
from fanbench.core.summary import Metric, Summary, Sweep

_LEAST_POINTS_OF_A_RANGE = 3


def over_setting(summary: Summary, sweep: Sweep) -> Draft:
    """With several curves, the range is that of the curve with the best point."""
    points, everyone = measured_points(summary), Rivals(summary)
    if len(points) < _LEAST_POINTS_OF_A_RANGE or points[0].x is None or not everyone.within_limits:
        return choice_among(summary)
    curves = {label: curve for point in points for label, curve in point.series.items() if label in everyone.labels}
    choice = everyone.choose()
    design = curves[choice.leader]
    value_of = {label: point.label for point in points for label in point.series if curves.get(label) == design}
    if len(value_of) == len(curves):
        return _range(sweep, design, value_of, everyone)
    own = replace(summary, trials=[trial for trial in summary.trials if trial.contender in value_of])
    draft, others = _range(sweep, design, value_of, Rivals(own)), [label for label in curves if label not in value_of]
    unbeaten = [label for label in others if not everyone.beats(choice.leader, label)]
    outcome: Outcome = "winner"
    if loss := everyone.leads(unbeaten, [choice.leader]):
        outcome, rivals = "trade-off", phrases.price(everyone, loss[0])
    elif unbeaten:
        outcome, rivals = (
            "undecided",
            f"It is not shown to beat {few_of(dict.fromkeys(map(curves.__getitem__, unbeaten)), 'or')}.",
        )
    else:
        rivals = "".join(f"It beats {margin(everyone, lead)}." for lead in everyone.leads([choice.leader], others)[-1:])
    sentences = [draft.sentences[0], rivals, *draft.sentences[1:]]
    return with_fields(draft, outcome=least_decided([outcome, draft.outcome]), sentences=sentences)


def _advised(labels: list[str], rivals: Rivals, metric: Metric | None) -> list[str]:
    """Returns neighbouring values that meet the limits and are not shown to be worse on this metric."""
    eligible, by = rivals.within_limits, [metric] if metric else []
    behind = {lead.worse for lead in rivals.leads(eligible, eligible, by)}
    good = [label for label in eligible if label not in behind] or eligible

    def is_needless(label: str) -> bool:
        """Another is as good on this metric, and better on the rest."""
        level = (
            other for other in good if all(pair.outcome == "equivalent" for _, pair in rivals.pairs(other, label, by))
        )
        return any(rivals.beats(other, label) for other in level)

    best = [label for label in good if not is_needless(label)] or good
    stretches = [list(own) for is_best, own in groupby(labels, best.__contains__) if is_best]
    return max(stretches, key=lambda own: (not any(all(rivals.beats(a, b) for b in own) for a in best), len(own)))


def _range(sweep: Sweep, design: str, value_of: dict[str, str], rivals: Rivals) -> Draft:
    labels, eligible = list(value_of), rivals.within_limits
    by_cost = sorted(rivals.metrics, key=lambda metric: metric.kind != "cost")
    metric = next((each for each in by_cost if rivals.leads(eligible, eligible, [each])), None)
    use = _advised(labels, rivals, metric)

    def beyond(side: list[str]) -> str:
        """`side` runs away from the range."""
        if missing := next((label for label in side if rivals.missed[label]), None):
            return f"With {value_of[missing]} it misses {phrases.limit_missed(rivals, [missing])}."
        for lead in (rivals.leads(use, side, [metric] if metric else []) or rivals.leads(use, side))[:1]:
            worse, better = (rivals.figure(label, lead.metric) for label in (lead.worse, lead.better))
            return f"With {value_of[lead.worse]}, {subject(lead.metric)} is {worse} against {better}."
        return ""

    paid, price = rivals.leads(eligible, use), ""
    for lead in (paid or rivals.leads(eligible, use, rivals.costs))[:1]:
        most, least = (
            f"{rivals.figure(each, lead.metric)} with {value_of[each]}" for each in (lead.worse, lead.better)
        )
        price = f"The price is {subject(lead.metric)}: {most}, {least}."
    is_level = all(rivals.are_equivalent(use[0], other) for other in use[1:])
    outcome: Outcome = "trade-off" if paid else "winner" if not use[1:] else "equivalent" if is_level else "undecided"
    values = f"{design} with {places_of(sweep, [value_of[label] for label in use])}"
    opening = f"Use {values}."
    if outcome == "undecided":
        opening = (
            f"No value is shown to be best for {values}." if use == labels else f"Use {values}; the best is undecided."
        )
    limits = phrases.limits(rivals) * (len(eligible) == len(labels))
    ends = [beyond(labels[: labels.index(use[0])][::-1]), beyond(labels[labels.index(use[-1]) + 1 :])]
    shown = metric or next(iter(by_cost), None)
    return Draft(outcome, [opening, *ends, price, limits], [limits, *ends], use, shown.key if shown else "")
