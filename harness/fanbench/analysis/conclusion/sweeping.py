"""Concludes a sweep: the range of a setting to use, or which design to use as a condition changes."""

from collections.abc import Sequence
from itertools import groupby

from fanbench.analysis.conclusion import phrases
from fanbench.analysis.conclusion.choosing import choice_among
from fanbench.analysis.conclusion.draft import Draft
from fanbench.analysis.conclusion.phrases import margin, subject
from fanbench.analysis.conclusion.rivals import Choice, Rivals
from fanbench.analysis.names import place_of, swept
from fanbench.analysis.sweeps import at_point, is_a_choice, series_of
from fanbench.analysis.wording import capital, few_of
from fanbench.core.conclusion import Outcome
from fanbench.core.summary import Metric, Summary, Sweep, SweepPoint

_LEAST_POINTS_OF_A_RANGE = 3
_LEAST_DECIDED_FIRST: tuple[Outcome, ...] = ("trade-off", "undecided", "equivalent", "winner")


def over_sweep(summary: Summary, sweep: Sweep) -> Draft:
    measured = {trial.contender for trial in summary.trials}
    points = sorted((each for each in sweep.points if measured & each.series.keys()), key=lambda each: each.x or 0)
    if not is_a_choice(summary):
        at = {point.label: Rivals(at_point(summary, point)) for point in points}
        return _one_curve(sweep, at) if len(series_of(summary)) == 1 else _several_curves(sweep, at)
    rivals = Rivals(summary)
    if len(points) < _LEAST_POINTS_OF_A_RANGE or any(each.x is None for each in points) or not rivals.within_limits:
        return choice_among(summary)
    return _range(sweep, points, rivals)


def _values(sweep: Sweep, labels: Sequence[str]) -> str:
    """Words the values at some points. Those that follow each other on a numeric axis make a range."""
    order = [point.label for point in sorted(sweep.points, key=lambda point: point.x or 0) if point.x is not None]
    is_range = labels[1:] and labels[0] in order and order[order.index(labels[0]) :][: len(labels)] == list(labels)
    return place_of(sweep, f"{labels[0]} to {labels[-1]}" if is_range else few_of(labels))


def _range(sweep: Sweep, points: Sequence[SweepPoint], rivals: Rivals) -> Draft:
    """The range is of the values around the cheapest that meet the limits and are not shown to cost more."""
    value_of = {next(iter(point.series)): point.label for point in points}
    labels, eligible = list(value_of), rivals.within_limits
    by_cost = sorted(rivals.metrics, key=lambda metric: metric.kind != "cost")
    metric = next((each for each in by_cost if rivals.leads(eligible, eligible, [each])), None)
    behind = {lead.worse for lead in rivals.leads(eligible, eligible, [metric])} if metric else set()
    stretches = groupby(labels, lambda label: label in eligible and label not in behind)
    use = max((list(own) for is_good, own in stretches if is_good), key=len, default=eligible[:1])
    below, above = labels[: labels.index(use[0])], labels[labels.index(use[-1]) + 1 :]

    def beyond(side: Sequence[str]) -> str:
        """`side` runs away from the range."""
        if missing := next((label for label in side if rivals.missed[label]), None):
            return f"At {value_of[missing]} it misses {phrases.limit_missed(rivals, [missing])}."
        for lead in rivals.leads(use, side, [metric] if metric else None)[:1]:
            worse, better = (rivals.figure(label, lead.metric) for label in (lead.worse, lead.better))
            return f"At {value_of[lead.worse]}, {subject(lead.metric)} is {worse} against {better}."
        return ""

    paid = rivals.leads(eligible, use)
    price = ""
    for lead in (paid or rivals.leads(eligible, use, rivals.costs))[:1]:
        most, least = (rivals.figure(label, lead.metric) for label in (lead.worse, lead.better))
        figures = f"{most} at {value_of[lead.worse]}, {least} at {value_of[lead.better]}"
        price = f"The price is {subject(lead.metric)}: {figures}."
    is_level = all(rivals.are_equivalent(use[0], other) for other in use[1:])
    outcome: Outcome = "trade-off" if paid else "winner" if not use[1:] else "equivalent" if is_level else "undecided"
    values = _values(sweep, [value_of[label] for label in use])
    opening = f"Use {values}."
    if outcome == "undecided":
        opening = (
            f"Use {values}; which is best is undecided."
            if below or above
            else f"No best value is shown: it is undecided over {values}."
        )
    limits = phrases.limits(rivals) * (len(eligible) == len(labels))
    ends = [beyond(below[::-1]), beyond(above)]
    shown = metric or next(iter(by_cost), None)
    return Draft(outcome, [opening, *ends, price, limits], [limits, *ends], use, shown.key if shown else "")


