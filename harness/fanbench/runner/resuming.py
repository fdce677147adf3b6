"""Goes on with a run that was stopped, if it can be gone on with on equal terms."""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fanbench.analysis.combining import differences
from fanbench.analysis.failures import ends_the_run
from fanbench.analysis.traces import first_traces
from fanbench.core.errors import InputError
from fanbench.core.own_strategies import CODE
from fanbench.core.summary import Note, Run, Summary
from fanbench.runner.config import RunConfig
from fanbench.runner.digests import changed_terms


def resumed(earlier: Run, new: Run, config: RunConfig, traces: Mapping[str, str], folder: Path) -> Summary:
    """The earlier summary, less the trial that was cut short. `traces` has the hash of each contender's first."""
    # As it would read if it had been saved.
    new = msgspec.json.decode(msgspec.json.encode(new), type=Run)
    if obstacle := _obstacle(earlier, new, config, traces):
        raise InputError(
            f"{folder} holds an unfinished run, which this command cannot resume: {obstacle}. "
            "Runs are never overwritten: choose another --out"
        )
    summary = earlier.summary
    whole = [trial for trial in summary.trials if trial.complete and not ends_the_run(trial)]
    cut = [trial for trial in summary.trials if trial not in whole]
    note = Note(
        f"The run was stopped after {len(whole)} of its trials and resumed at {new.manifest.started_at}. "
        "The machine's speed may have changed in between."
    )
    discarded, notes = [*summary.discarded, *cut], [*summary.notes, note]
    return replace(summary, conclusion=None, trials=whole, discarded=discarded, notes=notes)


def _obstacle(earlier: Run, new: Run, config: RunConfig, traces: Mapping[str, str]) -> str:
    before, now = earlier.manifest, new.manifest
    if before.gate or before.command.split()[:2] != now.command.split()[:2]:
        return f"it was made by `{' '.join(before.command.split()[:2])}`"
    if unlike := differences([earlier, new]):
        return f"the workloads differ in {', '.join(unlike)}"
    if (repeats := before.workload.get("repeats")) != now.workload.get("repeats"):
        return f"it has {repeats} repeats" if repeats else "it was made without --repeats"
    earlier_labels = list(earlier.summary.contenders)
    if before.workload.get("impls") != now.workload["impls"] or earlier_labels[: len(traces)] != list(traces):
        return f"its contenders are {', '.join(earlier_labels[:10])}"
    for label, profile in new.summary.contenders.items():
        if (code := earlier.summary.contenders.get(label, profile).facts.get(CODE)) != profile.facts.get(CODE):
            return f"the code of {label} has changed, and was {code or 'not recorded'}"
    if changed := changed_terms(config, before.digests):
        return f"it was not made with the same {' and '.join(changed)}, but by `{before.command}`"
    if earlier.summary.counts_only != new.summary.counts_only:
        return "one of the two has --counts"
    for what in ("machine", "versions", "commit"):
        if getattr(before, what) != getattr(now, what):
            return f"it was made with {'other' if what == 'versions' else 'another'} {what}"
    if _hosts(before.placement) != _hosts(now.placement):
        return "it was made with another placement"
    for contender, sha256 in first_traces(earlier.summary).items():
        if traces.get(contender, sha256) != sha256:
            return "its trace is different, so an input file has changed"
    return ""


def _hosts(placement: str) -> list[str]:
    """Workers come back with other process ids, and in any order."""
    return sorted(re.sub(r"/\d+|,", "", placement).split()) if "workers" in placement else [placement]
