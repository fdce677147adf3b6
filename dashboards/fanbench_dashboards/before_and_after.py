"""A comparison of two runs as a page."""

from collections.abc import Sequence

from msgspec.structs import replace

from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.profile_wording import describe_growth, per, profile_summary
from fanbench.analysis.regression.wording import describe_side, headline, row_of, worth_showing
from fanbench.analysis.wording import few_of
from fanbench.core.comparison import Check, Comparison, Side
from fanbench.core.profile import ProfileDiff
from fanbench.core.summary import Run, Summary
from fanbench_dashboards.charts.changes import changes_chart, repeats_chart
from fanbench_dashboards.charts.flame import flame_boxes
from fanbench_dashboards.charts.tail import tail_chart
from fanbench_dashboards.contenders import contenders_of
from fanbench_dashboards.page import provenance_of
from fanbench_dashboards.rendering import Opening, OpeningTone, render
from fanbench_dashboards.sections import Section, below, section_of
from fanbench_dashboards.tables.operations import operations_table
from fanbench_dashboards.tables.table import Cell, Table, Tone, headings
from fanbench_dashboards.tables.work import work_table
from fanbench_dashboards.trust import audit_of
from fanbench_dashboards.wording import NOTHING

_MOST_REPEAT_CHARTS = 12
_OPENING_TONES: dict[str, OpeningTone] = {"pass": "good", "regressed": "alarm"}
_TONES: dict[str, Tone] = {"regressed": "bad", "improved": "good"}


def render_comparison(comparison: Comparison, base: Run, new: Run) -> str:
    checks, others = worth_showing(comparison)
    paired = comparison.kind in ("paired", "sequential")
    repeats = [repeats_chart(check, paired) for check in checks if check.base_repeats][:_MOST_REPEAT_CHARTS]
    detail = _detail(comparison, base.summary, new.summary)
    chart = changes_chart(checks, comparison.noise) or next(iter(detail.charts), None)
    tone = _OPENING_TONES.get(comparison.verdict, "warning")
    opening = Opening(
        headline(comparison),
        "warning" if tone == "good" and comparison.warnings else tone,
        chart,
        comparison.warnings,
        f"Verdict: {comparison.verdict}",
    )
    sections = [
        section_of("checks", "Checks", comparison.method.replace("`", ""), [], [_checks_table(checks)]),
        section_of("repeats", "Repeat by repeat", "", repeats, []),
        detail,
    ]
    return render(
        "comparison.html",
        f"{comparison.verdict}: {comparison.name}",
        [opening],
        below(chart, "warning" if comparison.warnings else "plain", sections),
        comparison=comparison,
        source=f"{comparison.name}: {describe_side(comparison.new)} against {describe_side(comparison.base)}",
        sides=_sides(comparison) | ({"Unchanged": others} if others else {}),
        profile=comparison.profile and _profile(comparison.profile),
        provenance={"Base": _facts(base), "New": _facts(new)},
    )


def _sides(comparison: Comparison) -> dict[str, str]:
    def side(at: int, run: Side) -> str:
        names = [pair[at] for pair in comparison.matched]
        return f"{few_of(names)}, in {describe_side(run)}" if names else describe_side(run)

    return {"Base": side(0, comparison.base), "New": side(1, comparison.new)}


def _profile(profile: ProfileDiff) -> dict[str, object]:
    return {
        "summary": profile_summary(profile),
        "functions": [describe_growth(each) for each in profile.functions],
        "boxes": flame_boxes(profile),
        "measure": f"{'Time, waiting included,' if profile.flame_includes_waiting else 'CPU time'} {per(profile)}",
        "samples": f"{profile.base_samples:,} samples of the base and {profile.new_samples:,} of the new code",
    }


def _checks_table(checks: Sequence[Check]) -> Table | None:
    rows = [
        [
            Cell(row.metric, [row.contender], "bad" if row.verdict == "regressed" else "plain"),
            Cell(row.verdict, [row.reason] if row.reason else [], _TONES.get(row.verdict, "plain")),
            *(Cell(text or NOTHING) for text in (row.base, row.new, row.change, row.interval)),
        ]
        for row in map(row_of, checks)
    ]
    head = headings("Metric", "Verdict", "Base", "New", "Change", "Interval")
    return Table("Every check", head, rows, labels=2) if rows else None


def _detail(comparison: Comparison, base: Summary, new: Summary) -> Section:
    sides = (("base", without_cut_offs(base)), ("new", without_cut_offs(new)))
    compared = {(label, at): None for pair in comparison.matched for at, label in enumerate(pair)}
    trials = [
        replace(trial, contender=f"{label} ({sides[at][0]})")
        for label, at in compared
        for trial in sides[at][1].trials
        if trial.contender == label and trial.requests.scheduled
    ]
    contenders = contenders_of(replace(new, trials=trials, contenders={}, sweep=None))
    if not contenders:
        return section_of("detail", "", "", [], [])
    timed = not new.counts_only
    return section_of(
        "detail",
        "Where to look",
        "These figures help to find the cause. They do not affect the verdict.",
        [tail_chart(contenders, None) if timed else None],
        [operations_table(contenders) if timed else None, work_table(contenders)],
    )


def _facts(run: Run) -> dict[str, str]:
    audit = audit_of(run) if run.manifest.command else {}
    notes = {"Notes": " ".join(note.text for note in run.summary.notes), "Command": run.manifest.command}
    return provenance_of(run.manifest) | audit | {name: text for name, text in notes.items() if text}
