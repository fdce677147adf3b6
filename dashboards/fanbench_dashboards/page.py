"""Saved runs as one HTML file that needs no network."""

import json
from collections.abc import Sequence
from typing import Any

from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.analysis.conclusion.shown import as_people_see, stated_load
from fanbench.analysis.findings import explanations, findings
from fanbench.analysis.names import with_plain_names
from fanbench.analysis.notes import notes_of
from fanbench.analysis.reply_alarms import reply_alarms
from fanbench.analysis.sweeps import is_one_ranking
from fanbench.core.manifest import Manifest
from fanbench.core.summary import EXTERNAL, Run
from fanbench.core.units import counted, format_number
from fanbench_dashboards.contenders import contenders_of, series_by_name
from fanbench_dashboards.opening import advised_values, run_opening
from fanbench_dashboards.overload import overload_of
from fanbench_dashboards.rendering import render
from fanbench_dashboards.sections import below, sections_of
from fanbench_dashboards.tables.overview import overview_table
from fanbench_dashboards.tables.trials import failures_table, trials_table
from fanbench_dashboards.trust import audit_of, counterexamples_of


def render_page(runs: Sequence[Run], is_linked: bool = False) -> str:
    parts = [_part(run) for run in runs]
    title = ", ".join(run.summary.name for run in runs) or "No runs"
    sections = [section for part in parts for section in part["sections"]]
    return render("page.html", title, [part["opening"] for part in parts], sections, is_linked, parts=parts)


def _part(run: Run) -> dict[str, Any]:
    shown, conclusion = as_people_see(run), conclusion_of(run)
    summary, opening = shown.summary, run_opening(run, conclusion)
    contenders = contenders_of(summary)
    load = {"Load": text} if (text := stated_load(summary)) else {}
    ideas = contenders if is_one_ranking(summary) else list(series_by_name(summary).values())
    is_one_design = len({each.profile.idea for each in ideas}) == 1
    return {
        "summary": summary,
        "manifest": run.manifest,
        "source": source_of(summary.name, run.manifest),
        "opening": opening,
        "load": load,
        "facts": summary.facts | load,
        "overview": overview_table(shown, contenders, conclusion.metric),
        "contenders": ideas,
        "shared_idea": ideas[0].profile.idea if is_one_design and ideas[1:] else "",
        "alarms": reply_alarms(summary, run.manifest.workload),
        "overload": overload_of(with_plain_names(run.summary)),
        "findings": findings(summary),
        "explanations": explanations(summary),
        "only_services": all(trial.store == EXTERNAL for trial in summary.trials),
        "notes": notes_of(summary),
        "audit": audit_of(shown),
        "counterexamples": counterexamples_of(summary),
        "trust_tables": list(filter(None, [trials_table(summary, contenders), failures_table(contenders)])),
        "sections": below(
            opening.chart, opening.tone, sections_of(summary, contenders, advised_values(run, conclusion))
        ),
        "provenance": provenance_of(run.manifest),
        "workload": json.dumps(run.manifest.workload, indent=2, ensure_ascii=False, default=str),
    }


def source_of(name: str, manifest: Manifest) -> str:
    """Names the run under the title of a chart that is saved as a picture."""
    return ", ".join(filter(None, [name, manifest.started_at[:10], (manifest.commit or "")[:8]]))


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
