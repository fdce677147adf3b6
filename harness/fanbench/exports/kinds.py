"""The kinds of output, and how the content of a file shows that fanbench wrote it.

Each test is narrow enough to fail another tool's file of the same format, and passes what every release has written.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from fanbench.archive.outputs import Kind

T = TypeVar("T")

_HEAD_BYTES = 64 * 1024
_MOST_BYTES = 64 * 1024 * 1024


def _head(path: Path, size: int = _HEAD_BYTES) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(size)


def _begins(pattern: str) -> Callable[[Path], bool]:
    return lambda path: re.match(pattern, _head(path)) is not None


def _decoded(path: Path, opening: str, shape: type[T]) -> T | None:
    if not _head(path).startswith(opening):
        return None
    try:
        return msgspec.json.decode(_head(path, _MOST_BYTES), type=shape)
    except (ValueError, RecursionError):
        return None


def _is_comment(path: Path) -> bool:
    """Checks the last line too, since someone may have added text below the comment."""
    if not re.match(r"### fanbench: \w+ \(", _head(path)):
        return False
    return _head(path, _MOST_BYTES).rstrip().rpartition("\n")[2].startswith("Compares ")


ADVICE_HEADING = "## Feed fan-out"
_ADVICE = re.compile(rf"{ADVICE_HEADING}\n\n\*\*.*\n\n(?:(?:\*\*|    ).*\n\n)*\*\*Basis:\*\* [^.\n]* fanbench\b.*\n?")


def _is_advice(path: Path) -> bool:
    """Checks every paragraph, since a design document may have grown around the advice."""
    return _ADVICE.fullmatch(_head(path)) is not None


_CONCLUSIONS = re.compile(
    r"(?:### .*\n\n\*\*Conclusion:\*\* .*\n(?:\n|\|.*\n|> \*\*Warning:.*\n)*Made by fanbench .*\n*)+"
)


def _is_conclusion(path: Path) -> bool:
    return _CONCLUSIONS.fullmatch(_head(path, _MOST_BYTES)) is not None


class _PyperfFacts(Struct, forbid_unknown_fields=True):
    """pyperf's own runner records a date, a duration and much else."""

    name: str = ""
    unit: str = ""
    loops: int = 0
    commit_id: str = ""
    cpu_count: int = 0
    cpu_model_name: str = ""
    platform: str = ""
    python_version: str = ""


class _PyperfRun(Struct, forbid_unknown_fields=True):
    values: tuple[float]


class _PyperfBenchmark(Struct, forbid_unknown_fields=True):
    runs: list[_PyperfRun]
    metadata: _PyperfFacts | None = None


class _PyperfSuite(Struct, forbid_unknown_fields=True):
    version: str
    metadata: _PyperfFacts
    benchmarks: Annotated[list[_PyperfBenchmark], Meta(min_length=1)]


def _is_pyperf(path: Path) -> bool:
    suite = _decoded(path, '{\n    "benchmarks": [', _PyperfSuite)
    if suite is None or (suite.metadata.unit, suite.metadata.loops) != ("second", 1):
        return False
    # The name of a lone benchmark is among the suite's metadata.
    return all(": " in (each.metadata or suite.metadata).name for each in suite.benchmarks)


_Measure = Literal["latency", "throughput", "megabytes", "bytes", "percent", "count"]
_Bound = Literal["value", "lower_value", "upper_value"]


def _is_bencher(path: Path) -> bool:
    figures = _decoded(path, '{\n "', dict[str, dict[_Measure, dict[_Bound, float]]])
    return figures is not None and all(name.count(": ") >= 2 and len(each) == 1 for name, each in figures.items())


_GENERATOR = re.compile(
    r'<!doctype html>\n<html lang="en">\n<head>\n.*\n<meta name="generator" content="fanbench (\w+)">'
)
# The pages of the first release name no generator. The line above the heading tells them apart.
_UNMARKED = re.compile(
    r'<!doctype html>\n<html lang="en">\n<head>\n(?:<meta .*\n){3}<link rel="icon" href="data:,">\n'
    r'<title>[^<]* · fanbench</title>\n(?s:.*?)<p class="eyebrow">fanbench(?: · ([a-z ]*[a-z]))?'
)
_UNMARKED_TEMPLATES = {"before and after": "comparison", "trend": "trend", None: "index"}


def _drawn_from(*templates: str) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        head = _head(path)
        if marked := _GENERATOR.match(head):
            return marked[1] in templates
        unmarked = _UNMARKED.match(head)
        return unmarked is not None and _UNMARKED_TEMPLATES.get(unmarked[1], "page") in templates

    return matches


MARKDOWN = Kind("a Markdown comment", _is_comment)
CONCLUSION_MARKDOWN = Kind("a conclusion in Markdown", _is_conclusion)
ADVICE_MARKDOWN = Kind("advice in Markdown", _is_advice)
JUNIT = Kind("a JUnit report", _begins(r'<\?xml .*\?>\n<testsuites (?:\w+="\d+" )+name="fanbench">\n'))
CSV = Kind(
    "a CSV export",
    _begins("workload,(commit,contender,impl,store,repeat,verdict,reasons,operation|choice,impl,store,figures),"),
)
PYPERF = Kind("a pyperf export", _is_pyperf)
BENCHER = Kind("a Bencher export", _is_bencher)
# Java's writer gives the date in words, and the others that give it as ISO 8601 differ in the number before it.
HLOG = Kind(
    "a histogram log",
    _begins(
        r"#\[Histogram log format version 1\.3]\n"
        r"#\[StartTime: (-?\d+\.\d{3}) \(seconds since epoch\), \d{4}-\d\d-\d\dT\S+]\n"
        r'#\[BaseTime: \1 \(seconds since epoch\)]\n"StartTimestamp"'
    ),
)
REPORT_PAGE = Kind("a report page", _drawn_from("page", "answer", "advice"), is_html=True)
COMPARISON_PAGE = Kind("a before-and-after page", _drawn_from("comparison"), is_html=True)
TREND_PAGE = Kind("a trend page", _drawn_from("trend"), is_html=True)
INDEX_PAGE = Kind("an index page", _drawn_from("index"))
PLOTLY_SCRIPT = Kind("a copy of plotly.js", _begins(r"/\*\*\n\* plotly\.js (\(basic - minified\) )?v\d"))
