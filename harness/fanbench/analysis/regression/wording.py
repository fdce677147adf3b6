"""Puts a comparison into words, which the terminal, Markdown, JUnit XML and the page all share."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fanbench.analysis.wording import MOST_WORDS, listed
from fanbench.core.comparison import WORST_FIRST, Check, Comparison, Side
from fanbench.core.units import counted, format_number, format_quantity

_MOST_NAMED, _MOST_LISTED = 3, 8


class Row(NamedTuple):
    contender: str
    metric: str
    base: str
    new: str
    change: str
    interval: str
    verdict: str
    reason: str


def headline(comparison: Comparison) -> str:
    overloaded = f"Overloaded: {'; '.join(comparison.overloaded[:_MOST_LISTED])}. " * bool(comparison.overloaded)
    return overloaded + _deciding(comparison)


def _deciding(comparison: Comparison) -> str:
    deciding = [check for check in comparison.checks if check.verdict == comparison.verdict]
    if comparison.verdict != "pass":
        # An operation says where to look, so the worst one comes first.
        deciding.sort(key=lambda check: -(check.ratio or 0) if check.operation and check.low else 0)
        for named in range(_MOST_NAMED, 0, -1):
            more = f" And {len(deciding) - named} more." if len(deciding) > named else ""
            text = " ".join(map(sentence, deciding[:named])) + more + _probably_slower(comparison)
            if len(text.split()) <= MOST_WORDS:
                break
        return text
    improved = sum(check.improved for check in deciding)
    text = f"No regression in {counted(len(deciding), 'check')}" + (f"; {improved} improved." if improved else ".")
    text += "".join(_ruled_out(comparison)) + _probably_slower(comparison)
    if comparison.not_judged:
        text += f" Not judged: {'; '.join(comparison.not_judged)}."
    return text + " Save this run as the baseline, to keep the gain." * bool(improved and comparison.kind == "counts")


def _ruled_out(comparison: Comparison) -> Iterator[str]:
    if comparison.ruled_out is None:
        return
    bounded = [check for check in comparison.checks if check.ruled_out is not None]
    main = [check for check in bounded if not check.operation and check.band in (None, check.ruled_out)]
    names = " or ".join(dict.fromkeys(check.label for check in main))
    what = "slowdown" if all(check.unit == "ms" for check in main) else "change for the worse"
    size = f"A {what} of over {at_most(comparison.ruled_out)}" if comparison.ruled_out else f"Any {what}"
    yield f" {size} in {names} is ruled out."
    if bounds := [check.ruled_out or 0 for check in bounded if check.operation]:
        size = f"one of over {at_most(max(bounds))}" if max(bounds) else "any"
        yield f" So is {size} in the p50 of each operation that was judged."


def _probably_slower(comparison: Comparison) -> str:
    """Names the timings that rose by more than the band, though their intervals do not show it beyond doubt."""
    suspects = [
        f"{check.label} ({change(check.ratio)})"
        for check in comparison.checks
        if check.low and check.low > 1 and (check.ratio or 0) > 1 + comparison.noise
        if (check.verdict == "pass" and check.band == check.ruled_out)
        or (check.verdict == "inconclusive" and check.operation and comparison.verdict == "regressed")
    ]
    return f" Probably slower, but not clearly beyond the band: {some_of(suspects)}." if suspects else ""


def some_of(names: Sequence[str]) -> str:
    more = [f"{len(names) - _MOST_LISTED:,} more"] if len(names) > _MOST_LISTED else []
    return listed([*names[:_MOST_LISTED], *more])


def at_most(share: float) -> str:
    """Rounds up, so that a bound claims no more than was shown."""
    return f"{math.ceil(round(1000 * share, 6)) / 10:g}%"


def sentence(check: Check) -> str:
    row = row_of(check)
    figures = ""
    if row.change:
        figures = f" went from {row.base} to {row.new}, {row.change}" + f" ({row.interval})" * bool(row.interval)
    return f"{check.contender}: {check.label}{figures}" + (f": {check.reason.rstrip('.')}." if check.reason else ".")


def row_of(check: Check) -> Row:
    bounded = check.low is not None and check.high is not None
    return Row(
        check.contender,
        check.label,
        _figure(check.base, check.unit),
        _figure(check.new, check.unit),
        change(check.ratio),
        f"{change(check.low)} to {change(check.high)}" if bounded else "",
        "improved" if check.improved else check.verdict,
        check.reason,
    )


def worth_showing(comparison: Comparison) -> tuple[list[Check], str]:
    """Returns the checks to show, worst first, and a sentence on the unchanged counts that are left out."""
    checks = sorted(comparison.checks, key=lambda check: WORST_FIRST.index(check.verdict))
    if comparison.kind != "counts":
        return checks, ""
    same = Counter(check.contender for check in checks if check.verdict == "pass" and not check.reason)
    counts = ", ".join(f"{count} of {contender}" for contender, count in same.items())
    return [check for check in checks if check.reason], f"Counts that are unchanged: {counts}." if same else ""


def describe_side(side: Side) -> str:
    return f"{side.source} ({short_commit(side.commit)})" if side.commit else side.source


def short_commit(commit: str) -> str:
    return commit[:8] + " with changes" * commit.endswith("-dirty")


def change(ratio: float | None) -> str:
    if ratio is None:
        return ""
    if ratio >= 10:
        return f"{format_number(ratio)} times" if ratio < 1e6 else "any amount"
    percent = 100 * (ratio - 1)
    return "0%" if not percent else f"{percent:+.{0 if abs(percent) >= 20 else 1 if abs(percent) >= 0.1 else 3}f}%"


def _figure(value: float | None, unit: str) -> str:
    return "" if value is None else format_quantity(value, unit)
