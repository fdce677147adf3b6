"""Every figure of the README, the findings and the page on performance is in a saved result that it links."""

import io
import re
from functools import cache
from pathlib import Path

import pytest
from rich.console import Console

from fanbench.analysis.comparison import estimates_of
from fanbench.analysis.conclusion.conclude import conclusion_of
from fanbench.analysis.conclusion.shown import as_people_see, stated_load
from fanbench.analysis.overload_wording import HEADINGS, sustained_row
from fanbench.analysis.sustained import sustained_of
from fanbench.analysis.wording import capital
from fanbench.archive.folder import read_run
from fanbench.cli.terminal import print_comparison
from fanbench.core.units import format_number, format_quantity
from fanbench.core.workload import flattened
from fanbench_dashboards.page import provenance_of

ROOT = Path(__file__).parents[2]
SOURCE = re.compile(r"\]\((?:\.\./)?(results/(?:reference|benchmarks)/[\w.-]+)\)")
# A number that is no part of a name such as p99, with its unit if it has one.
FIGURE = re.compile(r"(?<![\w.,/-])(\d(?:[\d,]*\d)?(?:\.\d+)?)(?![\w,.]*\w)(?: ?(ms|s|min|µs|MB|GB|%)(?!\w))?")
NOT_PROSE = re.compile(r"```.*?```|`[^`]*`|\]\([^)]*\)", re.DOTALL)


def parts():
    """Yields each section, or each headline, that must have its sources."""
    headlines = (ROOT / "README.md").read_text().partition("## Headline figures")[2].partition("\n## ")[0]
    yield from (("README.md", text) for text in re.split(r"\n(?=- |\n)", headlines))
    for page in ("docs/findings.md", "docs/performance.md"):
        yield from ((page, text) for text in re.split(r"\n(?=##+ )", (ROOT / page).read_text()))


@cache
def saved(source):
    return read_run(ROOT / source)


@cache
def cells(source):
    """Returns what a table may say, by design and heading."""
    run = saved(source)
    summary = as_people_see(run).summary
    found = {
        (each.contender, capital(metric.label)): format_quantity(each.estimate.value, metric.unit)
        for metric in summary.metrics
        for each in estimates_of(summary, metric)
        if each.estimate
    }
    for each in sustained_of(run.summary):
        found |= {(each.contender, heading): text for heading, text in zip(HEADINGS, sustained_row(each), strict=True)}
    return found


@cache
def figures_in(source):
    if source.endswith(".txt"):
        texts = [(ROOT / source).read_text()]
    else:
        run, out = saved(source), Console(file=io.StringIO(), width=2000)
        summary = run.summary
        print_comparison(summary, out, run.manifest.workload)
        texts = [out.file.getvalue(), conclusion_of(run).text, *cells(source).values(), summary.description]
        texts += [stated_load(summary), *summary.facts.values(), *provenance_of(run.manifest).values()]
        texts += [fact for profile in summary.contenders.values() for fact in profile.facts.values()]
        texts += [format_number(value) for _, value in flattened(run.manifest.workload) if type(value) in (int, float)]
    found = set(FIGURE.findall("\n".join(texts)))
    return found | {(number, "") for number, _ in found}


def unsupported(text):
    """Returns whatever in this text its sources do not say."""
    sources = list(dict.fromkeys(SOURCE.findall(text)))
    runs = [source for source in sources if not source.endswith(".txt")]
    known = set().union(*map(figures_in, sources))
    faults = [" ".join(each).strip() for each in FIGURE.findall(NOT_PROSE.sub(" ", text)) if each not in known]
    conclusions = [conclusion_of(saved(source)) for source in runs]
    quoted = [" ".join(each.replace("> ", " ").split()) for each in re.findall(r"(?:^> .*\n?)+", text, re.MULTILINE)]
    faults += [quote for quote in quoted if quote not in [each.text for each in conclusions]]
    if re.match(r"#.*\b(wins?|beats?|fastest|best)\b", text) and {each.outcome for each in conclusions} != {"winner"}:
        faults.append(text.partition("\n")[0])
    for table in re.findall(r"(?:^\|.*\n?)+", text, re.MULTILINE) if runs else ():
        head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
        for design, *row in rows:
            stated = zip(head[1:], row, strict=True)
            faults += [
                f"{design}, {what}: {cell}" for what, cell in stated if cells(runs[0]).get((design, what), "-") != cell
            ]
    return faults


@pytest.mark.parametrize("page", ["README.md", "docs/findings.md", "docs/performance.md"])
def test_each_figure_is_in_a_result_that_stands_beside_it(page):
    texts = [text for name, text in parts() if name == page]
    assert sum(bool(SOURCE.search(text)) for text in texts) >= 3
    assert {text.strip()[:60]: faults for text in texts if (faults := unsupported(text))} == {}


def test_a_wrong_figure_cell_conclusion_or_heading_is_found():
    (text,) = (text for page, text in parts() if page == "docs/findings.md" and "/feed-celebrity-burst)" in text)
    slow, quick = (
        cells("results/reference/feed-celebrity-burst")[name, "Celebrity post visible, p99"]
        for name in ("push", "pull")
    )
    assert unsupported(f"{text}\nIt took 987 ms.") == ["987 ms"]
    assert unsupported(text.replace(f"| {slow} |", f"| {quick} |")) == [f"push, Celebrity post visible, p99: {quick}"]
    assert len(unsupported(text.replace("> Use", "> Avoid"))) == 1
    assert unsupported("## Push wins\n[A run](../results/reference/feed-23k)") == ["## Push wins"]


def test_the_findings_cover_every_saved_run_and_all_of_it_is_small():
    runs = {f"results/reference/{each.name}" for each in (ROOT / "results/reference").iterdir()}
    assert runs <= set(SOURCE.findall((ROOT / "docs/findings.md").read_text()))
    kept = [
        *ROOT.glob("results/reference/*/*.json"),
        *ROOT.glob("results/benchmarks/*"),
        *ROOT.glob("dashboards/reference-pages/*"),
    ]
    assert sum(path.stat().st_size for path in kept) < 15_000_000
