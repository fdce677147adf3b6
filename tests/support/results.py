"""Made-up results of each kind that a page must open with its conclusion."""

from msgspec.structs import replace

from fanbench.core.summary import (
    Counterexample,
    LimitResult,
    Metric,
    Requests,
    Run,
    Spread,
    Sweep,
    SweepPoint,
    Timeline,
)
from support.summaries import METRICS, freshness, run_of, trial

CPU, MEMORY = Metric("cpu", "CPU per operation", "ms", headline=True), Metric("memory", "peak memory", "MB")
WRONG = {"verdict": "wrong", "counterexamples": [Counterexample("duplicate", "post 7 came twice")]}
INVALID = {"verdict": "invalid", "reasons": ["the generator was late: lag p99 is 40 ms"]}
STEADY, SCATTERED = (0.999, 1, 1.001), (0.5, 2, 1)


def design(name, get_ms=10, visible_ms=20, cpu_ms=1, memory_mb=100, scatter=STEADY, **changes):
    """Three repeats. Its limits are 50 ms for a get and 2 s for a post."""
    trials = []
    for repeat, factor in enumerate(scatter):
        get, visible = get_ms * factor, visible_ms * factor
        made = trial(name, get, repeat)
        made = replace(
            made,
            metrics={"get.p99": get, "freshness_famous.p99": visible, "cpu": cpu_ms * factor, "memory": memory_mb},
            freshness={"famous": replace(freshness(visible), earliest_ms=freshness(visible).delay_ms)},
            limits=[
                LimitResult("get.p99", 50, get, get <= 50),
                LimitResult("freshness.p99", 2000, visible, visible <= 2000),
            ],
            spreads=[Spread(kind="famous", at_s=0.5, probes=4, seen_ms=[visible * part / 4 for part in (1, 2, 3, 4)])],
            timeline=replace(made.timeline, operation="get", operation_p99_ms=[get, 2 * get]),
        )
        trials.append(replace(made, **changes))
    return trials


def rivals(*designs, **changes):
    return run_of([each for trials in designs for each in trials], metrics=[*METRICS, CPU, MEMORY], **changes)


def decided():
    return rivals(design("push", visible_ms=3000, memory_mb=80), design("hybrid", visible_ms=12), design("pull", 30))


def undecided():
    return rivals(design("push"), design("hybrid", 11, scatter=SCATTERED))


def overloaded_design(name, served=200):
    timeline = Timeline(offered_per_s=[500] * 2, goodput_per_s=[served] * 2, p50_ms=[2000] * 2, p99_ms=[2000] * 2)
    requests = Requests(1000, 2 * served, timed_out=1000 - 2 * served)
    return design(name, 2000, scatter=(1,), requests=requests, goodput_per_s=served, timeline=timeline, overloaded=True)


def overloaded():
    return rivals(overloaded_design("push", 240), overloaded_design("pull"))


def wrong():
    return rivals(design("mine", 1, 1, 0.1, **WRONG))


def swept(key, by_value, **changes):
    """`by_value` has, for each value, the figures of each design."""
    designs, points = [], []
    for value, figures in by_value.items():
        label = value if isinstance(value, str) else f"{value:,}"
        series = {f"{impl} ({key}={label})": impl for impl in figures}
        designs += [design(name, **figures[impl], impl=impl) for name, impl in series.items()]
        points.append(SweepPoint(label, None if isinstance(value, str) else value, series))
    run = rivals(*designs, sweep=Sweep(key, points, {"celebrity_threshold": "threshold {} followers"}), **changes)
    contenders = {name: replace(each, idea="One idea.") for name, each in run.summary.contenders.items()}
    return Run(run.manifest, replace(run.summary, contenders=contenders))


def threshold_sweep():
    figures = {50: (20, 2, 10), 300: (40, 1, 10), 3_000: (400, 1, 5), 20_000: (3_000, 1, 5)}
    by_value = {
        at: {"hybrid": dict(zip(("visible_ms", "cpu_ms", "get_ms"), own, strict=True))} for at, own in figures.items()
    }
    return swept("celebrity_threshold", by_value)
