"""Concludes a run in which some contenders could not keep up."""

from collections.abc import Sequence

from fanbench.analysis.wording import few_of
from fanbench.core.summary import Sustained
from fanbench.core.units import format_number


def describe_overloaded(overloaded: Sequence[Sustained], are_all: bool) -> str:
    offered, served = (format_number(rate) for rate in (overloaded[0].offered_per_s, overloaded[0].served_per_s))
    if not overloaded[1:]:
        return f"Overloaded: {overloaded[0].contender} served {served} of the {offered} requests a second offered."
    verb = "keep up with" if all(each.overloaded for each in overloaded) else "meet the limits at"
    who = "no design can" if are_all else f"{few_of(each.contender for each in overloaded)} cannot"
    is_one_rate = len({each.offered_per_s for each in overloaded}) == 1
    return f"Overloaded: {who} {verb} {f'{offered} requests a second' if is_one_rate else 'the load'}."


def describe_best(sustained: Sequence[Sustained]) -> list[str]:
    """`sustained` has the best first."""
    best, sentences = sustained[0], []
    if best.found_by == "search":
        most = " the most" * bool(sustained[1:])
        sentences.append(f"{best.contender} sustains{most} within the limits: {format_number(best.per_s)} a second.")
    elif sustained[1:]:
        best = max(sustained, key=lambda each: each.served_per_s)
        sentences.append(f"{best.contender} served the most: {format_number(best.served_per_s)} a second.")
    if sustained[1:]:
        pair = best.against_next
        rival = next(each for each in sustained if each is not best)
        outcome = {"a_better": "decided", "equivalent": "too small to matter"}.get(
            pair.outcome if pair else "", "undecided"
        )
        rate = format_number(rival.per_s if best.found_by == "search" else rival.served_per_s)
        sentences.append(f"Its lead over {rival.contender} ({rate}) is {outcome}.")
    if best.cores_needed:
        cores = format_number(round(best.cores_needed, 1))
        sentences.append(f"The full rate would take about {cores} cores beside the load generator, by extrapolation.")
    return sentences
