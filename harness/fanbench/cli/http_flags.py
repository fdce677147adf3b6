"""The flags that `load` and `replay` share, and the run that they describe."""

from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

import typer

from fanbench.cli import options
from fanbench.cli.connection_flags import ConnectionFlags
from fanbench.cli.pages import check_markdown
from fanbench.cli.running import check_modes, conclude, config_of, run_with_progress
from fanbench.cli.worker_flags import WorkerFlags
from fanbench.core.errors import InputError
from fanbench.generator.target import Target
from fanbench.inputs.workloads import Adjustments, resolve_table
from fanbench.machine.watched import WatchedProcess
from fanbench.runner.deploy.external import ExternalTargets
from fanbench.systems.registry import SYSTEMS


@dataclass(frozen=True)
class HttpFlags(ConnectionFlags):
    headers: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="H", help="'Name: value'. Repeatable.")
    ] = None
    timeout: Annotated[str, typer.Option(metavar="D", help="From when a request is due to its reply's end.")] = "10s"
    connections: Annotated[
        str | None, typer.Option(metavar="N", help="The most, in all processes. Default: as many as the server needs.")
    ] = None
    processes: Annotated[str, typer.Option(metavar="N", help="Generator processes, which share the one trace.")] = "1"
    repeats: Annotated[str, typer.Option(metavar="N", help="Trials.")] = "1"
    pid: Annotated[int | None, typer.Option(metavar="N", help="The service's process, to measure its cost.")] = None
    assignments: options.Assignments = None
    enforce: options.Enforce = False
    out: options.Out = None
    markdown: options.Markdown = None
    as_json: options.AsJson = False

    def header_table(self) -> dict[str, str]:
        table: dict[str, str] = {}
        for header in self.headers or ():
            name, colon, value = (part.strip() for part in header.partition(":"))
            if not colon:
                raise InputError("--header takes 'Name: value'")
            # One header with a list of values means the same as the header repeated.
            table[name] = table[name] + ("; " if name.lower() == "cookie" else ", ") + value if name in table else value
        return table

    def run(self, target: Target, table: dict[str, Any], workers: WorkerFlags) -> NoReturn:
        """Completes the table of an http workload with these flags, and runs it."""
        check_markdown(self.markdown, self.out)
        load = table.get("load", {}) | {
            "timeout": options.duration("--timeout", self.timeout),
            "connections": options.whole("--connections", self.connections),
            "processes": options.whole("--processes", self.processes),
        }
        table |= {"system": "http", "repeats": options.whole("--repeats", self.repeats), "load": load}
        workload = resolve_table(table, SYSTEMS, Adjustments(self.assignments or ()))
        check_modes(workload, self.enforce, counts=False, has_targets=True)
        external = ExternalTargets([target], watched=[] if self.pid is None else [WatchedProcess(self.pid)])
        config = config_of(workload, self.out, external=external, worker_config=workers.config())
        conclude(run_with_progress(config), self.as_json, self.enforce, self.markdown)
