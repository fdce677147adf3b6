"""The `fanbench` command. A subcommand's module is imported only when it is asked for, which keeps `--help` quick."""

import io
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from fanbench.cli.command_line import error_line
from fanbench.cli.exits import Exit
from fanbench.cli.flag_groups import with_groups_expanded
from fanbench.cli.readings import show_readings
from fanbench.core.errors import FanbenchError
from fanbench.core.lazy import LazyMapping

# Each is a module of this package, with a function `command` and an `EXAMPLE`.
COMMANDS = {
    "demo": "Compare four fan-out strategies as celebrities post.",
    "list": "List the bundled workloads, implementations and stores.",
    "doctor": "Check this machine for sources of noise.",
    "run": "Run a workload on each contender and compare them.",
    "capacity": "Find the highest rate at which each contender meets its limits.",
    "advise": "Recommend a fan-out strategy and threshold for your feed.",
    "model": "Forecast each strategy's cost in a feed of any size.",
    "load": "Send one request at a fixed rate to any HTTP/1.1 service.",
    "replay": "Send recorded requests to a service of yours.",
    "report": "Draw the page of one or several saved runs.",
    "compare": "Say whether a saved run is worse than another.",
    "gate": "Measure whether new code is slower than its base.",
    "trend": "Draw many saved runs in the order of their commits, and find the change points.",
    "export": "Write a saved run for another tool.",
    "serve": "Run one implementation until Ctrl-C.",
    "worker": "Send this machine's share of a master's load.",
    "graph": "Read a follow graph and show how it was read.",
    "plan": "Estimate a system's rates, storage and instances at full scale.",
}


class _Command(TyperCommand):
    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser's own message quotes the extra words, which are often the end of an unquoted header."""
        if extra := super().parse_args(ctx, args):
            ctx.fail(
                f"Got {len(extra)} more argument{'s' * (len(extra) > 1)} than expected; quote any value with spaces."
            )
        return extra


def _load_command(name: str) -> Any:
    module = import_module(f"fanbench.cli.{name}")
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    single.command(name, cls=_Command, epilog=f"\b\nExample:\n  {module.EXAMPLE}")(with_groups_expanded(module.command))
    return typer.main.get_command(single)


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = LazyMapping(COMMANDS, _load_command)
        super().__init__(**settings)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # An option's callback would run after Typer has loaded its converters, which doubles the time.
        if args[:1] == ["--version"]:
            from importlib.metadata import version

            print(f"fanbench {version('fanbench')}")
            raise typer.Exit
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


app = typer.Typer(
    cls=_LazyGroup,
    help="Compare designs of a system under the same requests, with checked answers.",
    epilog="Example: fanbench run feed/steady --impl push,pull",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _options(_: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    # Also where a shell started us in the background, with Ctrl-C ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    show_readings()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a name must not lose the results around it.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="fanbench")
    except (FanbenchError, OSError) as error:
        print(error_line(error), file=sys.stderr)
        sys.exit(Exit.BAD_INPUT)
