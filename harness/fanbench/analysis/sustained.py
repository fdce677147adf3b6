"""The answer of an overloaded run: the rate that each contender sustains, and the cores that it would need."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from fanbench.analysis.capacity.findings import capacity_of
from fanbench.analysis.capacity.pairs import pairs_of
from fanbench.analysis.capacity.passing import causes_of_failing, counted
from fanbench.analysis.capacity.seeded_search import SeededSearch, seeded_searches
from fanbench.analysis.comparison import trials_by_contender, usable, verdict_of
from fanbench.analysis.journeys import requests_per_arrival
from fanbench.analysis.metrics import measure, served
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.overload import any_overloaded, is_overloaded, served_per_s, sign_of_overload
from fanbench.analysis.pairs import turned
from fanbench.core.capacity import BACKLOG, THROUGHPUT
from fanbench.core.summary import Profile, Summary, Sustained, Trial

_ORDER = ("kept_up", "search", "served")


def sustained_of(summary: Summary) -> list[Sustained]:
    """Returns nothing unless the run was overloaded. The best comes first, but a sweep keeps its order."""
    if not any_overloaded(summary.trials):
        return []
    searches = seeded_searches(summary)
    found = [
        entry
        for label, trials in trials_by_contender(summary).items()
        if (entry := _entry(summary, trials, searches.get(label))) is not None
    ]
    if summary.sweep is not None:
        return [each for each in found if each.overloaded]
    found.sort(key=lambda each: (_ORDER.index(each.found_by), each.overloaded and not searches, -each.per_s))
    # How far an unfinished search has come says nothing about the order.
    is_unfinished = any(not (each.brackets or each.is_wrong or each.meets_full_rate) for each in searches.values())
    return found if summary.unranked_because or is_unfinished else _ranked(summary, found, searches)


def _entry(summary: Summary, trials: Sequence[Trial], search: SeededSearch | None) -> Sustained | None:
    label, overloaded = trials[0].contender, list(filter(is_overloaded, trials))
    if verdict_of(trials) == "wrong" or (search and search.is_wrong):
        return None
    basis = overloaded or usable(trials)
    served_rate = round(statistics.fmean(map(served_per_s, basis)), 1)
    offered = round(statistics.fmean(trial.offered_per_s for trial in basis), 1)
    entry = Sustained(
        contender=label,
        per_s=min(served_rate, offered),
        found_by="served",
        overloaded=bool(overloaded),
        offered_per_s=offered,
        served_per_s=served_rate,
    )
    # Whether it fell behind is for `is_overloaded` to say.
    missed = (cause for trial in basis for cause in causes_of_failing(trial) if cause not in (BACKLOG, THROUGHPUT))
    causes = [*map(sign_of_overload, overloaded), *missed]
    if search and search.low:
        limits_ms = {each.name: each.limit_ms for own in search.trials.values() for t in own for each in t.limits}
        capacity = capacity_of(label, search, limits_ms)
        # The search is in the unit of `load.rate`, and these rates are of requests. Every contender has the same mix.
        requests = requests_per_arrival(summary.trials)
        basis = counted(search.trials[search.low])
        entry = replace(
            entry,
            per_s=round(search.low * requests, 1),
            found_by="kept_up" if search.meets_full_rate else "search",
            high_per_s=capacity.high_per_s and round(capacity.high_per_s * requests, 1),
            binds=capacity.binds,
            repeats=len(search.brackets),
            text="" if search.meets_full_rate else capacity.text,
        )
    elif verdict_of(trials) != "valid" and not overloaded:
        return None
    elif causes:
        text = "The search found no rate at which it met the limits." * bool(search and search.brackets)
        entry = replace(entry, high_per_s=entry.per_s, binds=causes[0], text=text)
    else:
        entry = replace(entry, per_s=offered, found_by="kept_up", repeats=len(basis))
    if summary.contenders.get(label, Profile()).cost_is_partial:
        return entry
    return replace(
        entry,
        cores_needed=_cores((measure(trial, "cpu") for trial in basis), offered),
        generator_cores=_cores(map(_generator_ms, basis), offered),
        extrapolated=entry.found_by != "kept_up",
    )


def _generator_ms(trial: Trial) -> float | None:
    """Giving a request up costs the generator too, so a trial that did gives no figure."""
    if trial.generator is None or is_overloaded(trial) or not served(trial):
        return None
    return 1000 * trial.generator.cpu_s / served(trial)


def _cores(cpu_ms: Iterable[float | None], rate_per_s: float) -> float | None:
    known = list(filter(None, cpu_ms))
    return float(f"{statistics.geometric_mean(known) * rate_per_s / 1000:.3g}") if known else None


def _ranked(summary: Summary, found: Sequence[Sustained], searches: Mapping[str, SeededSearch]) -> list[Sustained]:
    """An upper bound is no ground for a rank."""
    profiles = {each.contender: summary.contenders.get(each.contender, Profile()) for each in found}
    ranked = [each for each in found if each.found_by != "served" and profiles[each.contender].timings_comparable]
    rivals = {each.contender: searches[each.contender] for each in ranked if each.contender in searches}
    # The number of repeats depends on the time alone, so the intervals need not allow for early looks.
    pairs = {frozenset((p.a, p.b)): p for p in pairs_of(replace(summary, stopping=None, contenders={}), rivals)}
    done = {}
    for each, following in pairwise([*ranked, None]):
        assert each is not None
        rank = 1 + sum(other.per_s > each.per_s and each.found_by != "kept_up" for other in ranked)
        pair = following and pairs.get(frozenset((each.contender, following.contender)))
        pair = pair and turned(pair, each.contender)
        if pair and following and each.found_by == "kept_up" and following.overloaded:
            # One served the very trace that the other could not, which takes no repeats to show.
            is_clear = (following.high_per_s or math.inf) * (1 + MIN_EFFECT) < each.per_s
            pair = replace(pair, outcome="a_better", reason="") if is_clear else pair
        done[each.contender] = replace(each, rank=rank, against_next=pair)
    return [done.get(each.contender, each) for each in found]
