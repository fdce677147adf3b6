from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from fanbench.cli import options
from fanbench.cli.http_flags import HttpFlags
from fanbench.cli.terminal import print_json
from fanbench.cli.worker_flags import WorkerFlags
from fanbench.core.errors import InputError
from fanbench.core.printable import printable
from fanbench.inputs.tables import read_table
from fanbench.systems.http.replay import Replay
from fanbench.systems.http.replay_wording import in_full
from fanbench.systems.http.spec import RecordingSpec

EXAMPLE = "fanbench replay access.log.gz --target http://127.0.0.1:8000 --speed 10 --max-gap 5s"


def command(
    file: Annotated[Path, typer.Argument(help="An access log or a HAR file.")],
    target: Annotated[str | None, typer.Option(metavar="URL", help="The only server that is contacted.")] = None,
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--host", metavar="NAME", help="A recorded host to replay. Repeatable. Default: a HAR file's first page's."
        ),
    ] = None,
    speed: Annotated[str | None, typer.Option(metavar="X", help="Times the recorded speed. Default: 1.")] = None,
    rate: Annotated[str | None, typer.Option(metavar="N", help="Requests a second, not the recorded timing.")] = None,
    max_gap: Annotated[str | None, typer.Option(metavar="D", help="Cut longer recorded pauses to this.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read the file and send nothing.")] = False,
    *,
    flags: HttpFlags,
    workers: WorkerFlags,
) -> None:
    """Send recorded requests to a service of yours."""
    if speed is not None and rate is not None:
        raise InputError("--speed and --rate each set the pace; give one of them")
    dataset: dict[str, object] = {
        "recording": str(file),
        "speed": options.amount("--speed", speed and speed.lower().removesuffix("x")) or 1,
        "rate": options.amount("--rate", rate),
        "max_gap": options.duration("--max-gap", max_gap),
        "headers": flags.header_table(),
    }
    if hosts:
        dataset["hosts"] = hosts
    if dry_run:
        _describe(read_table(dataset, RecordingSpec), flags.as_json)
    elif target is None:
        raise InputError("--target is missing: the hosts in a recording are never contacted, so name your own")
    else:
        flags.run(flags.target(target), {"name": "replay", "dataset": dataset}, workers)


def _describe(spec: RecordingSpec, as_json: bool) -> None:
    with TemporaryDirectory(prefix="fanbench-") as scratch:
        replay = Replay(spec, Path(scratch))
    if as_json:
        counts = {"requests": replay.requests, "skipped": sum(replay.skipped.values()), "span_s": replay.span_s}
        details = {"skipped_by_reason": replay.skipped, "duration_s": replay.duration_s, "routes": replay.operations}
        hosts = {"hosts": replay.hosts.counts, "replayed_hosts": list(replay.hosts.replayed)}
        reading = {"format": replay.format, "methods": replay.methods, "requests_by_route": replay.route_counts}
        print_json(counts | details | hosts | reading)
    else:
        print(*map(printable, in_full(replay)), sep="\n")
