"""Puts the answer of an overloaded run into the words that the terminal and the page share."""

from collections.abc import Sequence
from itertools import groupby

from fanbench.analysis.capacity.findings import pair_in_words
from fanbench.analysis.capacity.seeded_search import search_trials
from fanbench.analysis.comparison import MOST_NOT_OK, trials_by_contender
from fanbench.analysis.cut_offs import has_no_timings
from fanbench.analysis.journeys import journeys_of, requests_per_arrival
from fanbench.analysis.overload import describe_overload, is_overloaded
from fanbench.analysis.wording import listed
from fanbench.core.summary import Summary, Sustained, Trial
from fanbench.core.units import counted, format_duration, format_number

HEADINGS = ("Offered (/s)", "Served (/s)", "Sustains (/s)", "What binds", "Cores for the full rate", "Rank")
_MOST_NAMED = 8


def overload_headline(summary: Summary, sustained: Sequence[Sustained]) -> str:
    """Returns the sentences that follow the word "Overloaded"."""
    clauses = []
    for label, trials in trials_by_contender(summary).items():
        if overloaded := list(filter(is_overloaded, trials)):
            how_often = f" in {len(overloaded)} of {len(trials)} repeats" * (len(overloaded) < len(trials))
            clauses.append(f"{label} {describe_overload(overloaded)}{how_often}{_bound(overloaded[0])}")
    more = [f"{len(clauses) - _MOST_NAMED} more could not keep up"] * (len(clauses) > _MOST_NAMED)
    sentences = [f"{'; '.join([*clauses[:_MOST_NAMED], *more])}."]
    if others := [each.contender for each in sustained if not each.overloaded and each.served_per_s]:
        sentences.append(f"{listed(others)} {'was' if len(others) == 1 else 'were'} not overloaded.")
    if any(map(has_no_timings, summary.trials)):
        sentences.append("Where requests waited until the timeout, no latency is shown: it would be the timeout.")
    return " ".join(sentences)


def _bound(trial: Trial) -> str:
    """The user's bound on connections, rather than the service, may be what could not keep up."""
    is_bound = trial.waited_for_pool > MOST_NOT_OK * trial.requests.scheduled
    return f", over the {trial.connections:,} connection{'s' * (trial.connections > 1)} allowed" * is_bound


def sustained_row(each: Sustained) -> list[str]:
    """Returns a cell for each of the headings."""
    rate = format_number(each.per_s)
    if each.found_by == "served":
        rate = f"at most {rate}"
    else:
        rate = f"{rate} to {format_number(each.high_per_s)}" if each.high_per_s else f"at least {rate}"
    how = "extrapolated" if each.extrapolated else "measured"
    cores = "-" if each.cores_needed is None else f"{format_number(each.cores_needed)} ({how})"
    served = (format_number(each.offered_per_s), format_number(each.served_per_s))
    return [*served, rate, each.binds or "-", cores, str(each.rank or "-")]


def how_found(summary: Summary, sustained: Sequence[Sustained]) -> str:
    sentences = []
    if journeys_of(summary.trials):
        steps = format_number(requests_per_arrival(summary.trials))
        sentences.append(f"These rates count requests. For journeys a second, as in --rate, divide them by {steps}.")
    if durations := [trial.duration_s for trial in search_trials(summary) if trial.complete]:
        sentences.append(
            f"A search of {counted(len(durations), 'more trial')}, of {format_duration(min(durations))} or so, "
            "found each range: the limits were met at its first rate, and missed at its second."
        )
    if any(each.found_by == "served" for each in sustained):
        sentences.append(
            '"At most" is what was served at the full rate. It is an upper bound, unless the overload itself slowed '
            "the contender. `fanbench capacity` finds the rate that a workload sustains within its limits."
        )
    if any(each.cores_needed for each in sustained):
        generator = [each.generator_cores for each in sustained if each.generator_cores]
        sentences.append(
            "The cores are the CPU per operation at about the sustained rate, times the full rate. That assumes fully "
            "busy cores and work that spreads over them, and leaves out the load generator"
            + (f", which would take up to {max(generator):.1f} more." if generator else ".")
        )
    return " ".join(sentences)


def describe_ranking(sustained: Sequence[Sustained]) -> str:
    ranked = [each for each in sustained if each.rank]
    if not any(each.found_by == "search" for each in ranked) or len(ranked) < 2:
        return ""
    places = []
    for rank, group in groupby(ranked, lambda each: each.rank):
        level = list(group)
        rate = f"{'at least ' * (level[0].high_per_s is None)}{format_number(level[0].per_s)}/s"
        places.append(f"{rank}. {listed(each.contender for each in level)} ({rate})")
    sentences = [f"{'; '.join(places)}."]
    pairs = [each.against_next for each in ranked if each.against_next]
    for pair in pairs:
        if pair.outcome == "a_better":
            sentences.append(f"{pair_in_words(pair) or f'{pair.a} is ahead of {pair.b}'}.")
        elif pair.outcome == "equivalent":
            sentences.append(f"{pair.a} and {pair.b} are equivalent.")
    if undecided := [f"{pair.a} against {pair.b}" for pair in pairs if pair.outcome not in ("a_better", "equivalent")]:
        once = all(each.repeats < 2 for each in ranked if each.found_by == "search")
        why = "one search of each does not show how much trials vary" if once else "the ranges or the repeats overlap"
        sentences.append(f"Undecided, since {why}: {listed(undecided)}. `fanbench capacity` searches until decided.")
    return " ".join(sentences)
