"""Counts, and ranges of them, as people, spreadsheets, SQL, pandas and R write them. Bad text raises ValueError."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

MAX_COUNT = 10_000_000_000

_MAX_CHARS = 80
_SCALES = {"": 1} | dict.fromkeys(("k", "thousand"), 10**3) | dict.fromkeys(("m", "mio", "million"), 10**6)
_SCALES |= dict.fromkeys(("b", "bn", "billion"), 10**9)
_SCALED = re.compile(rf"(.*?) ?({'|'.join(_SCALES)})")
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,.'\u2019 _])\d{3}((?P=mark)\d{3})*|[1-9]\d?(,\d\d)+,\d{3})"
    r"((?!(?P=mark))[.,](?P<fraction>\d\d?))?",
    re.ASCII,
)
_PLAIN = re.compile(r"(\d+(_\d+)*(\.\d*|,\d\d?)?|\.\d+|\d,\d+(?=e))(e[+-]?\d\d?)?", re.ASCII)
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}", re.ASCII)
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"\d+[-./ ]+{_MONTH}([-./ ]+\d+)?|{_MONTH}[-./ ]+\d.*|\d+/\d+|\d{{1,4}}(?P<mark>[-./])\d\d?(?P=mark)\d+([ t].*)?"
)
_BETWEEN = re.compile(r"(?:from |between )?(.+?) ?(?:-|\N{EN DASH}|\N{EM DASH}|\.\.|~| to | and ) ?(< ?)?(.+)")
_INTERVAL = re.compile(r"([(\[\]])(.*)([)\]\[])")
_ENDLESS = re.compile(r"[+-]?(inf|infinity|\N{INFINITY})?")
_OPEN = {
    "[{};)": re.compile(r"(?:>=|\u2265|at least) ?(.+)|(.+?) ?(?:\+|(?:or|and|&) (?:more|over|above|up))"),
    "({};)": re.compile(r"(?:>|over|above|more than) ?(.+)"),
    "(;{}]": re.compile(r"(?:<=|\u2264|up to|at most) ?(.+)|(.+?) (?:or|and) (?:less|fewer|under|below)"),
    "(;{})": re.compile(r"(?:<|under|below|less than|fewer than) ?(.+)"),
}


class Range(NamedTuple):
    """Both ends are included, and an open end is None."""

    low: int | None
    high: int | None
    scaled_low: int | None = None
    """What the low end is if it shares the suffix of the high end, as in `1-5M`, where both can be."""


def parse_whole(text: str) -> int:
    if text.endswith("%"):
        raise ValueError("a percentage is too coarse for the few largest accounts; give numbers of accounts")
    value, scale = _number(_tidied(text))
    return _whole(value * scale)


def parse_range(text: str) -> Range:
    text = _tidied(text).removesuffix(" followers").removesuffix(" follower")
    if _DATE.fullmatch(text):
        raise ValueError("this is a date, which a spreadsheet makes of a range such as 1-10; write it like 1 to 10")
    for interval, pattern in _OPEN.items():
        if found := pattern.fullmatch(text):
            text = interval.format(found[found.lastindex or 0])
            break
    if found := _INTERVAL.fullmatch(text):
        span = _interval(*found.groups())
    elif not _PLAIN.fullmatch(text) and (found := _BETWEEN.fullmatch(text)):
        span = _between(found[1], found[3], without_high=bool(found[2]))
    else:
        span = Range(count := parse_whole(text), count)
    if span.high is not None and (span.low or 0) > span.high:
        raise ValueError("the range runs backwards or is empty; write it like 100-999")
    return span


def _between(first: str, last: str, *, without_high: bool) -> Range:
    (low, own_scale), (high, scale) = _number(first), _number(last)
    top = _whole(high * scale) - without_high
    if own_scale > 1 or scale == 1 or not 0 < low < high:
        return Range(_whole(low * own_scale), top)
    return Range(_whole(low * scale), top) if low % 1 else Range(_whole(low), top, _whole(low * scale))


def _interval(opening: str, inside: str, closing: str) -> Range:
    ends = next((ends for mark in (";", ", ", ",") if len(ends := inside.split(mark)) == 2), None)
    if ends is None:
        raise ValueError("the two ends cannot be told apart; write it like (1000, 5000]")
    low, high = (_edge(end.strip()) for end in ends)
    if low is None and high is None:
        raise ValueError("the range has no ends; write it like 100-999")
    return Range(
        None if low is None else _whole(max(0, math.ceil(low) if opening == "[" else math.floor(low) + 1)),
        None if high is None else _whole(math.floor(high) if closing == "]" else math.ceil(high) - 1),
    )


def _edge(text: str) -> Decimal | None:
    if _ENDLESS.fullmatch(text):
        return None
    # To include the lowest value, pandas moves the first edge down by 0.001.
    if re.fullmatch(r"-\d+(\.\d+)?|\d+\.999", text):
        return Decimal(text)
    value, scale = _number(text)
    return value * scale


def _tidied(text: str) -> str:
    if len(text) > _MAX_CHARS:
        raise ValueError("too long for a count; remove the row if it is a note")
    return " ".join(text.casefold().split())


def _number(text: str) -> tuple[Decimal, int]:
    """Returns the number as it is written, and what its suffix multiplies it by."""
    found = _SCALED.fullmatch(text)
    digits, scale = (found[1], _SCALES[found[2]]) if found else (text, 1)
    if _THOUSANDS_OR_FRACTION.fullmatch(digits):
        raise ValueError(f"{digits} may be thousands or a fraction; write it without the point")
    if grouped := _GROUPED.fullmatch(digits):
        return Decimal(re.sub(r"\D", "", grouped["whole"]) + "." + (grouped["fraction"] or "")), scale
    if not _PLAIN.fullmatch(digits):
        raise ValueError(f"{text!r} is not a count; write counts like 1500 or 2M, and ranges like 100-999 or 1M+")
    return Decimal(digits.replace(",", ".")), scale


def _whole(value: Decimal | int) -> int:
    if value != int(value) or value > MAX_COUNT:
        raise ValueError(f"{value} is not a whole number of at most {MAX_COUNT:,}; give counts, not shares or means")
    return int(value)
