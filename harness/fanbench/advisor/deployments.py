"""From what a candidate uses to what to run it on, and which candidates nothing beats on both CPU and memory."""

import math

from msgspec.structs import replace

from fanbench.advisor.advice import Deployment, Option
from fanbench.advisor.forecast import THRESHOLD, Choice, LimitVerdict
from fanbench.advisor.model.process_counts import processes_of
from fanbench.advisor.model.work import PULL
from fanbench.advisor.prices import BYTES_PER_GB
from fanbench.advisor.recommendation import Recommendation

SPARE_MEMORY = 0.3
_SMALLEST_GB = 0.25
_VERDICTS: tuple[LimitVerdict, ...] = ("meets", "too_close", "misses")


def deployment_of(found: Recommendation, choice: Choice) -> Deployment:
    candidates, scenario = found.candidates, found.candidates.scenario
    modelled, setup = candidates[choice.label], candidates.setup_of(choice)
    used_cores, used_bytes, cost = sum(modelled.cores.values()), 1e6 * modelled.memory_mb, candidates.cost(modelled)
    tried = found.tried.get(choice.label)
    if tried and tried.cpu_ms:
        used_cores = tried.cpu_ms / 1000 * (scenario.reads_per_s + scenario.posts_per_s)
        used_bytes = 1e6 * (tried.memory_mb or 0)
        cost = tried.cost or candidates.prices.cost(used_cores, used_bytes)
    cores = setup.cores or processes_of(setup, choice.impl)
    wanted_gb = (1 + SPARE_MEMORY) * used_bytes / BYTES_PER_GB
    step_gb = _SMALLEST_GB if wanted_gb < 1 else 1
    memory_bytes = math.ceil(wanted_gb / step_gb) * step_gb * BYTES_PER_GB
    memory_bytes = min(memory_bytes, max(used_bytes, scenario.memory_limit_bytes or math.inf))
    return Deployment(
        figures="measured" if tried and tried.cpu_ms else "modelled",
        choice=choice,
        store=setup.store,
        threshold_followers=choice.settings.get(THRESHOLD),
        api_processes=setup.api_processes,
        workers=setup.workers * (choice.impl != PULL),
        shards=setup.stores,
        cores=cores,
        memory_bytes=round(memory_bytes),
        monthly_cost=round(candidates.prices.cost(cores, memory_bytes), 2),
        used_cores=round(used_cores, 4),
        used_memory_bytes=round(used_bytes),
        used_cost=round(cost, 2),
    )


def options_of(found: Recommendation) -> list[Option]:
    """One for each strategy on each store. A finalist stands in the place of the model's best variant."""
    choices = {(each.choice.impl, each.choice.store): each.choice for each in found.candidates.leaders}
    choices |= {(each.choice.impl, each.choice.store): each.choice for each in reversed(found.tried.values())}
    options = []
    for choice in choices.values():
        verdict, limit = found.verdict_on(choice)
        deployment = deployment_of(found, choice)
        options.append(
            Option(figures=deployment.figures, choice=choice, deployment=deployment, verdict=verdict, limit=limit)
        )
    options.sort(
        key=lambda each: (each.choice != found.choice, _VERDICTS.index(each.verdict), each.deployment.used_cost)
    )
    # Figures of trials are compared only with each other.
    meeting = [each for each in options if each.choice in found.meeting]
    return [
        replace(each, is_unbeaten=each in meeting and not any(_beats(other, each) for other in meeting))
        for each in options
    ]


def _beats(one: Option, other: Option) -> bool:
    mine, theirs = one.deployment, other.deployment
    return mine.used_cores < theirs.used_cores and mine.used_memory_bytes < theirs.used_memory_bytes
