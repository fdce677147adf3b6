"""A run as people see it."""

from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.names import with_plain_names
from fanbench.core.summary import Run, Span, Summary
from fanbench.core.units import format_duration, format_number

_MOST_EVENTS = 4


def as_people_see(run: Run) -> Run:
    return Run(run.manifest, without_cut_offs(with_plain_names(run.summary)))


def stated_load(summary: Summary) -> str:
    """Returns the steady load, and then each burst and fault."""
    events = [f"at {format_number(event.at_s)} s, {_happening(event)}" for event in summary.events[:_MOST_EVENTS]]
    events += [f"and {len(summary.events) - _MOST_EVENTS} more"] * (len(summary.events) > _MOST_EVENTS)
    return "; ".join(filter(None, [summary.facts.get("Load", "").rstrip("."), *events]))


def _happening(event: Span) -> str:
    return event.label + f" for {format_duration(event.until_s - event.at_s)}" * (event.until_s > event.at_s)
