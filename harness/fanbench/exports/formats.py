"""Chooses what of a run each export format gets. What cannot be trusted is marked in CSV, and left out of the rest."""

from enum import StrEnum
from pathlib import Path

from fanbench.analysis.cut_offs import has_no_timings
from fanbench.analysis.figures import figures_of, metrics_of
from fanbench.archive.folder import as_json
from fanbench.core.summary import Run, Trial
from fanbench.exports import kinds
from fanbench.exports.bencher import as_bencher
from fanbench.exports.hlog import as_hlog
from fanbench.exports.pyperf_suite import as_pyperf, is_a_timing
from fanbench.exports.spreadsheet import as_csv


class Format(StrEnum):
    pyperf = "pyperf"
    hlog = "hlog"
    csv = "csv"
    bencher = "bencher"


SUFFIXES = {Format.pyperf: "pyperf.json", Format.bencher: "bencher.json"}
KINDS = {Format.pyperf: kinds.PYPERF, Format.hlog: kinds.HLOG, Format.csv: kinds.CSV, Format.bencher: kinds.BENCHER}


def logged_trials(run: Run) -> list[Trial]:
    valid = [trial for trial in run.summary.trials if trial.verdict == "valid" and trial.requests.scheduled]
    return [trial for trial in valid if not has_no_timings(trial)]


def exported(run: Run, folder: Path, kind: Format) -> tuple[bytes | None, list[str]]:
    """Returns the file, unless it would be empty, and a list of what was left out."""
    trials = run.summary.trials
    if kind is Format.csv:
        return as_csv(run) if trials else None, []
    left_out = [f"{t.contender}, repeat {t.repeat + 1}, which is {t.verdict}" for t in trials if t.verdict != "valid"]
    if kind is Format.hlog:
        valid = logged_trials(run)
        cut_off = [trial for trial in trials if trial.verdict == "valid" and has_no_timings(trial)]
        left_out += [f"{trial.contender}, repeat {trial.repeat + 1}, which is overloaded" for trial in cut_off]
        return as_hlog(folder, run.manifest, valid) if valid else None, left_out
    figures = figures_of(run.summary, metrics_of(run.summary))
    if kind is Format.pyperf:
        figures = list(filter(is_a_timing, figures))
    doubts: dict[tuple[str, str], list[str]] = {}
    for figure in figures:
        doubts.setdefault((figure.contender, figure.doubt), []).append(figure.metric.key)
    left_out += [f"{', '.join(keys)} of {contender}: {doubt}" for (contender, doubt), keys in doubts.items() if doubt]
    if not (trusted := [figure for figure in figures if not figure.doubt]):
        return None, left_out
    is_pyperf = kind is Format.pyperf
    return as_pyperf(run.manifest, trusted) if is_pyperf else as_json(as_bencher(run.summary.name, trusted)), left_out
