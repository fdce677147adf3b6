"""Refuses requests, journeys and set-up that cannot run, with a message that names the step and the key."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from fanbench.core.errors import InputError, unknown
from fanbench.core.requests import MAX_HELD_ARRIVALS, MAX_THINK_S, Expect, SetupStep, Template
from fanbench.core.script import Value
from fanbench.core.units import format_duration
from fanbench.core.workload import Workload
from fanbench.generator.encoding import header_lines
from fanbench.generator.reading import compiled, json_path
from fanbench.generator.templates import RequestTemplate, names_in
from fanbench.systems.http.names import arriving, operations_of
from fanbench.systems.http.references import ENVIRONMENT, account_variables, environment_key, references

_EXTRACTED_NAME = re.compile(r"[\w-]+")
_NO_BODY = "reads the body, and a reply to HEAD has none"


def validate_requests(workload: Workload) -> None:
    _check_names(workload)
    if len(accounts := account_variables(workload)) > 1:
        raise InputError(f"the set-up runs once for each row of one CSV file, and uses both {' and '.join(accounts)}")
    from_setup = check_steps(workload.setup, "of the set-up", (), workload)
    for request in workload.requests:
        _check_template(request, f"the request {request.name!r}", from_setup, workload)
    for journey in workload.journeys:
        of_journey = f"of the journey {journey.name!r}"
        check_steps(journey.steps, of_journey, from_setup, workload)
        if journey.steps[0].think_s:
            raise InputError(
                f"the step {journey.steps[0].name!r} {of_journey} has think, which is the pause before a step. "
                "The first step is due when the journey arrives, so give it to the next"
            )
        if journey.think_s > MAX_THINK_S:
            limit = format_duration(MAX_THINK_S)
            raise InputError(f"the think times {of_journey} add up to more than {limit}, which is the limit")
        # A generator writes its records in order of arrival, so all that follow an unfinished journey wait for it.
        load = workload.load
        held = round(load.rate * min(journey.think_s, load.warmup_s + load.duration_s) / load.processes)
        if held > MAX_HELD_ARRIVALS:
            raise InputError(
                f"during the think time {of_journey}, each generator would hold {held:,} arrivals in memory, and the "
                f"limit is {MAX_HELD_ARRIVALS:,}; shorten it, lower the rate or raise load.processes"
            )


def _check_names(workload: Workload) -> None:
    with_rates = arriving(workload)
    for name, count in Counter(operations_of(workload)).items():
        if count > 1:
            kinds = "requests, journeys or steps" if workload.journeys else "requests"
            raise InputError(f"two {kinds} are called {name!r}; give each a name of its own")
    for name in with_rates:
        if name not in workload.load.per_second:
            raise InputError(f"load.per_second has no rate for {name!r}")
    for name in workload.load.per_second.keys() - with_rates:
        raise InputError(f"load.per_second has a rate for the step {name!r}; give it to the step's journey")


def check_steps(steps: Sequence[SetupStep], of_what: str, before: Collection[str], workload: Workload) -> set[str]:
    """Returns the names that have been extracted by the end."""
    extracted = set(before)
    for step in steps:
        where = f"the step {step.name!r} {of_what}"
        _check_template(step, where, extracted, workload)
        for name, extract in step.extract.items():
            if not _EXTRACTED_NAME.fullmatch(name):
                raise InputError(f"{where}: the name of extract.{name} may have only letters, digits, _ and -")
            if name in workload.variables or name == ENVIRONMENT:
                raise InputError(f"{where}: extract.{name} has the name of a variable; choose another")
            if step.method.upper() == "HEAD" and extract.header is None:
                raise InputError(f"{where}: extract.{name} {_NO_BODY}")
            _check_syntax(where, f"extract.{name}.json", extract.json, json_path)
            _check_syntax(where, f"extract.{name}.regex", extract.regex, compiled)
            _check_syntax(where, f"extract.{name}.header:", extract.header, lambda text: header_lines([(text, "")]))
        extracted |= step.extract.keys()
    return extracted


def _check_syntax(where: str, key: str, text: str | None, parse: Callable[[str], object]) -> None:
    if any(names_in(text or "")):
        raise InputError(f"{where}: {key} has a variable, and a JSON path, a regex or a header's name cannot have one")
    try:
        if text is not None:
            parse(text)
    except ValueError as error:
        raise InputError(f"{where}: {key} {error}") from None


def _check_template(template: Template, where: str, extracted: Collection[str], workload: Workload) -> None:
    if template.body and template.body_file:
        raise InputError(f"{where} has both body and body_file")
    expect = template.expect or Expect()
    for path, _ in expect.fields:
        _check_syntax(where, f"expect.json.{path}", path, json_path)
    if "" in expect.texts:
        raise InputError(f"{where}: expect.contains has an empty text, which every reply contains")
    if template.method.upper() == "HEAD" and (expect.texts or expect.json):
        raise InputError(f"{where}: expect.{'json' if expect.json else 'contains'} {_NO_BODY}")
    examples: defaultdict[str, Value] = defaultdict(lambda: "/")
    for key, name in references(template):
        if (variable := environment_key(name, workload)) is not None:
            examples[name] = _from_environment(variable, f"{where}: {key}")
        elif name not in extracted:
            _check_variable(name, where, key, extracted, workload)
    try:
        RequestTemplate(template).checked(examples)
    except ValueError as error:
        raise InputError(f"{where} cannot be sent: {error}") from None


def _from_environment(variable: str, where: str) -> str:
    # CI systems give an empty value for a secret that is missing.
    if not (value := os.environ.get(variable, "")):
        state = "empty" if variable in os.environ else "not set"
        raise InputError(f"{where} uses ${{env.{variable}}}, and the environment variable {variable} is {state}")
    if value != value.encode(errors="replace").decode():
        raise InputError(f"{where} uses ${{env.{variable}}}, whose value is not UTF-8")
    return value


def _check_variable(name: str, where: str, key: str, extracted: Collection[str], workload: Workload) -> None:
    variable, dot, column = name.partition(".")
    if variable in workload.variables:
        is_csv = workload.variables[variable].csv is not None
        if (bool(dot), bool(column)) != (is_csv, is_csv):
            form = f"${{{variable}.COLUMN}}" if is_csv else f"${{{variable}}}"
            raise InputError(f"{where} must write the variable {variable} as {form} in its {key}")
        return
    if variable in extracted:
        raise InputError(f"{where}: {key} uses ${{{name}}}, but {variable} has no parts; extract {column} by itself")
    steps = [*workload.setup, *(step for journey in workload.journeys for step in journey.steps)]
    if source := next((step for step in steps if name in step.extract), None):
        raise InputError(
            f"{where}: {key} uses ${{{name}}} before it is extracted. The step {source.name!r} extracts it, "
            "and that must come earlier in the same journey, or in the set-up"
        )
    raise unknown(f"variable in {where}, in its {key}:", variable, [*workload.variables, *extracted])
