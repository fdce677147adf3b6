"""Sensitivity analysis: which strategy would win if the inputs were different."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fanbench.advisor.advice import MapCell, Margin
from fanbench.advisor.forecast import THRESHOLD, Choice
from fanbench.advisor.model.candidates import Candidates, choice_of, strategy_of
from fanbench.advisor.model.scenario import Scenario

NOTHING = "nothing"
READS, POSTS, FOLLOWERS = "reads a second", "posts a second", "followers of the top account"

_FARTHEST, _STEP, _HALVINGS = 64, 4, 4
_READS_PER_POST = (0.1, 1, 10, 100, 1000)
_SIZES = 4
_THRESHOLDS = {1, 100, 1000, 10_000, 1_000_000}


class Variations:
    """Applies the rule of the answer to other inputs. To be quick, it tries fewer thresholds."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._scenario = candidates.scenario
        best = [each.choice.settings.get(THRESHOLD) for each in candidates.leaders]
        self._thresholds = _THRESHOLDS | set(filter(None, best))

    def margins(self, choice: Choice) -> list[Margin]:
        scenario, population = self._scenario, self._scenario.population
        reads, posts = scenario.reads_per_s, scenario.posts_per_s
        inputs: list[tuple[str, float, float, float, Callable[[float], Scenario]]] = [
            (READS, reads, 0, math.inf, lambda rate: _at_rates(scenario, rate, posts)),
            (POSTS, posts, 0, math.inf, lambda rate: _at_rates(scenario, reads, rate)),
            (FOLLOWERS, population.celebrity_followers, 1, population.users - 1, self._with_celebrity),
        ]
        margins = []
        for name, given, least, most, at in inputs:
            if given:
                low, below = self._edge(choice, at, given, max(least, given / _FARTHEST))
                high, above = self._edge(choice, at, given, min(most, given * _FARTHEST))
                margins.append(
                    Margin(
                        input=name,
                        impl=choice.impl,
                        given=given,
                        low=low,
                        high=high,
                        winner_below=below,
                        winner_above=above,
                    )
                )
        return margins

    def map(self, given: MapCell) -> list[MapCell]:
        """Reads and posts together stay at the given rate. The `given` cell has a row and a column of its own."""
        scenario, population = self._scenario, self._scenario.population
        total_per_s, most = scenario.reads_per_s + scenario.posts_per_s, population.users - 1
        least = max(1, min(2 * population.total_follows / population.users, given.celebrity_followers, most / 8))
        sizes = [min(most, round(float(f"{size:.2g}"))) for size in np.geomspace(least, most, _SIZES)]
        cells = []
        for size in map(int, _axis(sizes, given.celebrity_followers)):
            resized = scenario if size == given.celebrity_followers else self._with_celebrity(size)
            for ratio in _axis(list(_READS_PER_POST), given.reads_per_post):
                is_given = (size, ratio) == (given.celebrity_followers, given.reads_per_post)
                posts_per_s = total_per_s / (1 + ratio)
                varied = _at_rates(resized, ratio * posts_per_s, posts_per_s)
                cells.append(given if is_given else self._cell(varied, ratio, size))
        return cells

    def _cell(self, scenario: Scenario, ratio: float, size: int) -> MapCell:
        found = self._candidates.at(scenario, self._thresholds)
        winners = found.winners
        return MapCell(
            reads_per_post=ratio,
            celebrity_followers=size,
            winners=[each.choice for each in winners],
            cpu_ms=winners[0].cpu_ms if winners else None,
            cost=round(found.cost(winners[0]), 2) if winners else None,
        )

    def _edge(
        self, choice: Choice, scenario_at: Callable[[float], Scenario], start: float, end: float
    ) -> tuple[float, str | None]:
        """The last value on the way to `end` at which the choice's strategy still wins, and who does beyond it."""

        def other_winner(value: float) -> str | None:
            winners = [
                strategy_of(each.choice) for each in self._candidates.at(scenario_at(value), self._thresholds).winners
            ]
            if strategy_of(choice) in winners:
                return None
            return self._candidates.name_of(choice_of(*winners[0])) if winners else NOTHING

        held, steps = start, math.ceil(abs(math.log(end / start, _STEP)))
        for lost in np.geomspace(start, end, steps + 1)[1:].tolist():
            if winner := other_winner(lost):
                for _ in range(_HALVINGS):
                    middle = math.sqrt(held * lost)
                    if nearer := other_winner(middle):
                        lost, winner = middle, nearer
                    else:
                        held = middle
                return start if held == start else float(f"{held:.2g}"), winner
            held = lost
        return round(end, 6), None

    def _with_celebrity(self, followers: float) -> Scenario:
        return replace(self._scenario, population=self._scenario.population.with_celebrity(round(followers)))


def _at_rates(scenario: Scenario, reads_per_s: float, posts_per_s: float) -> Scenario:
    """A graph has the earlier posts of its trial. Those of a histogram were made at the rate of posts."""
    population, varied = scenario.population, scenario.at_rates(reads_per_s, posts_per_s)
    if population.authors.is_history_known.any():
        return varied
    authors = replace(population.authors, history=population.authors.history * posts_per_s / scenario.posts_per_s)
    return replace(varied, population=replace(population, authors=authors))


def _axis(steps: list[float] | list[int], given: float) -> list[float]:
    """The given value takes the place of any step within a factor of two."""
    return sorted({given, *(step for step in steps if not step / 2 <= given <= step * 2)})
