"""Redacts a saved run. Earlier releases saved more of a request, and anyone may have edited the files."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fanbench.core.command_line import redact_command
from fanbench.core.nesting import check_depth
from fanbench.core.printable import all_printable, with_texts
from fanbench.core.secrets import REDACTED, redact_url, redact_workload, shown_names, written_name
from fanbench.core.summary import Profile, Run, Trial

_TARGET = re.compile(r"(?<=^Your service at )\S+(?=\.$)")
_SERVICE_OUTPUT = re.compile(r"(the service process ended with status -?\d+): .*", re.DOTALL)


class _Request(msgspec.Struct):
    path: str
    method: str = "GET"
    name: str = ""


def redacted_run(run: Run) -> Run:
    """Returns the run as it would be saved today. One that was saved today is unchanged."""
    workload, trials = run.manifest.workload, [*run.summary.trials, *run.summary.discarded]
    check_depth([workload, *(trial.settings for trial in trials)], "the saved run")
    names = _template_names(workload) if workload.get("requests") else _recorded_names(workload, trials)
    if any(old != new for old, new in names.items()):
        run = _renamed(run, names)
    manifest, summary = run.manifest, run.summary
    workload = redact_workload(_with_request_names(manifest.workload))
    manifest = replace(manifest, command=_command(manifest.command), workload=workload)
    summary = replace(
        summary,
        contenders={label: _profile(profile) for label, profile in summary.contenders.items()},
        trials=list(map(_trial, summary.trials)),
        discarded=list(map(_trial, summary.discarded)),
    )
    return all_printable(Run(manifest, summary))


def _command(command: str) -> str:
    try:
        return redact_command(shlex.split(command))
    except ValueError:
        return REDACTED


def _profile(profile: Profile) -> Profile:
    # Release 0.1 wrote this plural.
    facts = {name: fact.replace("(1 authors)", "(1 author)") for name, fact in profile.facts.items()}
    return replace(profile, idea=_TARGET.sub(lambda url: redact_url(url[0]), profile.idea), facts=facts)


def _trial(trial: Trial) -> Trial:
    url = {"url": redact_url(str(trial.settings["url"]))} if "url" in trial.settings else {}
    reasons = [_SERVICE_OUTPUT.sub(r"\1", reason) for reason in trial.reasons]
    # Release 0.1 saved no `self_paced`, and this score marks its trials that were.
    self_paced = trial.self_paced or "pages_per_s" in trial.scores
    return replace(trial, settings=trial.settings | url, reasons=reasons, self_paced=self_paced)


def _requests(workload: Mapping[str, Any]) -> list[_Request]:
    try:
        return msgspec.convert(workload.get("requests"), list[_Request])
    except msgspec.ValidationError:
        return []


def _written_names(requests: list[_Request]) -> list[str]:
    return [written_name(request.method, request.path) for request in requests if not request.name]


def _with_request_names(workload: Mapping[str, Any]) -> Mapping[str, Any]:
    """Release 0.1 saved no name for a request that was given none."""
    if not (names := shown_names(_written_names(_requests(workload)))):
        return workload
    unused = iter(names)
    return {
        **workload,
        "requests": [each | {"name": each.get("name") or next(unused)} for each in workload["requests"]],
    }


def _template_names(workload: Mapping[str, Any]) -> dict[str, str]:
    written = _written_names(requests := _requests(workload))
    names = dict(zip(written, shown_names(written), strict=True))
    return names | {request.name: request.name for request in requests if request.name}


def _recorded_names(workload: Mapping[str, Any], trials: list[Trial]) -> dict[str, str]:
    if workload.get("system") != "http":
        return {}
    saved = dict.fromkeys(name for trial in trials for name in trial.operations)
    # Only today's names are numbered.
    return {} if any(" #" in name for name in saved) else dict(zip(saved, shown_names(saved), strict=True))


def _renamed(run: Run, names: Mapping[str, str]) -> Run:
    """A name also stands in the keys of rates, limits and metrics, and in sentences."""
    longest_first = sorted(names, key=len, reverse=True)
    whole_name = re.compile(rf"(?:{'|'.join(map(re.escape, longest_first))})(?![\w/{{$-])")
    return with_texts(run, lambda text, _: whole_name.sub(lambda name: names[name[0]], text))
