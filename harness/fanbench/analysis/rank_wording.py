"""Says in sentences who leads on one metric, and which comparisons are equivalent or undecided."""

from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.analysis.comparison import NO_DOUBT, ONE_REPEAT, Rank, trials_by_contender
from fanbench.analysis.failures import FAILURES
from fanbench.analysis.names import place_of
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.overload import OVERLOADED
from fanbench.analysis.pairs import pairs_of
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.sweeps import curves, is_one_ranking, rankings
from fanbench.analysis.wording import listed
from fanbench.core.summary import Metric, Pair, Summary, SweepPoint
from fanbench.core.units import format_number, format_quantity, format_range

# Repeats that disagree give an interval from nanoseconds to days, whose ends say nothing.
_WIDEST = 1_000


def describe_ranks(summary: Summary, metric: Metric) -> str:
    if not is_one_ranking(summary):
        trends = [_trend(summary, series, points, metric) for series, points in curves(summary, metric).items()]
        return " ".join(filter(None, [*trends, _leaders(summary, metric)]))
    row = [each for each in ranks_of(summary, metric) if each.unranked_because not in FAILURES]
    measured = [each for each in row if each.estimate]
    measured.sort(key=_value, reverse=metric.better == "higher")
    if all(each.unranked_because == OVERLOADED for each in measured) and metric.kind != "cost":
        return ""
    hidden = [each.contender for each in row if not each.estimate and each.unranked_because == OVERLOADED]
    text = _comparison(measured, metric)
    if not hidden:
        return text
    who = f"{measured[0].contender} has " * (len(measured) == 1 and measured[0].unranked_because in NO_DOUBT)
    return f"{who}{text} Behind, and overloaded: {listed(hidden)}."


def describe_interval(pair: Pair) -> str:
    """Says how much is known of the ratio, as in "0.9 to 1.3 times"."""
    if pair.reason:
        return pair.reason
    if not pair.low or pair.high is None or pair.high > _WIDEST * pair.low:
        return "too few repeats" if pair.low is None and pair.high is None else "the repeats scatter too widely"
    times = f"{format_number(pair.low)} to {format_number(pair.high)} times{' the misses' * pair.of_misses}"
    return times if pair.low <= 1 <= pair.high else f"{times}, so perhaps within {MIN_EFFECT:.0%}"


def shared_repeats(ranked: Rank, row: Sequence[Rank]) -> str:
    """Explains a ratio that is not that of the two figures, since one of them is from more repeats."""
    if (pair := ranked.to_best) is None:
        return ""
    counts = [each.estimate.repeats for each in row if each.estimate and each.contender in (pair.a, pair.b)]
    return f" over {pair.repeats} shared repeats" * (max(counts) > pair.repeats)


def _trend(summary: Summary, series: str, points: Sequence[tuple[SweepPoint, Rank]], metric: Metric) -> str:
    assert summary.sweep is not None
    valid = [(point, each) for point, each in points if each.unranked_because not in FAILURES]
    if not valid:
        return ""
    values = [_value(each) for _, each in valid]
    # The ends of the curve, and any peak or trough between them.
    shown = sorted({0, len(valid) - 1, values.index(min(values)), values.index(max(values))})
    quoted = []
    for point, each in (valid[at] for at in shown):
        doubt = "" if each.unranked_because in NO_DOUBT else f" ({each.unranked_because})"
        quoted.append(f"{_figure(each, metric)} at {place_of(summary.sweep, point.label)}{doubt}")
    groups = trials_by_contender(summary)
    on_curve = {label: groups[label] for point, _ in valid for label, own in point.series.items() if own == series}
    is_flat = len(set(values)) > 1 and not any(each.unranked_because for _, each in valid)
    # No repeat was added to tell these apart, so their intervals need not allow for early looks.
    pairs = pairs_of(replace(summary, stopping=None), metric, on_curve)
    is_flat = is_flat and not any(pair.outcome.endswith("_better") for pair in pairs)
    return f"{series}: {', '.join(quoted)}{'; no difference between its points is decided' * is_flat}."


