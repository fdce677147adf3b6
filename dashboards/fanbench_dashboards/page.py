"""Saved runs as one HTML file that needs no network."""

import json
from collections.abc import Sequence
from typing import Any

from fanbench.analysis.cut_offs import without_cut_offs
from fanbench.analysis.findings import explanations, findings
from fanbench.analysis.notes import notes_of
from fanbench.analysis.reply_alarms import reply_alarms
from fanbench.analysis.sweeps import is_one_ranking
from fanbench.core.manifest import Manifest
from fanbench.core.summary import EXTERNAL, Run
from fanbench.core.units import format_number
from fanbench_dashboards.contenders import contenders_of, series_by_name
from fanbench_dashboards.overload import overload_of
from fanbench_dashboards.rendering import render
from fanbench_dashboards.sections import sections_of
from fanbench_dashboards.tables.trials import failures_table, trials_table
from fanbench_dashboards.trust import audit_of, counterexamples_of, tally_of_verdicts
from fanbench_dashboards.wording import counted


def render_page(runs: Sequence[Run], is_linked: bool = False) -> str:
    parts = [_part(run) for run in runs]
    title = ", ".join(run.summary.name for run in runs) or "No runs"
    sections = [section for part in parts for section in part["sections"]]
    return render("page.html", title, sections, is_linked, parts=parts)


def _part(run: Run) -> dict[str, Any]:
    summary = without_cut_offs(run.summary)
    contenders = contenders_of(summary)
    notes = notes_of(summary)
    return {
        "summary": summary,
        "manifest": run.manifest,
        # One card for each curve, unless its points are ranked against each other.
        "contenders": contenders if is_one_ranking(summary) else list(series_by_name(summary).values()),
        "alarms": reply_alarms(summary, run.manifest.workload),
        "overload": overload_of(run.summary),
        "findings": findings(summary),
        "explanations": explanations(summary),
        "only_services": all(trial.store == EXTERNAL for trial in summary.trials),
        "verdicts": tally_of_verdicts(summary),
        "all_valid": bool(summary.trials) and all(trial.verdict == "valid" for trial in summary.trials),
        "notes": notes,
        "warnings": [note.text for note in notes if note.level == "warning"],
        "audit": audit_of(run),
        "counterexamples": counterexamples_of(summary),
        "trust_tables": list(filter(None, [trials_table(summary, contenders), failures_table(contenders)])),
        "sections": sections_of(summary, contenders),
        "provenance": provenance_of(run.manifest),
        "workload": json.dumps(run.manifest.workload, indent=2, ensure_ascii=False, default=str),
    }


def provenance_of(manifest: Manifest) -> dict[str, str]:
    machine = manifest.machine
    quota = f" limited to {machine.cpu_quota_cores:g} CPUs" if machine.cpu_quota_cores else ""
    memory = f"{format_number(machine.memory_bytes / 1e9)} GB of memory"
    return {
        "Started": manifest.started_at,
        "Commit": manifest.commit or "not recorded",
        "Machine": f"{machine.cpu}, {counted(machine.cores, 'core')}{quota}, {memory}, {machine.os}",
        "Versions": ", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
    }
