"""Colours, dashes and markers. A colour belongs to an implementation, whoever else is in the run."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'
INK = "#1c2530"
MUTED = "#586472"
BAD, DOUBTFUL = "#a4262c", "#b7791f"
GRID = "#e6e9ed"
EVENT = "rgba(88, 100, 114, 0.11)"
# Parts of one bar are greys, since every hue stands for an implementation.
GREYS = ("#39465a", "#8794a6", "#c9d1db", "#5f6c80", "#a8b3c1", "#e2e7ed")

# Mostly from the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol. None is green, which would read as good.
_FIRST = (("#D55E00", "circle"), ("#0072B2", "square"), ("#5E2B97", "diamond"), ("#CC79A7", "x"))
_BUILT_IN = (
    ("push", "pull", "hybrid", "grouped"),
    ("counter", "hash", "pool", "snowflake"),
    ("inline", "object", "kv"),
)
_WELL_KNOWN = {name: style for names in _BUILT_IN for name, style in zip(names, _FIRST, strict=False)}
_WELL_KNOWN["adaptive"] = ("#7A5C00", "triangle-up")
_OTHERS = (
    ("#39465a", "hexagon"),
    ("#E69F00", "star"),
    ("#56B4E9", "cross"),
    ("#882255", "pentagon"),
    ("#000000", "hourglass"),
)
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_SYMBOLS = tuple(symbol for _, symbol in (*_FIRST, *_OTHERS, _WELL_KNOWN["adaptive"]))


@dataclass(frozen=True)
class SeriesStyle:
    colour: str
    dash: str
    symbol: str


BEFORE, AFTER = SeriesStyle("#8794a6", "dot", "circle"), SeriesStyle("#332288", "solid", "diamond")
VERDICT_STYLES = {
    "pass": ("#39465a", "circle"),
    "regressed": (BAD, "x"),
    "inconclusive": (DOUBTFUL, "diamond"),
    "invalid": (DOUBTFUL, "diamond"),
}


def styles_of(impls: Sequence[str]) -> list[SeriesStyle]:
    """Returns a style for each contender. Those that share an implementation differ in dash and marker."""
    found: list[SeriesStyle] = []
    for impl in impls:
        colour, symbol = _WELL_KNOWN.get(impl) or _OTHERS[zlib.crc32(impl.encode()) % len(_OTHERS)]
        earlier = sum(style.colour == colour for style in found)
        symbol = _SYMBOLS[(_SYMBOLS.index(symbol) + earlier) % len(_SYMBOLS)]
        found.append(SeriesStyle(colour, _DASHES[earlier % len(_DASHES)], symbol))
    return found


def told_apart(styles: Sequence[SeriesStyle]) -> list[SeriesStyle]:
    """Keeps every colour. A style that an earlier one already has gets another dash and marker."""
    found: list[SeriesStyle] = []
    for style in styles:
        others = (SeriesStyle(style.colour, dash, symbol) for dash, symbol in zip(cycle(_DASHES[1:]), _SYMBOLS[::-1]))
        found.append(next((each for each in (style, *others) if each not in found), style))
    return found


def distinct_styles(count: int) -> list[SeriesStyle]:
    """Returns different colours for contenders that all have one implementation."""
    palette = (*_OTHERS, *_FIRST)
    places = (divmod(at, len(palette)) for at in range(count))
    return [SeriesStyle(palette[at][0], _DASHES[lap % len(_DASHES)], palette[at][1]) for lap, at in places]


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red}, {green}, {blue}, {opacity})"
