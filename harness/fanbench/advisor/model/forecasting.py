"""What one strategy would cost in one scenario, and whether it would meet the limits."""

from collections.abc import Iterator

from fanbench.advisor.forecast import (
    COMPLETION,
    CPU,
    LEAST_TIMED_MS,
    MEMORY,
    MEMORY_FIGURE,
    Choice,
    Demand,
    Forecast,
)
from fanbench.advisor.model.costs import API, SERVING, Calibration, Costs, priced
from fanbench.advisor.model.delays import Delays
from fanbench.advisor.model.demand import CpuLoad, memory_by_role
from fanbench.advisor.model.evidence import error_factor, judged, rounded, within
from fanbench.advisor.model.fan_out import fan_out_of
from fanbench.advisor.model.work import COUNTED, Work, WorkModel

_FOLLOW_BYTES = 4


def forecast(work_model: WorkModel, choice: Choice, calibration: Calibration) -> Forecast:
    scenario, costs, work = work_model.scenario, calibration.costs, work_model.of(choice)
    load, population = CpuLoad(work, scenario, costs), scenario.population
    cpu_factor, memory_factor, fan_out_factor = (
        error_factor(calibration, figure, scenario) for figure in (CPU, MEMORY_FIGURE, COMPLETION)
    )
    keeps_up = max(load.busy.values()) < 1
    fan_out = fan_out_of(load) if scenario.bursts else None
    delays = Delays(load, fan_out, cpu_factor, fan_out_factor)
    memory_mb = {role: size / 1e6 for role, size in memory_by_role(work, costs).items()}
    demands = [within(name, "%", 100, 100 * share, cpu_factor) for name, share in load.busy.items()]
    demands += [judged(name, "ms", 1000 * limit_s, *delays.of(name)) for name, limit_s in scenario.limits_s.items()]
    if scenario.memory_limit_bytes is not None:
        demands.append(within(MEMORY, "MB", scenario.memory_limit_bytes / 1e6, sum(memory_mb.values()), memory_factor))
    if work.setup.is_replicated:
        demands += _room_in_a_replica(work, costs, memory_factor)
    slowest_ms, saturates_at = 1000 * delays.slowest_post_s, load.saturates_at_per_s()
    return Forecast(
        choice=choice,
        pulled_share=round(
            max(0, 1 - float(population.authors.many @ work.pushed) / (population.total_follows or 1)), 4
        ),
        work_per_s={name: round(work.total(name) / scenario.duration_s, 3) for name in COUNTED},
        cpu_ms=round(load.cpu_ms, 5),
        cores={role: round(load.cores[role], 4) for role in SERVING},
        memory_mb=round(sum(memory_mb.values()), 1),
        memory_by_role_mb={role: round(size, 1) for role, size in memory_mb.items()},
        read_p99_ms=None,
        slowest_post_ms=rounded(slowest_ms) if keeps_up and slowest_ms >= LEAST_TIMED_MS else None,
        demands=demands,
        meets_limits=all(demand.verdict == "meets" for demand in demands),
        fan_out=fan_out if keeps_up else None,
        saturates_at_per_s=saturates_at and float(f"{saturates_at:.2g}"),
    )


def _room_in_a_replica(work: Work, costs: Costs, factor: float) -> Iterator[Demand]:
    """memory-log refuses writes beyond these two settings."""
    setup, held = work.setup, work.held
    posts_bytes = priced(costs.memory_bytes.get(API, {}), {"posts": held["posts"]})
    yield within("post_memory", "MB", setup.post_memory_bytes / 1e6, posts_bytes / 1e6, factor)
    yield within("graph_memory", "MB", setup.graph_memory_bytes / 1e6, _FOLLOW_BYTES * held["follows"] / 1e6, factor)
