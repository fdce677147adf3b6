"""Where the time of a request went."""

from collections.abc import Mapping, Sequence

from fanbench.analysis.journeys import outline
from fanbench.analysis.time_spent import phases_of
from fanbench.analysis.wording import capital
from fanbench.core.phases import PHASES, Phase
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.tables.table import EMPTY, Cell, Table, headings, name_cell
from fanbench_dashboards.wording import figure

_MEANINGS = {
    "waiting": "the generator's lag, and any wait for a busy connection",
    "connect": "opening a connection, when none was free",
    "tls": "securing a new connection",
    "first_byte": "from sending until the reply began: the network and the server's work",
    "body": "from the first byte to the last",
}


def phases_table(contenders: Sequence[Contender]) -> Table | None:
    timed = [(each, phases) for each in contenders if (phases := phases_of(each.shown))]
    rows = [
        [Cell(capital(PHASES[key]), [_MEANINGS[key]]), *(_with_spread(phases, key) for _, phases in timed)]
        for key in _keys([phases for _, phases in timed])
    ]
    reading = (
        "Each figure is a mean over all replies, so a column adds up to their mean latency. Requests that got no "
        "reply are left out. The percentiles are of the requests that had the phase: most reuse a connection."
    )
    head = [Cell("Phase"), *(name_cell(each) for each, _ in timed)]
    return Table("Mean time in each phase", head, rows, reading) if rows else None


def phases_by_operation_table(contenders: Sequence[Contender]) -> Table | None:
    names = dict.fromkeys(line.name for line in outline(shown_trials(contenders)) if not line.is_journey)
    timed = [
        (name, each, phases)
        for name in names
        for each in contenders
        if (phases := phases_of([trial.operations[name] for trial in each.shown if name in trial.operations]))
    ]
    if len(names) < 2 or not timed:
        return None
    keys = _keys([phases for *_, phases in timed])
    rows = [
        [Cell(name), name_cell(each), *(Cell(figure(own[key].mean_ms, "ms")) if key in own else EMPTY for key in keys)]
        for name, each, own in timed
    ]
    head = headings("Operation", "Contender", *(capital(PHASES[key]) for key in keys))
    return Table("The same for each operation", head, rows, labels=2, folded=True)


def _keys(timed: Sequence[Mapping[str, Phase]]) -> list[str]:
    return [key for key in PHASES if any(key in phases for phases in timed)]


def _with_spread(phases: Mapping[str, Phase], key: str) -> Cell:
    if (phase := phases.get(key)) is None:
        return EMPTY
    share = phase.mean_ms / (sum(each.mean_ms for each in phases.values()) or 1)
    spread = [f"{phase.requests:,} requests", f"p50 {figure(phase.p50_ms, 'ms')}", f"p99 {figure(phase.p99_ms, 'ms')}"]
    return Cell(f"{figure(phase.mean_ms, 'ms')} ({share:.0%})", spread)
