"""What a run is to decide: every two contenders that met the same traces, on each of the metrics that matter."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from fanbench.analysis.comparison import trials_by_contender
from fanbench.analysis.limits import ALL_OPERATIONS
from fanbench.analysis.overload import is_overloaded
from fanbench.analysis.pairs import is_open, pairs_of
from fanbench.analysis.sweeps import is_one_ranking
from fanbench.core.summary import Metric, Pair, Summary
from fanbench.core.workload import LEAST_REPEATS

_ALWAYS = (
    Metric(f"{ALL_OPERATIONS}.p50", "latency p50", "ms", kind="latency"),
    Metric("cpu", "CPU per operation", "ms"),
)

Undecided = Callable[[Summary], list[str]]
"""Names the contenders that need another repeat, for a command that asks something other than the headline metrics."""


def headline_pairs(summary: Summary) -> list[Pair]:
    metrics = {metric.key: metric for metric in _ALWAYS if not summary.counts_only}
    metrics |= {metric.key: metric for metric in summary.metrics if metric.headline}
    groups = trials_by_contender(summary)
    rivals = [groups]
    if summary.sweep is not None and not is_one_ranking(summary):
        rivals = [{label: groups[label] for label in each.series if label in groups} for each in summary.sweep.points]
    return [pair for metric in metrics.values() for part in rivals for pair in pairs_of(summary, metric, part)]


def unsettled(pairs: Iterable[Pair]) -> list[str]:
    """Returns the contenders that more repeats would tell something about."""
    return list(dict.fromkeys(label for pair in pairs if is_open(pair) for label in (pair.a, pair.b)))


def to_repeat(
    summary: Summary, labels: Sequence[str], repeat: int, exactly: int | None, undecided: Undecided | None = None
) -> list[str]:
    """Chooses the contenders of a repeat from the earlier repeats alone, so that a resumed run chooses the same."""
    if exactly is not None:
        return list(labels) if repeat < exactly else []
    earlier = [trial for trial in summary.trials if trial.repeat < repeat]
    # Another overloaded trial would only be overloaded again.
    left_out = {trial.contender for trial in earlier if is_overloaded(trial)}
    if summary.stopping is None:
        labels = labels if repeat < LEAST_REPEATS else []
    elif repeat >= LEAST_REPEATS and undecided:
        labels = undecided(replace(summary, trials=earlier))
    elif repeat >= LEAST_REPEATS:
        pairs = headline_pairs(replace(summary, trials=earlier))
        labels = unsettled(pair for pair in pairs if not left_out & {pair.a, pair.b})
    else:
        left_out |= {trial.contender for trial in earlier if trial.verdict == "wrong"}
    return [label for label in labels if label not in left_out]
