"""What became of the requests, or of the trials, of a run whose figures are not to be compared?"""

from collections.abc import Sequence

from fanbench.analysis.comparison import MOST_NOT_OK, share_not_ok
from fanbench.analysis.replies import gave_wrong_replies, statuses_of
from fanbench.analysis.wording import without_underscores
from fanbench_dashboards.charts.axes import contender_rows, linear_axis, rows_height
from fanbench_dashboards.charts.chart import Chart, figure_of, wrapped
from fanbench_dashboards.contenders import Contender, shown_trials
from fanbench_dashboards.theme import BAD, DOUBTFUL, GREYS

_REQUESTS = {"ok": GREYS[1], "failed": BAD, "timed_out": DOUBTFUL, "dropped": GREYS[0]}
_VERDICTS = {"valid": GREYS[1], "invalid": DOUBTFUL, "wrong": BAD}


def outcomes_chart(contenders: Sequence[Contender]) -> Chart | None:
    if not contenders:
        return None
    statuses = statuses_of(shown_trials(contenders))
    are_valid = all(each.verdict == "valid" for each in contenders)
    if are_valid and any(
        share_not_ok(each.trials) > MOST_NOT_OK or gave_wrong_replies(each.trials) for each in contenders
    ):
        parts = {
            without_underscores(name): (
                colour,
                [sum(getattr(t.requests, name) for t in each.trials) for each in contenders],
            )
            for name, colour in _REQUESTS.items()
        }
        reading = "A request fails if its reply is an error or not as expected. A dropped one was never sent."
        return _stacked("What became of the requests", reading, "requests", contenders, parts)
    if are_valid and statuses and not any(status.startswith("2") for status in statuses):
        parts = {
            f"status {status}": (
                DOUBTFUL if at else BAD,
                [statuses_of(each.shown).get(status, 0) for each in contenders],
            )
            for at, status in enumerate(statuses)
        }
        return _stacked("The replies' statuses", "No reply was a success.", "replies", contenders, parts)
    parts = {
        verdict: (colour, [sum(trial.verdict == verdict for trial in each.trials) for each in contenders])
        for verdict, colour in _VERDICTS.items()
    }
    reading = (
        "A trial is one measurement. It is wrong if the design crashed or gave a wrong answer, "
        "and invalid if the measurement itself cannot be trusted."
    )
    return _stacked("The trials' verdicts", reading, "trials", contenders, parts)


def _stacked(
    title: str, reading: str, unit: str, contenders: Sequence[Contender], parts: dict[str, tuple[str, list[int]]]
) -> Chart:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": wrapped(name),
            "x": counts,
            "y": list(range(len(contenders))),
            "width": 0.5,
            "marker": {"color": colour},
            "hoverinfo": "text",
            "hovertext": [
                wrapped(f"{each.name}, {unit} {name}: {count:,}")
                for each, count in zip(contenders, counts, strict=True)
            ],
        }
        for name, (colour, counts) in parts.items()
        if any(counts)
    ]
    totals = [sum(counts[row] for _, counts in parts.values()) for row in range(len(contenders))]
    x_axis = linear_axis(unit.capitalize(), totals) | ({"dtick": 1} if max(totals) < 5 else {})
    height = rows_height(contenders) + 60
    drawing = figure_of(bars, height, barmode="stack", xaxis=x_axis, yaxis=contender_rows(contenders), showlegend=True)
    drawing.layout.legend.update(itemclick=False, itemdoubleclick=False)
    rows = [[each.label, *(counts[row] for _, counts in parts.values())] for row, each in enumerate(contenders)]
    return Chart(title, reading, drawing, [["contender", *parts], *rows])
