"""Small made-up runs, for tests of what is drawn from them."""

from msgspec.structs import replace

from fanbench.core.manifest import Machine, Manifest
from fanbench.core.summary import (
    Counterexample,
    Drain,
    Freshness,
    LimitResult,
    Metric,
    Note,
    OperationSummary,
    Percentiles,
    ProcessCost,
    Profile,
    Requests,
    Run,
    Span,
    Summary,
    Timeline,
    Trial,
)

METRICS = [
    Metric("get.p99", "get p99", "ms", kind="latency", headline=True),
    Metric("freshness_famous.p99", "famous post visible, p99", "ms", kind="freshness", headline=True),
    Metric("put.rows_written", "rows written per put", "", kind="work", headline=True),
]
HOSTILE = (
    '</script><script>window.hacked=1</script><img src=x onerror="window.hacked=1"><a href="x">a</a><b>%{x}&amp;<!--'
)


def percentiles(p99_ms):
    return Percentiles(p99_ms / 4, p99_ms / 2, p99_ms, p99_ms * 2, p99_ms * 3)


def operation(p99_ms, requests):
    return OperationSummary(
        requests=Requests(requests, requests),
        goodput_per_s=requests / 2,
        latency_ms=percentiles(p99_ms),
        service_ms=percentiles(p99_ms / 2),
        tail_ms=[(50, p99_ms / 4), (90, p99_ms / 2), (99, p99_ms)],
    )


def freshness(p99_ms, never_seen=0):
    return Freshness(
        delay_ms=percentiles(p99_ms),
        earliest_ms=percentiles(p99_ms * 0.9),
        posts=2,
        samples=20,
        never_seen=never_seen,
        resolution_ms=percentiles(8),
        curve_ms=[(50, p99_ms / 4), (90, p99_ms / 2), (99, p99_ms)],
    )


def bare_trial(contender="target", p99_ms=10.0, repeat=0, **changes):
    """Only what can be seen of any URL."""
    found = Trial(
        contender=contender,
        impl=contender,
        store="redis",
        repeat=repeat,
        trace_sha256="ab" * 32,
        duration_s=2.0,
        offered_per_s=500,
        sent_per_s=500,
        goodput_per_s=500,
        requests=Requests(1000, 1000),
        latency_ms=percentiles(p99_ms),
        service_ms=percentiles(p99_ms / 2),
        lag_ms=percentiles(0.2),
        tail_ms=operation(p99_ms, 1000).tail_ms,
        operations={"get": operation(p99_ms, 900), "put": operation(p99_ms, 100)},
        timeline=Timeline(
            offered_per_s=[500, 500], goodput_per_s=[490, 510], p50_ms=[1, 2], p99_ms=[p99_ms, 2 * p99_ms]
        ),
        metrics={"get.p99": p99_ms},
    )
    return replace(found, **changes)


def trial(contender="push", p99_ms=10.0, repeat=0, **changes):
    bare = bare_trial(contender, p99_ms, repeat)
    found = replace(
        bare,
        freshness={"plain": freshness(40), "famous": freshness(800)},
        probe_polls=60,
        timeline=replace(bare.timeline, backlog=[(0.0, 0), (1.0, 700), (2.5, 0)]),
        drain=Drain(True, 0.5),
        work={"rows_written": 5000},
        work_by_operation={"put": {"rows_written": 5000}},
        processes=[ProcessCost("api", 0.6, 40_000_000), *[ProcessCost("worker", 0.1, 30_000_000)] * 2],
        limits=[LimitResult("get.p99", 50, p99_ms, p99_ms <= 50), LimitResult("freshness.p99", 2000, 800, True)],
        checked={"writes": 100, "final_pages": 7},
        metrics={"get.p99": p99_ms, "freshness_famous.p99": 800, "put.rows_written": 50},
    )
    return replace(found, **changes)


def repeats(contender, *p99s_ms, **changes):
    return [trial(contender, p99_ms, repeat, **changes) for repeat, p99_ms in enumerate(p99s_ms)]


def run_of(trials, **changes):
    summary = Summary(
        complete=True,
        name="shop/rush",
        description="A rush on the shop.",
        facts={"Time compression": "300 times"},
        events=[Span("the rush", 0.5, 1.5)],
        metrics=METRICS,
        backlog_unit="deliveries",
        contenders={each.contender: Profile(idea=f"The idea of {each.contender}.") for each in trials},
        trials=list(trials),
    )
    manifest = Manifest(
        started_at="2026-01-02T03:04:05+00:00",
        command="fanbench run shop/rush --seed 7",
        workload={"seed": 7},
        versions={"python": "3.11.7"},
        machine=Machine("Linux", "Some CPU", 8, 16_000_000_000),
        placement="the generator has its own core",
        commit="0123abc",
    )
    return Run(manifest, replace(summary, **changes))


def at_commit(run, day, suffix=""):
    committed = {"commit": f"{day:08x}{suffix}", "committed_at": f"2025-01-{day:02}T00:00:00+00:00"}
    return replace(run, manifest=replace(run.manifest, **committed))


def comparison():
    """It is undecided between push and hybrid; pull is ten times slower."""
    return run_of(repeats("push", 9, 10, 11) + repeats("pull", 90, 100, 110) + repeats("hybrid", 12, 11, 10))


def many_routes(routes=50):
    operations = {f"GET /route/{number}": operation(number + 1.0, 20) for number in range(routes)}
    return run_of([bare_trial(operations=operations)], name="load", events=[], contenders={}, metrics=METRICS[:1])


def without_samples():
    nothing = Percentiles()
    empty = bare_trial(
        verdict="invalid",
        reasons=["interrupted"],
        complete=False,
        duration_s=0.3,
        requests=Requests(),
        latency_ms=nothing,
        service_ms=nothing,
        lag_ms=nothing,
        tail_ms=[],
        operations={},
        timeline=Timeline(step_s=0.3, offered_per_s=[0], goodput_per_s=[0], p50_ms=[None], p99_ms=[None]),
        freshness={
            "plain": Freshness(
                delay_ms=nothing, earliest_ms=nothing, posts=0, samples=0, never_seen=0, resolution_ms=nothing
            )
        },
        processes=[ProcessCost("api", 0, 0)],
        metrics={"get.p99": None},
    )
    return run_of([empty], name="cut short", complete=False)


def hostile(text=HOSTILE):
    """The text stands wherever a user, or a server under test, can put some."""
    everywhere = {
        "operations": {text: operation(10, 900), "put": operation(10, 100)},
        "freshness": {text: freshness(800, never_seen=5)},
        "processes": [ProcessCost(text, 1, 1_000_000)],
        "limits": [LimitResult(f"{text}.p99", 50, None, False, text)],
        "work_by_operation": {text: {text: 1}},
        "work_apart": {text: {text: 1}},
        "failures": {text: 1},
        "checked": {text: 1},
    }
    wrong = trial(f"2{text}", verdict="wrong", reasons=[text], counterexamples=[Counterexample(text, text)])
    run = run_of(
        [*repeats(text, 9, 11, **everywhere), wrong],
        name=text,
        description=text,
        facts={text: text},
        notes=[Note(text, "warning")],
        events=[Span(text, 0.5, 1)],
        metrics=[Metric("get.p99", text, text, kind="latency", headline=True)],
        contenders={text: Profile(idea=text, facts={text: text})},
    )
    changes = {"command": text, "workload": {text: text}, "versions": {text: text}, "placement": text, "commit": text}
    return Run(replace(run.manifest, **changes), run.summary)
