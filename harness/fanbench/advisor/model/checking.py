"""Says how far the model is from trials."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fanbench.advisor.forecast import COMPLETION, CPU, CPU_RATIO, MEMORY_FIGURE, Choice, ModelError
from fanbench.advisor.model.costs import API, BUNDLED_STORES, GENERATOR, SERVING, STORE, WORKER, Costs
from fanbench.advisor.model.demand import CpuLoad, memory_by_role
from fanbench.advisor.model.fan_out import fan_out_of
from fanbench.advisor.model.observations import Observation
from fanbench.advisor.model.work import COUNTED, WorkModel, groups_of, takes_turns
from fanbench.core.summary import Trial
from fanbench.systems.feed.last_delivery import LAST_DELIVERY

# Below these, chance or the sampling of the backlog would be taken for the model's error.
_LEAST_COUNT, _LEAST_BACKLOG_SAMPLES = 100, 5
_NEARLY_DONE = 0.05


def model_errors(costs: Costs, observations: Sequence[Observation]) -> list[ModelError]:
    ratios: defaultdict[str, list[float]] = defaultdict(list)
    side_by_side: defaultdict[object, list[float]] = defaultdict(list)
    for seen in observations:
        for figure, modelled, measured in compared(costs, seen):
            ratios[figure].append(float(modelled / measured))
            if figure == CPU:
                side_by_side[seen.run, seen.trial.repeat].append(modelled / measured)
    for own in side_by_side.values():
        for pair in itertools.combinations(own, 2):
            ratios[CPU_RATIO].append(max(pair) / min(pair))
    return [error_from(figure, own) for figure, own in sorted(ratios.items(), key=lambda pair: pair[0] not in COUNTED)]


def error_from(figure: str, ratios: Sequence[float]) -> ModelError:
    """Each ratio is of the modelled figure to the measured one."""
    errors, factor = [abs(ratio - 1) for ratio in ratios], max(max(ratios), 1 / (min(ratios) or 1e-4))
    return ModelError(
        figure, len(ratios), *(round(each, 4) for each in (statistics.median(errors), max(errors), factor))
    )


def compared(costs: Costs, seen: Observation) -> Iterator[tuple[str, float, float]]:
    """Each figure that both have, as modelled and as measured."""
    trial, load, scenario, work = seen.trial, load_of(seen, costs), seen.scenario, seen.work
    spreads_s = fan_out_of(load).completion_s if scenario.bursts else 0
    if spreads_s:
        work = WorkModel(scenario.with_bursts_spreading(spreads_s)).of(Choice(trial.contender, trial.impl))
    for name in COUNTED:
        # Only the commands of the bundled stores are modelled.
        if trial.work.get(name, 0) >= _LEAST_COUNT and (name != "store_calls" or trial.store in BUNDLED_STORES):
            yield name, work.total(name), trial.work[name]
    if trial.work.get("inbox_writes", 0) >= _LEAST_COUNT:
        yield "inbox_writes, from rates alone", seen.work_by_rates.total("inbox_writes"), trial.work["inbox_writes"]
    if (measured_s := completion_s(seen)) is not None:
        yield COMPLETION, spreads_s, measured_s
    if cpu_ms := trial.metrics.get("cpu"):
        yield CPU, load.cpu_ms, cpu_ms
    if memory := sum(memory_bytes(trial, role) for role in SERVING):
        yield MEMORY_FIGURE, sum(memory_by_role(seen.work, costs).values()), memory


def completion_s(seen: Observation) -> float | None:
    """Of a trial's one burst, by the backlog's fall. None where the samples cannot time it."""
    bursts, trial = seen.scenario.bursts, seen.trial
    if len(bursts) != 1 or not (size := seen.work.pushed[bursts[0].author]):
        return None
    backlog, began_s = trial.timeline.backlog, bursts[0].at_s
    samples = [(at_s - began_s, waiting) for at_s, waiting in backlog if at_s > began_s]
    peak = next((at for at, (_, waiting) in enumerate(samples) if waiting > size / 2), len(samples))
    # Ordinary posts are in the backlog too: as many as usual, and those that wait behind the burst.
    usual = statistics.fmean([waiting for at_s, waiting in backlog if at_s < began_s] or [0])
    authors = seen.scenario.population.authors
    behind_per_s = seen.scenario.posts_per_s * float(authors.share @ seen.work.pushed) * _holds_others_up(seen)
    left = [(at_s, waiting - usual - behind_per_s * at_s) for at_s, waiting in samples[peak:]]
    end = next((at for at, (_, waiting) in enumerate(left) if waiting < _NEARLY_DONE * size), 0)
    by_slope_s = float(left[end - 1][0] / max(1 - left[end - 1][1] / size, 1e-9)) if end else None
    if most_ms := trial.metrics.get(LAST_DELIVERY.key):
        # The trial has bounds that are two samples apart, and the slope says where between them the end was.
        least_ms = trial.metric_floors.get(LAST_DELIVERY.key) or 0
        return min(max(by_slope_s or (least_ms + most_ms) / 2000, least_ms / 1000), most_ms / 1000)
    return by_slope_s if end >= _LEAST_BACKLOG_SAMPLES else None


def _holds_others_up(seen: Observation) -> bool:
    work = seen.work
    [groups], _ = groups_of(work.pushed[[seen.scenario.bursts[0].author]], work.impl, work.setup)
    return bool(groups >= work.setup.slots) and not takes_turns(work.impl, work.setup)


def load_of(seen: Observation, costs: Costs) -> CpuLoad:
    return CpuLoad(seen.work, seen.scenario, costs, seen.trial.probe_polls)


def cpu_s(trial: Trial, role: str) -> float:
    if role == GENERATOR:
        return trial.generator.cpu_s if trial.generator else 0
    return sum(each.cpu_s for each in trial.processes if _role_of(each.role) == role)


def memory_bytes(trial: Trial, role: str) -> float:
    return sum(each.peak_memory_bytes for each in trial.processes if _role_of(each.role) == role)


def _role_of(process: str) -> str:
    return process if process in (API, WORKER) else STORE
