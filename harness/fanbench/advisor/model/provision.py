"""One deployment for all the strategies, so that `fanbench model` shows them side by side on the same one."""

from dataclasses import replace

import msgspec

from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.costs import Calibration
from fanbench.advisor.model.question import Question
from fanbench.advisor.model.work import STRATEGIES

_LEAST_WORKERS = 4
_CONTENDING = 2


def provisioned(question: Question, calibration: Calibration) -> Question:
    """Every strategy that takes at most twice the CPU of the cheapest is at most half busy in it."""
    if not question.to_size:
        return question
    scenario = question.scenario
    calibrations = {scenario.setup.store: calibration}
    every = Candidates(replace(scenario, limits_s={}), STRATEGIES, calibrations, to_size=question.to_size)
    least_ms = min(each.cpu_ms for each in every.forecasts)
    setups = [every.setup_of(each.choice) for each in every.forecasts if each.cpu_ms <= _CONTENDING * least_ms]
    counts = {key: max(getattr(setup, key) for setup in setups) for key in question.to_size}
    if "workers" in counts:
        counts["workers"] = max(_LEAST_WORKERS, counts["workers"])
    scenario = replace(scenario, setup=msgspec.structs.replace(scenario.setup, **counts))
    return replace(question, scenario=scenario, to_size=(), sized=question.to_size)
