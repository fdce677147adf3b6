"""Concludes a run in which some contenders could not keep up."""

from collections.abc import Sequence

from fanbench.analysis.wording import few_of
from fanbench.core.summary import Sustained
from fanbench.core.units import format_number

_LEADS = {"a_better": "decided", "equivalent": "too small to matter"}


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
    is_searched = sustained[0].found_by == "search"
    verb, bound = ("sustain", " within the limits") if is_searched else ("served", "")
    rates = {each.contender: format_number(each.per_s if is_searched else each.served_per_s) for each in sustained}
    best, *others = sustained if is_searched else sorted(sustained, key=lambda each: -each.served_per_s)
    rate = rates[best.contender]
    level = [name for name, own in rates.items() if own == rate]
    if level[1:]:
        sentences = [f"{few_of(level)} {verb} the most{bound}: {rate} a second each."]
    elif others:
        pair, rival = best.against_next, others[0].contender
        outcome = _LEADS.get(pair.outcome if pair else "", "undecided")
        sentences = [
            f"{best.contender} {verb}{'s' * is_searched} the most{bound}: {rate} a second.",
            f"Its lead over {rival} ({rates[rival]}) is {outcome}.",
        ]
    else:
        sentences = [f"{best.contender} sustains{bound}: {rate} a second."] * is_searched
    if best.cores_needed:
        cores = format_number(round(best.cores_needed, 1))
        sentences.append(f"The full rate would take about {cores} cores beside the load generator, by extrapolation.")
    return sentences
