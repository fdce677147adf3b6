"""How the advisor's charts draw a strategy on a store, and what became of its limits."""

from fanbench.advisor.advice import Advice
from fanbench.advisor.forecast import Choice, LimitVerdict
from fanbench.core.summary import Profile
from fanbench.core.units import format_number
from fanbench_dashboards.charts.chart import Spec
from fanbench_dashboards.contenders import Contender
from fanbench_dashboards.theme import VERDICT_STYLES, SeriesStyle, styles_of

MARKERS = "Solid markers meet the limits, open amber ones are too close to call, and open grey ones miss a limit."

_SHORT = ((1e9, "B"), (1e6, "M"), (1e3, "k"), (0, ""))
_UNMET = {"too_close": VERDICT_STYLES["inconclusive"][0], "misses": "#8794a6"}


def series_name(choice: Choice) -> str:
    return f"{choice.impl} on {choice.store}" if choice.store else choice.impl


def series_of(advice: Advice) -> dict[str, Contender]:
    """By `series_name`. A strategy has one colour, and another dash and marker on each store."""
    model = advice.model
    choices = [each.choice for each in (*model.leaders, *model.curve)] + [each.choice for each in advice.options]
    choices += [choice for cell in model.map for choice in cell.winners[:1]]
    choices.sort(key=lambda each: (each.store in each.label, each.store))
    impls = {series_name(each): each.impl for each in choices}
    styles = zip(impls, styles_of(list(impls.values())), strict=True)
    return {name: Contender(name, style, Profile(), [], [], "") for name, style in styles}


def markers(style: SeriesStyle, verdicts: list[LimitVerdict], size: int = 8) -> Spec:
    colours = [_UNMET.get(verdict, style.colour) for verdict in verdicts]
    symbols = [style.symbol + "-open" * (verdict != "meets") for verdict in verdicts]
    return {"symbol": symbols, "color": colours, "size": size, "opacity": 1, "line": {"width": 1.5, "color": colours}}


def short(value: float) -> str:
    size, suffix = next(each for each in _SHORT if value >= each[0])
    return f"{format_number(value / (size or 1))}{suffix}"
