from dataclasses import replace
from types import SimpleNamespace

import pytest

from fanbench.advisor.forecast import CPU, CPU_RATIO, MEMORY_FIGURE, Choice
from fanbench.advisor.model.calibration import calibrated
from fanbench.advisor.model.checking import completion_s, model_errors
from fanbench.advisor.model.costs import SERVING, reference
from fanbench.advisor.model.demand import CpuLoad, memory_by_role
from fanbench.advisor.model.observations import Observation
from fanbench.advisor.model.work import WorkModel
from support.asking import question_of


@pytest.fixture(scope="module")
def scenario():
    return question_of(users="2000").scenario


def observed(scenario, impl, slower, run="run", store="redis"):
    """A trial that did just what the bundled costs say, on a machine that is so many times slower."""
    costs, work = reference(store).costs, WorkModel(scenario).of(Choice(impl, impl, store=store))
    load, memory = CpuLoad(work, scenario, costs), memory_by_role(work, costs)
    processes = [
        SimpleNamespace(
            role=role, cpu_s=slower * load.cores[role] * scenario.duration_s, peak_memory_bytes=memory[role]
        )
        for role in SERVING
    ]
    trial = SimpleNamespace(contender=impl, impl=impl, store=store, repeat=0, probe_polls=0, work={}, generator=None)
    trial.processes, trial.metrics = processes, {"cpu": slower * load.cpu_ms}
    return Observation(run, trial, scenario, work, work)


def worst(costs, observations):
    return {error.figure: error.worst for error in model_errors(costs, observations)}


def test_a_drift_between_runs_cancels_in_the_ratio_and_one_within_a_run_does_not(scenario):
    runs = [observed(scenario, impl, slower, run) for run, slower in [("a", 1), ("b", 2)] for impl in ("push", "pull")]
    assert worst(reference().costs, runs) == {CPU: 0.5, CPU_RATIO: 0, MEMORY_FIGURE: 0}
    assert worst(reference().costs, [*runs, observed(scenario, "grouped", 1.25, "a")])[CPU_RATIO] == 0.25


@pytest.mark.parametrize("store", ["redis", "memory-log"])
def test_costs_that_are_fitted_on_a_slower_machine_predict_another_strategy_there(scenario, store):
    costs = calibrated(reference().costs, [observed(scenario, impl, 2, store=store) for impl in ("push", "pull")])
    assert costs.store == store
    assert worst(costs, [observed(scenario, "hybrid", 2, store=store)])[CPU] < 0.03


@pytest.mark.parametrize(("bounds_ms", "seconds"), [((900, 1100), 1.0), ((1050, 1250), 1.05), ((750, 950), 0.95)])
def test_a_fan_out_is_timed_by_the_backlogs_slope_within_the_trials_bounds(scenario, bounds_ms, seconds):
    bursting = scenario.with_rare_burst().at_rates(1000, 0)
    seen, [burst] = observed(bursting, "push", 1), bursting.bursts
    size = seen.work.pushed[burst.author]
    backlog = [(burst.at_s + at_s, max(0, size * (1 - at_s))) for at_s in (0.3, 0.6, 0.9, 1.2)]
    floors, metrics = ({"last_delivery": each} for each in bounds_ms)
    trial = SimpleNamespace(timeline=SimpleNamespace(backlog=backlog), metrics=metrics, metric_floors=floors)
    assert completion_s(replace(seen, trial=trial)) == pytest.approx(seconds)
