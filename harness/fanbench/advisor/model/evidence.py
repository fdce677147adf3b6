"""How far a modelled figure may be from the true one, and what can then be said of a limit."""

import math

from fanbench.advisor.forecast import Demand, LimitVerdict, ModelError
from fanbench.advisor.model.costs import Calibration, bundled_error
from fanbench.advisor.model.scenario import Scenario

# The worst of fewer trials than this says too little, so the bundled error counts as well.
_ENOUGH_TRIALS = 5
# The error is taken to grow by this share of itself for each factor of ten beyond the trials.
_WIDENING = 0.2


def extent_of(scenario: Scenario) -> dict[str, float]:
    population = scenario.population
    return {
        "users": population.users,
        "follows": round(population.total_follows),
        "celebrity_followers": population.celebrity_followers,
        "requests_per_s": round(scenario.reads_per_s + scenario.posts_per_s),
    }


def error_factor(calibration: Calibration, figure: str, scenario: Scenario) -> float:
    """The true figure is taken to lie within this factor of the modelled one, either way."""
    if not calibration.costs.cpu_us:
        return 1
    error, largest = calibration.accuracy.error_of(figure), calibration.costs.largest
    factor = max(_factor_of(error), _factor_of(bundled_error(figure)) if error.trials < _ENOUGH_TRIALS else 1)
    beyond = max(1, *(size / (largest.get(name) or math.inf) for name, size in extent_of(scenario).items()))
    return math.pow(factor, 1 + _WIDENING * math.log10(beyond))


def _factor_of(error: ModelError) -> float:
    return error.worst_factor or 1 + error.worst


def judged(name: str, unit: str, limit: float, value: float | None, low: float, high: float) -> Demand:
    """A bound may be infinite."""
    verdict: LimitVerdict = "meets" if high <= limit else "misses" if low > limit else "too_close"
    return Demand(name, unit, limit, rounded(value), rounded(low), rounded(high), verdict)


def within(name: str, unit: str, limit: float, value: float, factor: float) -> Demand:
    return judged(name, unit, limit, value, value / factor, value * factor)


def rounded(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else round(float(value), 3)