def _leaders(summary: Summary, metric: Metric) -> str:
    places: dict[str, list[str]] = {}
    for place, part in rankings(summary).items():
        ranked = [each for each in ranks_of(part, metric) if each.rank is not None]
        if len(ranked) > 1:
            leaders = [each for each in ranked if each.rank == 1]
            names = listed(each.contender for each in leaders)
            if len(leaders) == 1:
                outcome = f"{names} leads"
            elif any(map(_is_undecided, leaders)):
                outcome = f"It is undecided between {names}"
            else:
                outcome = f"{names} are equivalent" + " and lead" * (len(leaders) < len(ranked))
            places.setdefault(outcome, []).append(place)
    return " ".join(f"{outcome} at {listed(where)}." for outcome, where in places.items())


def _comparison(measured: Sequence[Rank], metric: Metric) -> str:
    if len(measured) == 1 and measured[0].unranked_because in ("", ONE_REPEAT):
        return f"{_figure(measured[0], metric)}."
    ranked = [each for each in measured if each.rank is not None]
    sentences = _lead([each for each in ranked if each.rank == 1 or not each.to_best], len(ranked), metric)
    if behind := [each for each in ranked if each.rank != 1 and each.to_best]:
        figures = [f"{_named(each, metric)}{_times(each, ranked)}" for each in behind]
        sentences.append(f"Behind: {', '.join(figures)}.")
    for reason in dict.fromkeys(each.unranked_because for each in measured if each.rank is None):
        figures = [f"{_named(each, metric)}" for each in measured if each.unranked_because == reason]
        sentences.append(f"Not ranked ({reason}): {', '.join(figures)}.")
    return " ".join(sentences)


def _lead(leaders: Sequence[Rank], ranked: int, metric: Metric) -> list[str]:
    if not leaders:
        return []
    level = [each for each in leaders if not _is_undecided(each)]
    first = _figure(level[0], metric)
    if len(level) > 1:
        names = listed(each.contender for each in level)
        spread = format_range(_value(level[0]), _value(level[-1]), metric.unit)
        shared = next(filter(None, (shared_repeats(each, leaders) for each in level)), "")
        sentences = [f"{names} are equivalent, within {MIN_EFFECT:.0%}{shared} ({spread})."]
    elif ranked == 1:
        sentences = [f"{level[0].contender} has {first}, and no rival that can be ranked."]
    elif len(leaders) == 1:
        sentences = [f"{level[0].contender} is {'lowest' if metric.better == 'lower' else 'highest'}, at {first}."]
    else:
        sentences = [f"{level[0].contender} has {first}."]
    if pairs := [(each, each.to_best) for each in leaders if each.to_best and _is_undecided(each)]:
        figures = [f"{_named(each, metric)} ({describe_interval(pair)})" for each, pair in pairs]
        sentences.append(f"Undecided against {pairs[0][1].b}: {', '.join(figures)}.")
    return sentences


def _is_undecided(ranked: Rank) -> bool:
    return ranked.to_best is not None and ranked.to_best.outcome == "undecided"


def _value(ranked: Rank) -> float:
    return ranked.estimate.value if ranked.estimate else 0.0


def _figure(ranked: Rank, metric: Metric) -> str:
    return f"{'at least ' * ranked.lower_bound}{format_quantity(_value(ranked), metric.unit)}"


def _named(ranked: Rank, metric: Metric) -> str:
    """A name that ends in a number must not run into the figure."""
    return f"{ranked.contender}{' at' * ranked.contender[-1:].isdigit()} {_figure(ranked, metric)}"


def _times(ranked: Rank, row: Sequence[Rank]) -> str:
    pair = ranked.to_best
    if pair is None or (pair.ratio or 0) <= 1.1:
        return ""
    times = format_number(float(f"{pair.ratio:.2g}"))
    return f" ({times} times {'the misses of ' * pair.of_misses}the best{shared_repeats(ranked, row)})"
