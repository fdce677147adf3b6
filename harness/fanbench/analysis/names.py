"""Names the contenders of a sweep by what differs between them, as in "threshold 3,000 followers"."""

import re
from collections.abc import Collection
from itertools import groupby

from msgspec.structs import replace

from fanbench.analysis.wording import listed, without_underscores
from fanbench.core.summary import Summary, Sweep, Trial

_PHRASES = {"rate": "rate {}/s", "rtt": "store round trip {}"}
_VALUES = re.compile(r" \((\w+=[^()]*)\)")
_BETWEEN_VALUES = re.compile(r", (?=\w+=)")


def place_of(sweep: Sweep, value: str) -> str:
    """`value` is a point's label, or several in words, such as "300 to 3,000"."""
    return _phrase(sweep, sweep.key, value)


def places_of(sweep: Sweep, labels: Collection[str]) -> str:
    """Words several points. Those that follow each other on a numeric axis make a range."""
    points = sorted(sweep.points, key=lambda point: point.x or 0)
    parts = []
    for is_named, stretch in groupby(points, lambda point: point.label in labels):
        own = [point.label for point in stretch] if is_named else []
        parts += [f"{own[0]} to {own[-1]}"] if own[1:] and points[0].x is not None else own
    return place_of(sweep, listed(parts))


def swept(sweep: Sweep) -> str:
    """Names what is swept, with its unit if it has one."""
    before, _, after = (part.strip() for part in _template(sweep, sweep.key, "1").partition("{}"))
    return f"{before} ({after})" if before and after else before or after or without_underscores(sweep.key)


def plain_names(summary: Summary) -> dict[str, str]:
    """Returns a name for each label, of a contender or of a curve. Flags and JSON keep the labels."""
    if (sweep := summary.sweep) is None:
        return {}
    labels = {label for point in sweep.points for pair in point.series.items() for label in pair}
    is_one_design = len({_VALUES.split(label)[0] for label in labels}) == 1

    def name_of(label: str) -> str:
        design, *rest = _VALUES.split(label)
        if not rest:
            return label
        values = [_phrase(sweep, *each.split("=", 1)) for part in rest[::2] for each in _BETWEEN_VALUES.split(part)]
        return ", ".join([design] * (not is_one_design) + values) + "".join(rest[1::2])

    names = {label: name_of(label) for label in labels}
    return names if len(set(names.values())) == len(names) else {}


def with_plain_names(summary: Summary) -> Summary:
    if not (names := plain_names(summary)) or summary.sweep is None:
        return summary

    def name(label: str) -> str:
        return names.get(label, label)

    def renamed(trials: list[Trial]) -> list[Trial]:
        return [replace(each, contender=name(each.contender)) for each in trials]

    points = [
        replace(point, series={name(label): name(curve) for label, curve in point.series.items()})
        for point in summary.sweep.points
    ]
    stopping = summary.stopping
    return replace(
        summary,
        sweep=replace(summary.sweep, points=points),
        contenders={name(label): profile for label, profile in summary.contenders.items()},
        trials=renamed(summary.trials),
        discarded=renamed(summary.discarded),
        stopping=stopping and replace(stopping, out_of_budget=list(map(name, stopping.out_of_budget))),
        pairs=[replace(pair, a=name(pair.a), b=name(pair.b)) for pair in summary.pairs],
    )


def _phrase(sweep: Sweep, key: str, value: str) -> str:
    return _template(sweep, key, value).replace("{}", without_underscores(value))


def _template(sweep: Sweep, key: str, value: str) -> str:
    is_amount = value[:1].isdigit() or value.split(" ")[0] in ("on", "off")
    words = without_underscores(key)
    return (_PHRASES | sweep.phrases).get(key) or (f"{words} {{}}" if is_amount else f"{{}} {words}")
