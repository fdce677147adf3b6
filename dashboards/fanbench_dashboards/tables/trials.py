"""Every trial's verdict, and what became of its requests."""

from collections.abc import Sequence

from fanbench.analysis.cut_offs import is_cut_off
from fanbench.analysis.overload import OVERLOADED, is_overloaded
from fanbench.analysis.replies import FAILED_CHECKS
from fanbench.core.summary import Summary, Trial
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, headings
from fanbench_dashboards.wording import figure

_MOST_ROWS_UNFOLDED = 16


def trials_table(summary: Summary, contenders: Sequence[Contender]) -> Table | None:
    by_label = {contender.label: contender for contender in contenders}
    entries = [
        (trial, "" if any(trial is shown for shown in contender.shown) else "left out of the figures")
        for contender in contenders
        for trial in contender.trials
    ]
    entries += [(trial, "discarded and tried again") for trial in summary.discarded]
    if not entries:
        return None
    drains = any(trial.drain for trial, _ in entries)
    head = headings("Contender", "Repeat", "Verdict", "Scheduled", "Ok", "Failed", "Timed out", "Dropped")
    head += headings("Lag p99", "Latency p99", *["Drain"] * drains)
    warm_ups, loads = any(trial.warm_up for trial, _ in entries), any(trial.machine for trial, _ in entries)
    head += headings(*["Warm-up"] * warm_ups, *["Other load", "Wait for a core"] * loads)
    rows = [
        _row(trial, remark, by_label.get(trial.contender))
        + [_drain(trial)] * drains
        + [_warm_up(trial)] * warm_ups
        + _machine(trial) * loads
        for trial, remark in entries
    ]
    reading = (
        "Scheduled = ok + failed + timed out + dropped. Lag is how late the load generator itself was; "
        "a trial is invalid when that is large enough to distort its latency."
    ) + " Drain is how long background work went on after the load ended." * drains
    reading += (
        " Other load is the share of the cores that other programs took. The wait for a core is added up over the "
        "servers' threads, and includes waiting for each other. A trial is disturbed when other load or stolen time "
        "made it wait."
    ) * loads
    return Table("Every trial", head, rows, reading, labels=3, folded=len(rows) > _MOST_ROWS_UNFOLDED)


def failures_table(contenders: Sequence[Contender]) -> Table | None:
    rows = [
        [
            Cell(each.label, colour=each.style.colour),
            Cell(str(trial.repeat + 1)),
            _cause(trial, cause),
            Cell(f"{count:,}"),
        ]
        for each in contenders
        for trial in each.trials
        for cause, count in trial.failures.items()
    ]
    if not rows:
        return None
    head = headings("Contender", "Repeat", "Cause", "Requests")
    return Table("Requests that were not ok", head, rows, labels=3, folded=len(rows) > _MOST_ROWS_UNFOLDED)


def _cause(trial: Trial, cause: str) -> Cell:
    example = trial.failure_examples.get(cause)
    return Cell(cause, [f"One such reply: {example}"] if example else [])


def _row(trial: Trial, remark: str, contender: Contender | None) -> list[Cell]:
    requests = trial.requests
    lost = (requests.failed, requests.timed_out, requests.dropped)
    remarks = ["disturbed"] * trial.disturbed + [OVERLOADED] * is_overloaded(trial) + [remark] * bool(remark)
    remarks += [FAILED_CHECKS] * bool(trial.failure_examples)
    return [
        Cell(trial.contender, colour=contender.style.colour if contender else ""),
        Cell(str(trial.repeat + 1)),
        Cell(trial.verdict, remarks, "plain" if trial.verdict == "valid" else "bad"),
        Cell(f"{requests.scheduled:,}"),
        Cell(f"{requests.ok:,}"),
        *(Cell(f"{count:,}", tone="bad" if count else "quiet") for count in lost),
        Cell(figure(trial.lag_ms.p99, "ms")),
        Cell(figure(trial.latency_ms.p99, "ms", is_cut_off(trial, "latency.p99"))),
    ]


def _warm_up(trial: Trial) -> Cell:
    if trial.warm_up is None:
        return EMPTY
    length = figure(trial.warm_up.seconds * 1000, "ms") if trial.warm_up.seconds else "none"
    return Cell(length, ["not steady"], "bad") if trial.warm_up.steady is False else Cell(length)


def _machine(trial: Trial) -> list[Cell]:
    if (load := trial.machine) is None:
        return [EMPTY, EMPTY]
    core_s = load.cores * load.watched_s
    details = [f"peak {load.others_peak_cores / load.cores:.0%}", f"{load.stolen_s / core_s:.1%} stolen"]
    return [
        Cell(f"{load.others_cpu_s / core_s:.0%}", details, "bad" if trial.disturbed else "plain"),
        Cell(figure(load.servers_wait_s * 1000, "ms"), [f"generator {figure(load.generator_wait_s * 1000, 'ms')}"]),
    ]


def _drain(trial: Trial) -> Cell:
    if trial.drain is None:
        return EMPTY
    if trial.drain.drained:
        return Cell(figure(trial.drain.seconds * 1000, "ms"))
    return Cell(figure(trial.drain.seconds * 1000, "ms", lower_bound=True), ["not drained"], "bad")
