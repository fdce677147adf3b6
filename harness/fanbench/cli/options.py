"""Options that several commands share, and the readers of their values."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from fanbench.core.errors import InputError
from fanbench.core.units import parse_count, parse_duration

T = TypeVar("T")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document; all else goes to standard error.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. Default: a new one in results/.")]
ResumableOut = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The folder; an unfinished one is resumed. Default: a new one in results/."
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a dotted workload key, or a setting by its name. Repeatable."),
]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the conclusion as Markdown.")]
Enforce = Annotated[bool, typer.Option("--enforce", help="Exit with 1 if a limit is missed.")]
Insecure = Annotated[bool, typer.Option("--insecure", help="Do not check the target's certificate.")]

_SHARE = re.compile(r"\s*(\d{1,4}(?:\.\d*)?|\.\d+)\s*(%?)\s*", re.ASCII)


def parsed(flag: str, text: str | None, parse: Callable[[str], T]) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def duration(flag: str, text: str | None) -> float | None:
    return parsed(flag, text, parse_duration)


def amount(flag: str, text: str | None, most: int = 10**9) -> float | None:
    value = parsed(flag, text, parse_count)
    if value is not None and not 0 < value <= most:
        raise InputError(f"{flag} must be above 0, and at most {most:,}")
    return value


def whole(flag: str, text: str | None, most: int = 10**9) -> int | None:
    value = amount(flag, text, most)
    if isinstance(value, float):
        raise InputError(f"{flag} must be a whole number")
    return value


def share(flag: str, text: str) -> float:
    found = _SHARE.fullmatch(text)
    if found is None or (not found[2] and float(found[1]) >= 1):
        raise InputError(f"{flag}: {text!r} is not a share; write it like 5% or 0.05")
    return float(found[1]) / (100 if found[2] else 1)


def budget(text: str | None) -> float | None:
    if (seconds := duration("--budget", text)) == 0:
        raise InputError("--budget must be above 0")
    return seconds
