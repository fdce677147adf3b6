"""Runs one command for the Python interface: `python -m fanbench.cli.piped DESCRIPTOR`.

The flags come on standard input, which keeps secrets out of the process list. The answer goes to the descriptor.
"""

import json
import os
import signal
import sys
import threading
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

import typer

from fanbench.cli.command_line import error_line
from fanbench.cli.main import app
from fanbench.cli.running import RunEnded
from fanbench.core.errors import FanbenchError, InputError

# Typer has no public name for the base of all that its parser raises.
_UsageError: Any = typer.BadParameter.__base__


def answer_to(request: dict[str, Any]) -> dict[str, Any]:
    group: Any = typer.main.get_command(app)
    options = group.commands[request["command"]].params
    repeatable = {flag for option in options if option.multiple for flag in option.opts}
    try:
        flags = [word for name, value in request["flags"].items() for word in _words(name, value, repeatable)]
        # The manifest's command and the redaction of messages read it there.
        sys.argv[1:] = [request["command"], *flags, "--", str(request["argument"])]
        with group.make_context("fanbench", sys.argv[1:]) as context:
            group.invoke(context)
    except RunEnded as end:
        return {"folder": str(end.folder.absolute()), "status": end.exit_code}
    except (FanbenchError, OSError) as error:
        return _refusal(error)
    except _UsageError as error:
        return _refusal(InputError(error.format_message()))
    raise AssertionError("the command made no run")


def _refusal(error: Exception) -> dict[str, Any]:
    return {"error": error_line(error).removeprefix("fanbench: ")}


def _words(name: str, value: object, repeatable: Collection[str]) -> Iterator[str]:
    flag = f"--{name.replace('_', '-')}"
    if flag == "--help":
        raise InputError("help is not a keyword; the command's --help lists the flags")
    if value is None or isinstance(value, bool):
        yield from [flag] if value else []
    elif isinstance(value, dict):
        if flag not in repeatable:
            raise InputError(f"{name} does not take a dict; give a JSON body as body=json.dumps(...)")
        between = ": " if flag == "--header" else "="
        yield from (f"{flag}={key}{between}{_text(each)}" for key, each in value.items())
    elif not isinstance(value, list):
        yield f"{flag}={_text(value)}"
    elif flag in repeatable:
        yield from (f"{flag}={_text(each)}" for each in value)
    elif flag == "--body":
        raise InputError("body does not take a list; give a JSON body as body=json.dumps(...)")
    else:
        yield f"{flag}={','.join(map(_text, value))}"


def _text(value: object) -> str:
    if isinstance(value, float):
        # Durations and counts are read without an exponent.
        return format(Decimal(repr(value)), "f")
    return value if isinstance(value, str) else json.dumps(value)


def _stop_with_caller(pipe: int) -> None:
    """The caller holds the pipe open for as long as it lives."""
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main(answer_descriptor: int) -> None:
    request = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_stop_with_caller, args=[sys.stdin.fileno()], daemon=True).start()
    with os.fdopen(answer_descriptor, "w") as file:
        json.dump(answer_to(request), file)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
