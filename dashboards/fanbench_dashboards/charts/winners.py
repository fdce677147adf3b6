"""Who would win with other inputs?"""

from collections.abc import Sequence

import numpy as np

from fanbench.advisor.advice import Advice, MapCell, Modelled
from fanbench.advisor.brief import name_of
from fanbench.advisor.phrases import dollars
from fanbench.core.units import format_number
from fanbench_dashboards.charts.axes import axis
from fanbench_dashboards.charts.chart import Chart, Spec, figure_of, wrapped
from fanbench_dashboards.charts.strategies import series_name, series_of, short
from fanbench_dashboards.theme import GRID, INK, translucent
from fanbench_dashboards.wording import figure

_NO_WINNER = "nothing is known to meet the limits"


def winners_map(advice: Advice) -> Chart | None:
    model, series = advice.model, series_of(advice)
    if not model.map:
        return None
    ratios = sorted({cell.reads_per_post for cell in model.map})
    sizes = sorted({cell.celebrity_followers for cell in model.map})
    shapes: list[Spec] = []
    traces: list[Spec] = []
    by_winner: dict[str, list[MapCell]] = {}
    for cell in model.map:
        by_winner.setdefault(series_name(cell.winners[0]) if cell.winners else _NO_WINNER, []).append(cell)
    for name, cells in by_winner.items():
        xs = [ratios.index(cell.reads_per_post) for cell in cells]
        ys = [sizes.index(cell.celebrity_followers) for cell in cells]
        style = series[name].style if name in series else None
        colour, symbol = (style.colour, style.symbol) if style else (INK, "line-ew")
        tile = {"type": "rect", "layer": "below", "line": {"width": 2, "color": "white"}}
        for x, y, cell in zip(xs, ys, cells, strict=True):
            # Only an outright winner colours its tile.
            fill = translucent(colour, 0.2) if len(cell.winners) == 1 else GRID
            shapes.append(tile | {"x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5, "fillcolor": fill})
        marker = {"color": colour, "symbol": symbol, "size": 10, "line": {"width": 1.5, "color": colour}}
        dots: Spec = {"type": "scatter", "mode": "markers", "hoverinfo": "text", "name": wrapped(name)}
        traces.append(dots | {"x": [None], "y": [None], "marker": marker})
        marker = marker | {"symbol": [symbol + "-open" * (len(cell.winners) > 1) for cell in cells]}
        traces.append(
            dots | {"x": xs, "y": ys, "marker": marker, "showlegend": False, "hovertext": list(map(_hover, cells))}
        )
    drawing = figure_of(
        traces + _own_case(model, ratios, sizes),
        170 + 40 * len(sizes),
        xaxis=_steps("Reads for each post", ratios),
        yaxis=_steps("Followers of the top account", sizes),
        shapes=shapes,
        showlegend=True,
    )
    least = "at the least cost" if advice.prices else "on the least CPU"
    reading = (
        f"What to use to meet the limits {least}, at your total rate. An open marker on grey means that others may "
        "do as well. Point at a marker for the threshold and for their names."
    )
    rows = [
        [each.reads_per_post, each.celebrity_followers, "; ".join(map(name_of, each.winners)), each.cost]
        for each in model.map
    ]
    head = ["reads for each post", "followers of the top account", "winners", "dollars a month"]
    return Chart("Who wins (modelled)", reading, drawing, [head, *rows], wide=True)


def _own_case(model: Modelled, ratios: Sequence[float], sizes: Sequence[int]) -> list[Spec]:
    """Where it has no cell of its own, it lies between the nearest ones."""
    given = [(cell.reads_per_post, cell.celebrity_followers) for cell in model.map if cell.is_given]
    ratio = model.reads_per_s / model.posts_per_s if model.posts_per_s else ratios[-1]
    ratio, size = given[0] if given else (ratio, model.celebrity_followers)
    ring = {"symbol": "circle-open", "size": 24, "color": INK, "line": {"width": 2}}
    place = {"x": [_place(ratio, ratios)], "y": [_place(size, sizes)], "marker": ring}
    return [{"type": "scatter", "mode": "markers", "name": "your case", "hoverinfo": "skip"} | place]


def _hover(cell: MapCell) -> str:
    lines = [f"{format_number(cell.reads_per_post)} reads a post, {cell.celebrity_followers:,} followers"]
    if names := list(map(name_of, cell.winners)):
        cost = figure(cell.cpu_ms, "ms") if cell.cost is None else f"{dollars(cell.cost)} a month"
        lines += [f"{names[0]}: {cost}, {cell.figures}", *(f"or {name}" for name in names[1:])]
    return "<br>".join(map(wrapped, lines if names else [*lines, _NO_WINNER]))


def _place(value: float, steps: Sequence[float]) -> float:
    if value in steps:
        return steps.index(value)
    return float(np.interp(np.log(max(value, steps[0])), np.log(steps), range(len(steps))))


def _steps(title: str, steps: Sequence[float]) -> Spec:
    ticks = {"tickvals": list(range(len(steps))), "ticktext": list(map(short, steps))}
    return axis(title, range=[-0.5, len(steps) - 0.5], showgrid=False, fixedrange=True, **ticks)