def _one_curve(sweep: Sweep, at: dict[str, Rivals]) -> Draft:
    (first, start), (last, end) = next(iter(at.items())), next(reversed(at.items()))
    label = start.labels[0]
    meeting = [value for value, rivals in at.items() if rivals.within_limits]
    verb = "meets the limits" if start.has_limits else "was measured"
    sentences = [f"{label} {verb} at {_values(sweep, meeting)}." if meeting else ""]
    for value in [value for value in at if value not in meeting][:1]:
        sentences.append(f"At {place_of(sweep, value)} it misses {phrases.limit_missed(at[value], [label])}.")

    def change(metric: Metric) -> float:
        low, high = sorted(rivals.value(label, metric) or 0 for rivals in (start, end))
        return high / low if low else 0

    metric = max((each for each in start.metrics if each in end.metrics), key=change, default=None)
    if metric and first != last:
        figures = f"{start.figure(label, metric)} at {first}, and {end.figure(label, metric)} at {last}"
        sentences.append(f"{capital(subject(metric))} is {figures}.")
    outcome: Outcome = "winner" if len(meeting) == len(at) else "trade-off" if meeting else "undecided"
    return Draft(outcome, sentences, use=[label] * bool(meeting), metric=metric.key if metric else "")


def _several_curves(sweep: Sweep, at: dict[str, Rivals]) -> Draft:
    choices = {value: rivals.choose() for value, rivals in at.items()}
    last, rivals = next(reversed(at.items()))
    always = [label for label in rivals.labels if all(label in each.unbeaten for each in choices.values())]
    always.sort(key=lambda label: label != choices[last].leader)
    outcome = min((each.outcome for each in choices.values()), key=_LEAST_DECIDED_FIRST.index)
    everywhere = _values(sweep, list(at))
    if not always:
        outcome, opening = (
            ("trade-off" if any(each.unbeaten for each in choices.values()) else "undecided"),
            _by_value(sweep, choices),
        )
    elif outcome == "undecided" and len(always) == len(_designs(at)):
        opening, always = f"No design is shown to be better at {everywhere}.", []
    else:
        doubt = {"undecided": "; the lead is undecided at some", "equivalent": "; some are equivalent"}.get(outcome, "")
        opening = f"Use {few_of(always, 'or')} at {everywhere}{doubt}."
    leader = always[0] if always else choices[last].leader
    gain = next(iter(rivals.leads([leader], rivals.labels)), None)
    shown = f"At {last}, {leader} beats {margin(rivals, gain)}." if gain else ""
    earlier = ""
    if (
        gain
        and (first := next(iter(at))) != last
        and gain.worse in at[first].labels
        and gain.metric in at[first].metrics
    ):
        earlier = f"At {first}, {gain.worse} has {at[first].figure(gain.worse, gain.metric)}."
    missing = {label: value for value, each in reversed(at.items()) for label in each.labels if each.missed[label]}
    limits = (
        f"{few_of(missing)} {'miss' if len(missing) > 1 else 'misses'} a limit at some {swept(sweep)}."
        if missing
        else ""
    )
    cost = phrases.cost(rivals, leader) * bool(always)
    metric = gain.metric if gain else next(iter(rivals.metrics), None)
    return Draft(
        outcome, [opening, shown, earlier, cost, limits], [earlier, cost], always, metric.key if metric else ""
    )


def _designs(at: dict[str, Rivals]) -> set[str]:
    return {label for rivals in at.values() for label in rivals.labels}


def _by_value(sweep: Sweep, choices: dict[str, Choice]) -> str:
    def advice(value: str) -> str:
        unbeaten = choices[value].unbeaten
        return f"use {few_of(unbeaten, 'or')}" if unbeaten else "no design meets the limits"

    return capital("; ".join(f"{what} at {_values(sweep, list(own))}" for what, own in groupby(choices, advice))) + "."
