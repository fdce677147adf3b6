"""Turns a workload's set-up, journeys and checks into the script that the generator runs."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from fanbench.core.errors import InputError
from fanbench.core.requests import Step, Template
from fanbench.core.script import Flow, Script, ScriptStep, Session, Value
from fanbench.core.units import format_duration
from fanbench.core.workload import Workload
from fanbench.generator.templates import file_body
from fanbench.systems.http.names import measured_templates, operations_of
from fanbench.systems.http.references import account_variables, drawn_names, environment_key, references, variable_of
from fanbench.systems.http.variables import Source

MAX_ACCOUNTS = 100_000


def needs_script(workload: Workload) -> bool:
    """Without one, every request is encoded beforehand, which is several times quicker."""
    return bool(
        workload.setup
        or workload.journeys
        or any(request.expect for request in workload.requests)
        or _environment(workload.requests, workload)
    )


def flows_of(workload: Workload) -> list[Flow]:
    numbers = {name: number for number, name in enumerate(operations_of(workload))}
    sequences: dict[str, list[Template]] = {each.name: [each] for each in workload.requests}
    sequences |= {each.name: [*each.steps] for each in workload.journeys}
    return [
        Flow(numbers[name], [_scripted(step, numbers[step.name]) for step in steps], drawn_names(steps, workload))
        for name, steps in sequences.items()
    ]


def script_of(workload: Workload, flows: list[Flow], sources: Mapping[str, Source]) -> Script:
    account = next(iter(account_variables(workload)), None)
    accounts_file = Path(workload.variables[account].csv or "").name if account else ""
    if (count := sources[account].rows if account else 1) > MAX_ACCOUNTS:
        raise InputError(f"{accounts_file} has {count:,} accounts to set up, and the limit is {MAX_ACCOUNTS:,}")
    names = drawn_names(workload.setup, workload)
    variables = dict.fromkeys(map(variable_of, names))
    drawn = {name: range(count) if name == account else sources[name].draw(count) for name in variables}
    columns = {name: sources[variable_of(name)].values(name, drawn[variable_of(name)]) for name in names}
    return Script(
        flows=flows,
        setup=list(map(_scripted, workload.setup)),
        sessions=[Session({name: values[at] for name, values in columns.items()}) for at in range(count)],
        accounts_file=accounts_file,
        environment=_environment(measured_templates(workload), workload),
        setup_environment=_environment(workload.setup, workload),
    )


def hashed_form(script: Script | None) -> bytes:
    """Leaves out the environment and the accounts, so that a new password does not make it another workload."""
    if script is None:
        return b""
    try:
        return msgspec.msgpack.encode([script.flows, script.setup, len(script.sessions)])
    except (UnicodeError, OverflowError):
        raise InputError(
            "a request that is checked or built as it is sent must be UTF-8, with 64-bit numbers"
        ) from None


def describe_script(workload: Workload, script: Script | None) -> dict[str, str]:
    facts = {}
    if script and script.setup:
        each = f", for each of {len(script.sessions):,} accounts" if script.accounts_file else ""
        facts["Set-up"] = f"{', '.join(step.name for step in workload.setup)}, before each trial{each}"
    if workload.journeys:
        facts["Journeys"] = "; ".join(
            f"{journey.name} is {', '.join(step.name for step in journey.steps)}"
            + f", with {format_duration(journey.think_s)} of think time" * bool(journey.think_s)
            for journey in workload.journeys
        )
    return facts


def _scripted(template: Template, operation: int = -1) -> ScriptStep:
    fields = {key: value for key, value in asdict(template).items() if key != "weight"}
    return ScriptStep(replace(Step(**fields), body_file=None), operation, file_body(template))


def _environment(templates: Iterable[Template], workload: Workload) -> dict[str, Value]:
    names = (name for each in templates for _, name in references(each))
    return {name: os.environ[key] for name in names if (key := environment_key(name, workload)) is not None}
