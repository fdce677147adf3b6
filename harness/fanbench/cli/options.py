"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from fanbench.model.errors import InputError
from fanbench.model.units import parse_count, parse_duration

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document; all else goes to standard error.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. Default: a new one in results/.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a dotted workload key, or a setting by its name. Repeatable."),
]


def duration(flag: str, text: str | None) -> float | None:
    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def amount(flag: str, text: str | None) -> float | None:
    try:
        value = None if text is None else parse_count(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None
    if value is not None and not 0 < value <= 1e9:
        raise InputError(f"{flag} must be above 0, and at most 1,000,000,000")
    return value


def whole(flag: str, text: str | None) -> int | None:
    value = amount(flag, text)
    if isinstance(value, float):
        raise InputError(f"{flag} must be a whole number")
    return value
