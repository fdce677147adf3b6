"""What one strategy would cost in one scenario, and whether it would meet the limits."""

import math

import numpy as np

from fanbench.advisor.forecast import MEMORY, Choice, Demand, FanOut, Forecast
from fanbench.advisor.model.costs import SERVING, Costs, priced
from fanbench.advisor.model.demand import CpuLoad
from fanbench.advisor.model.population import Floats
from fanbench.advisor.model.scenario import Scenario
from fanbench.advisor.model.simulation import simulate
from fanbench.advisor.model.work import COUNTED, GROUPED, Work, WorkModel, groups_of
from fanbench.analysis.limits import FRESHNESS
from fanbench.core.summary import LIMIT_PERCENTILES
from fanbench.systems.feed.probing import CELEBRITY, ORDINARY


def forecast(work_model: WorkModel, choice: Choice, costs: Costs, simulated: bool = False) -> Forecast:
    """A formula gives the delays of posts. It is thousands of times quicker than the simulation, and coarser."""
    scenario = work_model.scenario
    work, setup = work_model.of(choice), scenario.setup.for_choice(choice)
    load = CpuLoad(work, scenario, setup, costs)
    busy = load.busy()
    fan_out = None
    if simulated and max(busy.values()) < 1:
        fan_out = simulate(scenario, choice.impl, work.pushed, load.pace)
        if scenario.regular_bursts:
            work = WorkModel(scenario.with_bursts_spreading(fan_out.completion_s)).of(choice)
    delays = _Delays(scenario, choice, work, load, fan_out)
    memory_mb = priced(costs.memory_bytes, work.held) / 1e6
    demands = [Demand(name, "%", 100, round(100 * share, 2)) for name, share in busy.items()]
    for name, limit_s in scenario.limits_s.items():
        subject, _, percentile = name.rpartition(".")
        value_ms = delays.ms(subject, percentile) if subject.startswith(FRESHNESS) else load.latency_ms(percentile)
        demands.append(Demand(name, "ms", 1000 * limit_s, _rounded(value_ms)))
    if scenario.memory_limit_bytes is not None:
        demands.append(Demand(MEMORY, "MB", scenario.memory_limit_bytes / 1e6, round(memory_mb, 1)))
    authors = scenario.population.authors
    return Forecast(
        choice=choice,
        pulled_share=round(max(0, 1 - float(authors.many @ work.pushed) / (scenario.population.total_follows or 1)), 4),
        work_per_s={name: round(work.total(name) / scenario.duration_s, 3) for name in COUNTED},
        cpu_ms=round(load.cpu_ms, 5),
        cores={role: round(load.cores[role], 4) for role in SERVING},
        memory_mb=round(memory_mb, 1),
        read_p99_ms=_rounded(load.latency_ms("p99")),
        slowest_post_ms=_rounded(delays.ms(FRESHNESS, "max")),
        demands=demands,
        meets_limits=all(demand.use <= 1 for demand in demands),
        fan_out=fan_out,
    )


class _Delays:
    """From a post until it is in its followers' inboxes."""

    def __init__(self, scenario: Scenario, choice: Choice, work: Work, load: CpuLoad, fan_out: FanOut | None) -> None:
        self._scenario, self._load, self._fan_out = scenario, load, fan_out
        pace, setup = load.pace, load.pace.setup
        self._busy = load.busy()["workers"]
        groups, _ = groups_of(work.pushed, choice.impl, setup)
        is_fair = choice.impl == GROUPED and setup.fair_scheduling
        together_per_s = pace.together_per_s * (max(1 - self._busy, 1e-6) if is_fair else 1)
        rounds = np.ceil(groups / pace.slots) * work.pushed / np.maximum(groups, 1)
        self._own_s: Floats = np.maximum(work.pushed / together_per_s, rounds / pace.alone_per_s)
        self._own_s += pace.job_s * (work.pushed > 0)
        bursts = [burst.author for burst in scenario.bursts]
        takes_every_worker = bool(bursts) and groups[bursts].sum() >= pace.slots and not is_fair
        self._held_up_s = float(self._own_s[bursts].max()) if takes_every_worker else 0

    def ms(self, subject: str, percentile: str) -> float | None:
        """A limit on all posts is held against the largest author that is pushed, however seldom that one posts."""
        read_ms = self._load.latency_ms("p50")
        if self._busy >= 1 or read_ms is None:
            return None
        share = LIMIT_PERCENTILES[percentile] / 100
        celebrity_s = float(self._own_s[list(self._scenario.population.celebrities)].max())
        ordinary_s = self._ordinary_s(share)
        if (fan_out := self._fan_out) is not None:
            celebrity_s = fan_out.completion_s if self._scenario.bursts else celebrity_s
            ordinary_ms = fan_out.ordinary_p95_ms if percentile == "p95" else getattr(fan_out.ordinary_ms, percentile)
            ordinary_s = (ordinary_ms or 0) / 1000
        by_subject = {f"{FRESHNESS}_{ORDINARY}": ordinary_s, f"{FRESHNESS}_{CELEBRITY}": share * celebrity_s}
        others_s = np.delete(self._own_s, self._scenario.population.celebrities).max(initial=0)
        return read_ms + 1000 * by_subject.get(subject, max(ordinary_s, share * max(celebrity_s, float(others_s))))

    def _ordinary_s(self, share: float) -> float:
        authors = self._scenario.population.authors
        weights = authors.many * authors.share + 1e-15
        own_s = float(np.quantile(self._own_s, min(share, 0.9999), weights=weights, method="inverted_cdf"))
        return own_s + max(0, self._held_up_s - (1 - share) * self._scenario.duration_s)


def _rounded(value_ms: float | None) -> float | None:
    return None if value_ms is None or not math.isfinite(value_ms) else round(float(value_ms), 3)
