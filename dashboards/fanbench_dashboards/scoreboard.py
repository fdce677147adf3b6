"""Designs by workloads. A cell is a ratio to the best of its column, so nothing is compared across runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields

from msgspec.structs import replace

from fanbench.analysis.comparison import NO_DOUBT, Rank
from fanbench.analysis.conclusion.doubts import faults_of
from fanbench.analysis.conclusion.rivals import MEMORY, deciding_metrics
from fanbench.analysis.conclusion.shown import as_people_see
from fanbench.analysis.names import place_of, plain_names, swept
from fanbench.analysis.notes import warnings_of
from fanbench.analysis.overload import OVERLOADED
from fanbench.analysis.ranks import ranks_of
from fanbench.analysis.sustained import sustained_of
from fanbench.analysis.sweeps import at_point, is_a_choice, measured_points
from fanbench.analysis.wording import capital
from fanbench.core.conclusion import Conclusion
from fanbench.core.summary import EXTERNAL, Metric, Profile, Run, Summary, Sustained
from fanbench.core.units import counted, format_number
from fanbench_dashboards.contenders import Contender, contenders_of
from fanbench_dashboards.tables.table import EMPTY, Cell, Table
from fanbench_dashboards.wording import MISSES_A_LIMIT, TIMES, figure

_DECIDING = "The figure that decides each workload"


@dataclass(frozen=True)
class Entry:
    title: str
    file: str
    run: Run
    conclusion: Conclusion


@dataclass(frozen=True)
class Board:
    title: str
    entries: list[Entry]
    tables: list[Table]
    """One for each metric that the reader can choose."""
    ideas: dict[str, str]


@dataclass(frozen=True)
class _Column:
    entry: Entry
    place: str
    """The store or the point of a sweep, if the run has several."""
    summary: Summary
    contenders: dict[str, Contender]
    """By the name of the design, which leaves out the store."""
    sustained: list[Sustained]
    faults: dict[str, str]
    advised: list[str]
    """These two are by label."""


def boards_of(entries: Sequence[Entry]) -> list[Board]:
    """Designs are rivals if they are of one system, or are values of one of its settings."""
    groups: dict[str, list[_Column]] = {}
    for entry in (each for each in entries if each.run.summary.trials):
        summary, system = entry.run.summary, str(entry.run.manifest.workload.get("system", ""))
        title = capital(system) if system not in ("", "http") else entry.title
        if summary.sweep and is_a_choice(summary):
            title = f"{title}: {swept(summary.sweep)}"
        groups.setdefault(title, []).extend(_columns(entry))
    systems = list(dict.fromkeys(title.partition(":")[0] for title in groups))
    in_order = sorted(groups, key=lambda title: (systems.index(title.partition(":")[0]), ":" in title))
    return [_board(title, groups[title]) for title in in_order]


def _columns(entry: Entry) -> list[_Column]:
    summary, place = as_people_see(entry.run).summary, ""
    sustained = [] if summary.sweep else sustained_of(entry.run.summary)
    faults = {label: fault.what for label, fault in faults_of(Run(entry.run.manifest, summary)).items()}
    advised = [plain_names(entry.run.summary).get(label, label) for label in entry.conclusion.use]
    if (sweep := summary.sweep) and (points := measured_points(summary)) and not is_a_choice(summary):
        point = next((each for each in points if each.series.keys() & advised), points[-1])
        faults = {curve: faults[label] for label, curve in point.series.items() if label in faults}
        advised = [point.series.get(name, name) for name in advised]
        summary, place = at_point(summary, point), place_of(sweep, point.label)
    stores = list(dict.fromkeys(trial.store for trial in summary.trials if trial.store != EXTERNAL))
    parts = {place: summary}
    if len(stores) > 1 and len({trial.impl for trial in summary.trials}) > 1:
        parts = {
            f"{place} on {store}".strip(): replace(
                summary, trials=[t for t in summary.trials if t.store in (store, EXTERNAL)]
            )
            for store in stores
        }
    columns = []
    for where, part in parts.items():
        own = contenders_of(part)
        named = {
            each.label.replace(f" on {each.trials[0].store}", "") if parts[where] is not summary else each.label: each
            for each in own
        }
        rates = [each for each in sustained if each.contender in [c.label for c in own]]
        columns.append(_Column(entry, where, part, named, rates, faults, advised))
    return columns


def _board(title: str, columns: Sequence[_Column]) -> Board:
    designs = {name: each for column in reversed(columns) for name, each in column.contenders.items()}
    names = list(dict.fromkeys(name for column in columns for name in column.contenders))
    metrics = {each.key: each for column in columns for each in _choosable(column.summary)}
    tables = [_table(_DECIDING, names, designs, columns, None)]
    tables += [_table(capital(metric.label), names, designs, columns, metric) for metric in metrics.values()]
    entries = list({column.entry.file: column.entry for column in columns}.values())
    return Board(title, entries, tables, _ideas({name: designs[name].profile for name in names}))


def _ideas(profiles: dict[str, Profile]) -> dict[str, str]:
    """Settings of one design share its idea, so they are described by the facts in which they differ."""
    if len({each.idea for each in profiles.values()}) > 1 or len(profiles) == 1:
        return {name: each.idea for name, each in profiles.items() if each.idea}
    shared = set.intersection(*(set(each.facts.items()) for each in profiles.values()))
    facts = {name: [fact for fact in each.facts.items() if fact not in shared] for name, each in profiles.items()}
    return {name: " ".join(f"{key}: {text.rstrip('.')}." for key, text in own) for name, own in facts.items() if own}


def _choosable(summary: Summary) -> list[Metric]:
    measured = {key for trial in summary.trials for key, value in trial.metrics.items() if value is not None}
    return [each for each in summary.metrics if (each.headline or each.key == MEMORY) and each.key in measured]


def _table(
    title: str, names: Sequence[str], designs: dict[str, Contender], columns: Sequence[_Column], metric: Metric | None
) -> Table:
    head, by_column = [Cell("Design")], []
    for column in columns:
        label, cells = _cells(column, metric)
        warnings = len(warnings_of(column.entry.run.summary))
        details = [*[column.place] * bool(column.place), *[label] * bool(label and not metric)]
        tag = counted(warnings, "warning") * bool(warnings)
        head.append(Cell(column.entry.title, details, "close" if warnings else "plain", tag, link=column.entry.file))
        by_column.append(cells)
    rows = []
    for name in names:
        missed = sum(
            bool(c.contenders[name].missed and not c.contenders[name].flag) for c in columns if name in c.contenders
        )
        note = [f"{MISSES_A_LIMIT} in {missed} of {len(columns)}" if columns[1:] else MISSES_A_LIMIT] * bool(missed)
        first = Cell(name, note, "bad" if missed else "plain", colour=designs[name].style.colour)
        rows.append([first, *(cells.get(name, EMPTY) for cells in by_column)])
    return Table(title, head, rows)


def _cells(column: _Column, chosen: Metric | None) -> tuple[str, dict[str, Cell]]:
    """Returns what the column shows, and its cells by design."""
    summary, names = column.summary, {each.label: name for name, each in column.contenders.items()}
    if chosen is None and any(each.overloaded for each in column.sustained):
        best = max(each.per_s for each in column.sustained)
        return "sustained rate", {
            names[each.contender]: _sustained_cell(each, best, column) for each in column.sustained
        }
    key = (
        chosen.key if chosen else column.entry.conclusion.metric or next((m.key for m in deciding_metrics(summary)), "")
    )
    if (metric := next((each for each in summary.metrics if each.key == key), None)) is None:
        return "", {}
    ranks = ranks_of(summary, metric)
    own = {each.label: each for each in column.contenders.values()}
    ranks = [
        with_fields(each, unranked_because=column.faults.get(each.contender, each.unranked_because)) for each in ranks
    ]
    sound = {
        each.contender: each.estimate.value for each in ranks if each.estimate and each.unranked_because in NO_DOUBT
    }
    eligible = [value for label, value in sound.items() if not own[label].missed] or sound.values()
    best = (min if metric.better == "lower" else max)(eligible, default=0)
    is_clear = not warnings_of(column.entry.run.summary) and column.entry.conclusion.outcome != "untrusted"
    cells = {each.contender: _cell(each, ranks, best, metric, own[each.contender], is_clear) for each in ranks}
    for label in cells.keys() & column.advised:
        cells[label] = with_fields(cells[label], details=[", ".join([*cells[label].details, "advised"])])
    return metric.label, {names[label]: cell for label, cell in cells.items()}


def _ratio(value: float, best: float) -> str:
    ratio = 1.0 if value == best else value / best
    return f"{format_number(float(f'{ratio:.3g}' if 0.9 < ratio < 1.1 else f'{ratio:.2g}'))}{TIMES}"


def _sustained_cell(each: Sustained, best: float, column: _Column) -> Cell:
    rate = f"{'at most ' * (each.found_by == 'served')}{format_number(each.per_s)}/s"
    # Only neighbours in the ranking are compared, so a gap is decided if one of the steps across it is.
    steps = column.sustained[: max(1, column.sustained.index(each))]
    is_open = column.sustained[1:] and not any(s.against_next and s.against_next.outcome == "a_better" for s in steps)
    detail, tag = f"{rate}, {OVERLOADED}" if each.overloaded else rate, "undecided" * bool(is_open)
    return Cell(_ratio(each.per_s, best or 1), [detail], "close" if each.overloaded else "plain", tag)


def _cell(ranked: Rank, row: Sequence[Rank], best: float, metric: Metric, contender: Contender, is_clear: bool) -> Cell:
    if ranked.estimate is None:
        return Cell(ranked.unranked_because, tone="quiet")
    value = ranked.estimate.value
    shown = figure(value, metric.unit, ranked.lower_bound)
    if ranked.unranked_because not in NO_DOUBT:
        return Cell("not ranked", [shown, ranked.unranked_because], "close")
    # Nothing is a multiple of 0.
    text, details = (_ratio(value, best), [shown]) if best or not value else (shown, [])
    pairs = [ranked.to_best] if ranked.to_best else [each.to_best for each in row if each.to_best]
    is_open = any(pair.outcome == "undecided" for pair in pairs) or (ranked.rank is None and len(row) > 1)
    tag = "undecided" * is_open
    if contender.missed:
        return Cell(text, [", ".join([*details, MISSES_A_LIMIT])], "bad", tag)
    leads = ranked.rank == 1 and not is_open and any((each.rank or 0) > 1 for each in row)
    return Cell(text, details, "good" if is_clear and leads else "plain", tag)
