"""Shows forecasts and advice."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fanbench.advisor.advice import Advice
from fanbench.advisor.brief import (
    conclusion_of,
    judged,
    name_of,
    option_figures,
    points_of,
    saturation,
    slowest_post,
    verdict_words,
)
from fanbench.advisor.forecast import KNOWN_TRACE, Accuracy, Forecast, LimitVerdict
from fanbench.cli.advice_markdown import advice_markdown
from fanbench.cli.pages import print_page_path, write_markdown, write_page
from fanbench.cli.tables import figures_table
from fanbench.cli.terminal import print_conclusion, print_labelled, print_warnings
from fanbench.core.units import format_duration, format_number, format_quantity, format_size
from fanbench.exports.kinds import ADVICE_MARKDOWN

_VERDICT_STYLES = {"meets": "", "too_close": "yellow", "misses": "red"}


def show_advice(advice: Advice, page: Path | None, markdown: Path | None, out: Console) -> None:
    from fanbench_dashboards.advice_page import render_advice

    for name, text in advice.inputs.items():
        print_labelled(name, text, out)
    out.print()
    out.print(_options_table(advice) if advice.options else _forecasts_table(advice.model.leaders, has_costs=True))
    for point in points_of(advice):
        print_labelled(point.label, point.text, out)
        if point.command:
            out.print(f"  {point.command}", soft_wrap=True)
    print_warnings(advice.all_warnings, out)
    if markdown:
        write_markdown(markdown, advice_markdown(advice), ADVICE_MARKDOWN)
    if page:
        write_page(page, render_advice(advice))
        print_page_path(page, out)
    print_conclusion(conclusion_of(advice).text, out)


def print_model(inputs: Mapping[str, str], found: Sequence[Forecast], accuracy: Accuracy | None, out: Console) -> None:
    for name, text in inputs.items():
        print_labelled(name, text, out)
    out.print()
    out.print(_forecasts_table(found, has_costs=accuracy is not None))
    if accuracy is not None:
        _print_accuracy(accuracy, out)


def _options_table(advice: Advice) -> Table:
    rows = [(each, option_figures(each)) for each in advice.options]
    table = figures_table(["", "Limits"], rows[0][1], "The best of each strategy, with costs a month")
    for each, figures in rows:
        name = f"{name_of(each.choice)}{f' ({each.figures})' * (each.figures != advice.basis)}"
        table.add_row(Text(name), _verdict(each.verdict, each.limit), *figures.values())
    return table


def _verdict(verdict: LimitVerdict, limit: str | None) -> Text:
    return Text(verdict_words(verdict, limit), _VERDICT_STYLES[verdict])


def _forecasts_table(forecasts: Sequence[Forecast], has_costs: bool) -> Table:
    table = figures_table(["modelled"], [each.choice.label for each in forecasts])
    columns = [(_steady(each) if has_costs else {}) | _burst(each) for each in forecasts]
    for name in dict.fromkeys(name for column in columns for name in column):
        table.add_row(name, *(Text(column.get(name, "-")) for column in columns))
    table.add_row("limits", *(_verdict(*judged(each)) for each in forecasts))
    return table


def _steady(each: Forecast) -> dict[str, str]:
    rows = {
        "follows pulled": f"{each.pulled_share:.1%}",
        **{f"{name.replace('_', ' ')} a second": format_number(rate) for name, rate in each.work_per_s.items()},
        "CPU per operation": format_quantity(each.cpu_ms, "ms"),
        **{f"cores: {role}": format_number(cores) for role, cores in each.cores.items()},
        "memory": format_size(each.memory_mb * 1e6),
        "saturates at (operations a second)": saturation(each),
        "slowest post visible": slowest_post(each),
    }
    return {name: text for name, text in rows.items() if text}


def _burst(each: Forecast) -> dict[str, str]:
    burst = each.fan_out
    if burst is None or not burst.deliveries:
        return {}
    rows = {
        "burst: deliveries": f"{burst.deliveries:,}",
        "burst: jobs": f"{burst.jobs:,}",
        "burst: done in": format_duration(burst.completion_s),
        **{f"burst: {tier} readers done in": format_duration(done_s) for tier, done_s in burst.tiers_done_s.items()},
        "burst: worker-seconds": format_number(burst.worker_s),
        "burst: sent": format_size(burst.sent_bytes) if burst.sent_bytes else "",
        "other posts wait up to": format_duration(burst.holds_others_s) if burst.holds_others_s else "",
    }
    return {name: text for name, text in rows.items() if text}


def _print_accuracy(accuracy: Accuracy, out: Console) -> None:
    out.print(f"The costs are calibrated on {accuracy.calibrated_on}.")
    if not accuracy.misses:
        out.print("Their error is not known: `fanbench model --check RUN` measures it on another run.")
        return
    out.print(f"The model's error on {accuracy.checked_on}. {KNOWN_TRACE}")
    table = figures_table([""], ["trials", "median", "worst"])
    for error in accuracy.misses:
        table.add_row(Text(error.figure), str(error.trials), f"{error.median:.1%}", f"{error.worst:.1%}")
    out.print(table)
