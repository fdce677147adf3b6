"""Durations, counts and sizes as people write them."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

NS_PER_S = 1_000_000_000
NS_PER_MS = 1_000_000
SECONDS_PER_DAY = 86_400

# The "unit" tells the workload reader which suffixes a field accepts.
Duration = Annotated[float, Meta(ge=0, le=366 * SECONDS_PER_DAY, extra={"unit": "duration"})]
Count = Annotated[int, Meta(extra={"unit": "count"})]
Size = Annotated[int, Meta(ge=0, le=2**50, extra={"unit": "size"})]
Share = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0, le=10_000_000, extra={"unit": "count"})]

_QUANTITY = re.compile(r"\s*(\d+(?:_\d+)*(?:\.\d*)?|\.\d+)\s*([a-zµ]*)\s*", re.IGNORECASE | re.ASCII)
_SECONDS = {"us": "1e-6", "µs": "1e-6", "ms": "1e-3", "": "1", "s": "1", "m": "60", "min": "60"}
_SECONDS |= {"h": "3600", "d": "86400"}
_MULTIPLES = {"": "1", "k": "1e3", "m": "1e6", "b": "1e9"}
_BYTES = {"": "1", "b": "1", "k": "1e3", "kb": "1e3", "m": "1e6", "mb": "1e6", "g": "1e9", "gb": "1e9"}
_BYTES |= {"t": "1e12", "tb": "1e12", "p": "1e15", "pb": "1e15"}
_BYTES |= {"kib": str(2**10), "mib": str(2**20), "gib": str(2**30), "tib": str(2**40), "pib": str(2**50)}


def _quantity(text: str, scales: dict[str, str], expected: str) -> Decimal:
    match = _QUANTITY.fullmatch(text)
    if match is None or match[2].lower() not in scales:
        raise ValueError(f"{text!r} is not {expected}")
    return Decimal(match[1]) * Decimal(scales[match[2].lower()])


def parse_duration(text: str) -> float:
    """Seconds; a bare number is seconds too."""
    return float(_quantity(text, _SECONDS, "a duration; write it like 500ms, 10s or 2m"))


def parse_count(text: str) -> int | float:
    value = _quantity(text, _MULTIPLES, "a count; write it like 23148, 23_148, 23k or 50M")
    return int(value) if value == value.to_integral_value() else float(value)


def parse_size(text: str) -> int:
    return round(_quantity(text, _BYTES, "a size; write it like 512, 1.27KB, 20MB or 1GiB"))


PARSERS: dict[str, Callable[[str], float]] = {"duration": parse_duration, "count": parse_count, "size": parse_size}
"""By the "unit" of a field."""


def format_number(value: float) -> str:
    """Three significant digits, without an exponent."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return format(Decimal(f"{value:.3g}"), "f")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def format_range(one: float, other: float, unit: str) -> str:
    """The lower end comes first, and a unit that both ends have stands once."""
    first, last = (format_quantity(value, unit) for value in sorted((one, other)))
    number, _, suffix = first.partition(" ")
    return first if first == last else f"{number if suffix == last.partition(' ')[2] else first} to {last}"


def format_duration(seconds: float) -> str:
    for unit, size, least in (("days", SECONDS_PER_DAY, 2), ("h", 3600, 2), ("min", 60, 2), ("s", 1, 1)):
        if seconds >= size * least:
            return f"{format_number(seconds / size)} {unit}"
    return f"{format_number(seconds * 1000)} ms"


def format_size(size_bytes: float) -> str:
    for unit, size in (("PB", 1e15), ("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if size_bytes >= size:
            return f"{format_number(size_bytes / size)} {unit}"
    return f"{size_bytes:.0f} B"


def format_quantity(value: float, unit: str) -> str:
    return format_duration(value / 1000) if unit == "ms" else f"{format_number(value)} {unit}".strip()
