"""Finds the values that a request uses, and tells where each comes from."""

from collections.abc import Iterable, Iterator
from typing import Any

from fanbench.core.requests import Template
from fanbench.core.workload import Workload
from fanbench.generator.templates import names_in

ENVIRONMENT = "env"


def references(template: Template) -> Iterator[tuple[str, str]]:
    """Yields the key that uses a value, and the value's name."""
    texts: dict[str, Any] = {"path": template.path, "body": template.body}
    texts |= {f"headers.{name}": value for name, value in template.headers.items()}
    if template.expect:
        texts |= {f"expect.json.{path}": value for path, value in template.expect.fields}
        texts["expect.contains"] = template.expect.texts
    return ((key, name) for key, value in texts.items() for text in _strings(value) for name in names_in(text))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def variable_of(name: str) -> str:
    return name.partition(".")[0]


def drawn_names(templates: Iterable[Template], workload: Workload) -> list[str]:
    """Returns the names of the values that come from `[variables]`."""
    names = dict.fromkeys(name for template in templates for _, name in references(template))
    return [name for name in names if variable_of(name) in workload.variables]


def environment_key(name: str, workload: Workload) -> str | None:
    """A variable of the workload's own that is called `env` comes first."""
    variable, _, key = name.partition(".")
    return key if variable == ENVIRONMENT and variable not in workload.variables else None


def account_variables(workload: Workload) -> list[str]:
    """The set-up runs once for each row of the CSV file that it uses."""
    variables = dict.fromkeys(map(variable_of, drawn_names(workload.setup, workload)))
    return [name for name in variables if workload.variables[name].csv is not None]
