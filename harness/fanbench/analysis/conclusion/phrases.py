"""The pieces of sentences that every kind of conclusion uses."""

import re
from collections.abc import Sequence

from fanbench.analysis.conclusion.rivals import Lead, Rivals
from fanbench.analysis.wording import few_of, without_underscores
from fanbench.core.summary import Metric
from fanbench.core.units import format_quantity


def subject(metric: Metric) -> str:
    """Returns the label without a comma, which would break a sentence."""
    return re.sub(r", ([^()]*)$", r" (\1)", metric.label)


def limit_subject(name: str, metrics: Sequence[Metric]) -> str:
    known = next((subject(metric) for metric in metrics if metric.key == name), "")
    return known or without_underscores(" ".join(name.rsplit(".", 1)))


def against(rivals: Rivals, lead: Lead) -> str:
    return f"{rivals.figure(lead.better, lead.metric)} against {rivals.figure(lead.worse, lead.metric)}"


def margin(rivals: Rivals, lead: Lead) -> str:
    """Follows the word "beats"."""
    return f"{lead.worse} on {subject(lead.metric)}: {against(rivals, lead)}"


def price(rivals: Rivals, lead: Lead) -> str:
    paid, least = rivals.figure(lead.worse, lead.metric), rivals.figure(lead.better, lead.metric)
    return f"The price is {subject(lead.metric)}: {paid} against {least} for {lead.better}."


def cost(rivals: Rivals, label: str) -> str:
    """Says what it gives up to any rival, or else what it takes."""
    if lead := next(iter(rivals.leads(rivals.labels, [label], [*rivals.metrics, *rivals.costs])), None):
        return price(rivals, lead)
    spent = [each for each in rivals.metrics if each.kind == "cost" and rivals.value(label, each)]
    return f"{label} takes {rivals.figure(label, spent[0])} of {subject(spent[0])}." if spent else ""


def limit_missed(rivals: Rivals, labels: Sequence[str]) -> str:
    """Follows the word "misses"."""
    results = [own for label in labels for own in rivals.missed[label].values()]
    if len({own[0].name for own in results}) > 1:
        return "more than one limit" if len(labels) == 1 else "limits"
    first, missed = results[0][0], sum(not each.met for each in results[0])
    how_often = f" in {missed} of {len(results[0])} repeats" * (len(results) == 1 and missed < len(results[0]))
    return (
        f"the {format_quantity(first.limit_ms, 'ms')} limit on {limit_subject(first.name, rivals.metrics)}{how_often}"
    )


def limits(rivals: Rivals) -> str:
    if not (missing := [label for label in rivals.labels if rivals.missed[label]]):
        everyone = {1: "It meets", 2: "Both meet"}.get(len(rivals.labels), "All meet")
        return f"{everyone} the limits." * rivals.has_limits
    who = "It" if len(rivals.labels) == 1 else few_of(missing) if rivals.within_limits else "Every design"
    return f"{who} {'miss' if rivals.within_limits and missing[1:] else 'misses'} {limit_missed(rivals, missing)}."
