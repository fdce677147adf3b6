"""Concludes a sweep of a rate or of the network's delay: which design to use at which values."""

from fanbench.analysis.conclusion import phrases
from fanbench.analysis.conclusion.draft import Draft, least_decided
from fanbench.analysis.conclusion.phrases import margin, subject
from fanbench.analysis.conclusion.rivals import Choice, Rivals
from fanbench.analysis.names import places_of
from fanbench.analysis.sweeps import at_point, measured_points
from fanbench.analysis.wording import capital, few_of
from fanbench.core.conclusion import Outcome
from fanbench.core.summary import Metric, Summary, Sweep

_DOUBTS = {"undecided": "; the lead is not always decided", "equivalent": "; at some, the leaders are equivalent"}


def over_condition(summary: Summary, sweep: Sweep) -> Draft:
    at = {point.label: Rivals(at_point(summary, point)) for point in measured_points(summary)}
    designs = {label for rivals in at.values() for label in rivals.labels}
    return _one_design(sweep, at) if len(designs) == 1 else _several_designs(sweep, at, len(designs))


def _one_design(sweep: Sweep, at: dict[str, Rivals]) -> Draft:
    (first, start), (last, end) = next(iter(at.items())), next(reversed(at.items()))
    (label,), meeting = start.labels, [value for value, rivals in at.items() if rivals.within_limits]
    verb = "meets the limits" if start.has_limits else "was measured"
    sentences = [f"{label} {verb} at {places_of(sweep, meeting)}."] if meeting else []
    for value in [value for value in at if value not in meeting][:1]:
        missed = phrases.limit_missed(at[value], [label])
        sentences.append(f"At {places_of(sweep, [value])} {'it' if meeting else label} misses {missed}.")

    def change(metric: Metric) -> float:
        low, high = sorted(rivals.value(label, metric) or 0 for rivals in (start, end))
        return high / low if low else 0

    metric = max((each for each in start.metrics if each in end.metrics), key=change, default=None)
    if metric and first != last:
        figures = f"{start.figure(label, metric)} at {first}, and {end.figure(label, metric)} at {last}"
        sentences.append(f"{capital(subject(metric))} is {figures}.")
    outcome: Outcome = "winner" if len(meeting) == len(at) else "trade-off" if meeting else "undecided"
    return Draft(outcome, sentences, use=[label] * bool(meeting), metric=metric.key if metric else "")


def _several_designs(sweep: Sweep, at: dict[str, Rivals], designs: int) -> Draft:
    choices = {value: rivals.choose() for value, rivals in at.items()}
    (first, start), (last, end) = next(iter(at.items())), next(reversed(at.items()))
    always = [label for label in end.labels if all(label in each.unbeaten for each in choices.values())]
    always.sort(key=lambda label: label != choices[last].leader)
    outcome, everywhere = least_decided(each.outcome for each in choices.values()), places_of(sweep, at)
    if not always:
        outcome = "trade-off" if any(each.unbeaten for each in choices.values()) else "undecided"
        openings = _by_value(sweep, choices)
    elif outcome == "undecided" and len(always) == designs:
        openings, always = [f"No design is shown to be better at {everywhere}."], []
    else:
        openings = [f"Use {few_of(always, 'or')} at {everywhere}{_DOUBTS.get(outcome, '')}."]
    leader, shown, earlier = always[0] if always else choices[last].leader, "", ""
    if gain := next(iter(end.leads([leader], end.labels)), None):
        shown = f"At {last}, {leader} beats {margin(end, gain)}."
        if first != last and gain.worse in start.labels and gain.metric in start.metrics:
            earlier = f"At {first}, {gain.worse} has {start.figure(gain.worse, gain.metric)}."
    missing = dict.fromkeys(label for each in at.values() for label in each.labels if each.missed[label])
    limits = f"At some values, {few_of(missing)} {'miss' if len(missing) > 1 else 'misses'} a limit." if missing else ""
    cost = phrases.cost(end, leader) * bool(always)
    metric = gain.metric if gain else next(iter(end.metrics), None)
    return Draft(
        outcome, [*openings, shown, earlier, cost, limits], [earlier, cost], always, metric.key if metric else ""
    )


def _by_value(sweep: Sweep, choices: dict[str, Choice]) -> list[str]:
    """Where nothing will do comes first, so that it is never cut for length."""
    values: dict[tuple[str, ...], list[str]] = {}
    for value, choice in choices.items():
        values.setdefault(tuple(choice.unbeaten), []).append(value)
    advice = {use: f"Use {few_of(use, 'or')}" if use else "No design meets the limits" for use in values}
    return [f"{advice[use]} at {places_of(sweep, values[use])}." for use in sorted(values, key=bool)]
