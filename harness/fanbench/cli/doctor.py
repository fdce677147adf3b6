from rich.table import Table
from rich.text import Text

from fanbench.analysis.combining import describe_machine
from fanbench.analysis.diagnosis import diagnose
from fanbench.cli import options
from fanbench.cli.terminal import console, print_json
from fanbench.runner.provenance import this_machine
from fanbench.services.vitals import take_vitals

EXAMPLE = "fanbench doctor --json"

_STYLES = {"ok": "green", "note": "cyan", "warning": "yellow"}


def command(as_json: options.AsJson = False) -> None:
    """Say what on this machine will blur a measurement, and what to do about it. It changes nothing."""
    machine, vitals = this_machine(), take_vitals()
    findings = diagnose(vitals)
    if as_json:
        print_json({"machine": machine, "vitals": vitals, "findings": findings})
        return
    table = Table.grid(padding=(0, 2))
    for no_wrap in (True, True, False):
        table.add_column(no_wrap=no_wrap)
    for each in findings:
        text = "\n".join(filter(None, [each.found, each.remedy]))
        table.add_row(Text(each.level, _STYLES[each.level]), Text(each.topic, "bold"), Text(text))
    console().print(describe_machine(machine), "", table, sep="\n")
