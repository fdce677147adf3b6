import re
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
from msgspec.structs import replace

from fanbench.cli import options
from fanbench.cli.http_flags import HttpFlags
from fanbench.cli.worker_flags import WorkerFlags
from fanbench.core.errors import InputError
from fanbench.generator.templates import literal

EXAMPLE = "fanbench load http://127.0.0.1:8000/v1/feed --rate 2k --duration 30s --header 'X-User-Id: 7'"


def command(
    url: Annotated[str, typer.Argument(help="An http or https URL, or unix:PATH.")],
    rate: Annotated[str, typer.Option(metavar="N", help="Requests a second.")],
    duration: Annotated[str, typer.Option(metavar="D", help="Of each trial.")],
    arrivals: Annotated[str, typer.Option(metavar="constant|poisson", help="Evenly paced, or random.")] = "constant",
    method: Annotated[str | None, typer.Option(metavar="M", help="Default: GET, or POST with a body.")] = None,
    body: Annotated[str | None, typer.Option(metavar="B", help="The text, or @FILE.")] = None,
    warmup: Annotated[str, typer.Option(metavar="D", help="Unmeasured load before each trial.")] = "0",
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes Poisson arrivals.")] = 1,
    expect_status: Annotated[
        list[str] | None, typer.Option(metavar="N", help="The only statuses that are ok. Repeatable, or with commas.")
    ] = None,
    expect_body: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Text that each reply's body must hold. Repeatable.")
    ] = None,
    *,
    flags: HttpFlags,
    workers: WorkerFlags,
) -> None:
    """Send one request at a fixed rate to any HTTP/1.1 service. For a mix of requests, see `run --target`."""
    origin = url.strip().partition("#")[0].partition("?")[0]
    target = flags.target(origin)
    parts = urlsplit(url.strip())
    # All of that path is the socket's.
    path = "" if parts.scheme == "unix" else parts.path
    request: dict[str, Any] = {
        "method": method or ("GET" if body is None else "POST"),
        "path": literal((path or "/") + (f"?{parts.query}" if parts.query else "")),
        "headers": {name: literal(value) for name, value in flags.header_table().items()},
    }
    if body is not None:
        request |= {"body_file": body[1:]} if body.startswith("@") else {"body": literal(body)}
    if expect_status or expect_body:
        request["expect"] = _expectation(expect_status or [], expect_body or [])
    load = {
        "rate": options.amount("--rate", rate),
        "duration": options.duration("--duration", duration),
        "warmup": options.duration("--warmup", warmup),
        "arrivals": arrivals,
    }
    flags.run(replace(target, prefix=""), {"name": "load", "seed": seed, "requests": [request], "load": load}, workers)


def _expectation(status_lists: list[str], texts: list[str]) -> dict[str, Any]:
    statuses = [each.strip() for listed in status_lists for each in listed.split(",")]
    for status in statuses:
        if not re.fullmatch("[2-5][0-9][0-9]", status):
            raise InputError(f"--expect-status takes statuses from 200 to 599, such as 200,404, and not {status!r}")
    if not all(texts):
        raise InputError("--expect-body is empty, so every reply would pass")
    return {"contains": list(map(literal, texts))} | ({"status": list(map(int, statuses))} if statuses else {})
