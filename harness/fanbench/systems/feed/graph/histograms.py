"""Reads a user's table of how many accounts have how many followers."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fanbench.core.errors import InputError
from fanbench.inputs.rows import Table, read_table
from fanbench.inputs.text import excerpt, file_error
from fanbench.systems.feed.graph.follower_ranges import MAX_COUNT, Range, parse_range, parse_whole
from fanbench.systems.feed.graph.graph import Histogram

MAX_ACCOUNTS = MAX_COUNT

_FOLLOWERS, _ACCOUNTS = "followers", "accounts"
_NUMBER_OF = "((n|num|number_of)_)?"
_ALIASES = {
    _FOLLOWERS: rf"{_NUMBER_OF}followers?(_(count|range|bucket|bin))?|in_degree|row_labels",
    _ACCOUNTS: rf"({_NUMBER_OF}|sum_of_)(user|account|author)s|(user|account)_count"
    r"|count(\(.*\)|_of_.+)?|freq(uency)?|n",
}
_TOTAL = re.compile(r"total|totaal|gesamt|^(all|overall|sum|summe)\b", re.IGNORECASE)
_UNNAMED = {"", "null", "\\n", "na", "nan", "<na>", "(blank)", "(empty)"}
_MILLIONS_WITH_POINTS = re.compile(r"\d\.\d{3}\.\d{3}")
_THOUSANDS_POINT = re.compile(r"(?<=\d)\.(?=\d{3}(?!\d))")
_ROUNDING_OF_TOTALS = 0.02
_LEAST_ROWS_TO_SUSPECT = 4
_DATE_SERIALS = range(18_264, 54_789)
"""The days from 1950 to 2049 as a spreadsheet counts them."""


@dataclass(frozen=True)
class HistogramFile:
    histogram: Histogram
    reading: str
    """One line that says how the file was read."""


class _Row(NamedTuple):
    line: int
    label: str
    span: Range
    accounts: int

    @property
    def low(self) -> int:
        return self.span.low or 0

    @property
    def high(self) -> float:
        return math.inf if self.span.high is None else self.span.high

    @property
    def followers(self) -> int:
        """A range stands for its geometric middle, since small accounts outnumber large ones. `1M+` stands for 1M."""
        return self.low if self.span.high is None else round(math.sqrt((self.low + 1) * (self.high + 1)) - 1)


def read_histogram(path: Path, users: int | None = None) -> HistogramFile:
    """If there are more `users` than the file has accounts, the rest have no followers."""
    table = read_table(path, [_FOLLOWERS, _ACCOUNTS], _ALIASES)
    rows = [row for row in _settled(path, _parsed(path, table)) if row.accounts]
    if (total := sum(row.accounts for row in rows)) > MAX_ACCOUNTS:
        raise file_error(path, None, f"over {MAX_ACCOUNTS:,} accounts, which is the limit")
    if not any(followers := [row.followers for row in rows]):
        raise file_error(path, None, "no account has a follower")
    if users is not None and users < total:
        raise file_error(path, None, f"{total:,} accounts, which is more than --users")
    top = rows[followers.index(max(followers))]
    if top.followers >= (users := users or total):
        complaint = f"an account has {top.followers:,} followers, and there are only {users:,} accounts"
        raise file_error(path, top.line, f"{complaint}; add those without followers, or give --users")
    follows = sum(size * row.accounts for size, row in zip(followers, rows, strict=True))
    added = f" ({users - total:,} more without followers, by --users)" * (users > total)
    place = "" if top.low == top.high else f", the {'low end' if top.span.high is None else 'middle'} of its range"
    reading = (
        f"Read {path.name} as {total:,} accounts{added} with {follows:,} follows; the top account has "
        f"{top.followers:,} followers{place} (line {top.line}, {excerpt(top.label)}); "
        f"rows used: {len(rows):,}; skipped as totals or empty: {table.skipped + len(table.lines) - len(rows):,}."
    )
    accounts = [row.accounts for row in rows]
    return HistogramFile(Histogram(np.array([*followers, 0]), np.array([*accounts, users - total])), reading)


def _refusal(path: Path, line: int, label: str, message: str) -> InputError:
    return file_error(path, line, f"in the row {excerpt(label)}: {message}")


def _parsed(path: Path, table: Table) -> list[_Row]:
    """Leaves out the totals, once they have been checked against the other rows."""
    labels, counts = table.columns[_FOLLOWERS], table.columns[_ACCOUNTS]
    points_group = any(map(_MILLIONS_WITH_POINTS.search, [*labels, *counts]))
    rows, totals = [], []
    for line, label, many in zip(table.lines, labels, counts, strict=True):
        size, count = (_THOUSANDS_POINT.sub("", cell) if points_group else cell for cell in (label, many))
        try:
            if _TOTAL.search(label) or label.casefold() in _UNNAMED:
                totals += [(line, label, parse_whole(count))] if count not in ("", "0") else []
            elif not count:
                raise _refusal(path, line, label, "no accounts; fill it in or remove the row")
            else:
                rows.append(_Row(line, label, parse_range(size), parse_whole(count)))
        except ValueError as error:
            raise file_error(path, line, f"in the row {excerpt(label)}, {excerpt(many)}: {error}") from None
    _check_sums(path, rows, totals)
    _check_no_date_serial(path, rows)
    return rows


def _check_no_date_serial(path: Path, rows: list[_Row]) -> None:
    """Only its place gives a date away: it stands where a small range belongs, among ranges that rise."""
    ranges = [row for row in rows if row.low < row.high]
    if len(ranges) < 2 or any(a.high > b.high for a, b in pairwise(ranges)):
        return
    for row, following in pairwise(rows):
        if row.label.isdigit() and row.low in _DATE_SERIALS and following.low < following.high < row.low:
            fix = "write the range like 1 to 10, or put the row in order if it is a count"
            raise _refusal(path, row.line, row.label, f"this may be a range that was saved as a date's number; {fix}")


def _check_sums(path: Path, rows: list[_Row], totals: list[tuple[int, str, int]]) -> None:
    added = sum(row.accounts for row in rows)
    stated = [count for _, _, count in totals]
    agrees = any(math.isclose(each, added, rel_tol=_ROUNDING_OF_TOTALS) for each in [*stated, sum(stated)])
    for line, label, count in totals:
        # SQL's ROLLUP leaves the label of its total empty.
        if label.casefold() in _UNNAMED and count != added:
            raise _refusal(path, line, label, f"{count:,} accounts have no number of followers; write 0 or remove it")
    if totals and not agrees:
        line, label, count = totals[-1]
        fix = "give each row its own accounts, not a running total, or correct this row"
        raise _refusal(path, line, label, f"the total is {count:,}, and the rows add up to {added:,}; {fix}")
    if not totals and len(rows) >= _LEAST_ROWS_TO_SUSPECT:
        ordered = sorted(rows, key=lambda row: row.high)
        steps = [higher.accounts - lower.accounts for lower, higher in pairwise(ordered)]
        if min(steps) >= 0 and steps.count(0) < len(steps) / 2:
            fix = "give each row its own accounts, or add a Total row if it has them"
            raise _refusal(path, ordered[-1].line, ordered[-1].label, f"the accounts rise like a running total; {fix}")


def _settled(path: Path, rows: list[_Row]) -> list[_Row]:
    """Takes from the rows below it what a row's own text leaves open, and refuses ranges that overlap."""
    ordered = sorted(rows, key=lambda row: (row.high, row.low))
    only_rises = all(a.accounts <= b.accounts for a, b in pairwise(row for row in ordered if row.span.low is None))
    settled: list[_Row] = []
    last_range: _Row | None = None
    for at, row in enumerate(ordered):
        below, span = settled[-1] if settled else None, row.span
        if below and ordered[at - 1].span == span:
            settled.append(row._replace(span=below.span))
            continue
        if span.scaled_low is not None:
            if below.high in (row.low - 1, row.low) if below else len(rows) > 1:
                fix = f"write {row.low}-{span.high} or {span.scaled_low}-{span.high}"
                raise _refusal(path, row.line, row.label, f"the suffix may be of one end or of both; {fix}")
            span = Range(span.scaled_low, span.high)
        elif span.low is None and below and below.high < row.high and not (below.span.low is None and only_rises):
            span = Range(int(below.high) + 1, span.high)
        settled.append(now := row._replace(span=span))
        # A row of one number may lie within a range, as that of a top account does.
        if now.low < now.high:
            if last_range and now.low < last_range.high:
                overlap = f"it overlaps {excerpt(last_range.label)} of line {last_range.line}, as running totals do"
                raise _refusal(path, row.line, row.label, f"{overlap}; count each account once, in ranges like 100-999")
            last_range = now
    return sorted(settled)
