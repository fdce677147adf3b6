"""Adds up where the time of requests went, over a contender's trials."""

from collections.abc import Sequence

from fanbench.analysis.comparison import estimate
from fanbench.core.phases import PHASES, Phase
from fanbench.core.summary import OperationSummary, Trial


def phases_of(repeats: Sequence[Trial | OperationSummary]) -> dict[str, Phase]:
    """Leaves out a phase that no request had. The means are weighted by the replies, so that they still add up."""
    timed = [each.phases for each in repeats if each.phases]
    answered = [max(phase.requests for phase in phases.values()) for phases in timed]
    pooled = {}
    for key in PHASES:
        own = [(phases[key], weight) for phases, weight in zip(timed, answered, strict=True) if key in phases]
        if requests := sum(phase.requests for phase, _ in own):
            pooled[key] = Phase(
                requests=requests,
                p50_ms=typical([phase.p50_ms for phase, _ in own]),
                p99_ms=typical([phase.p99_ms for phase, _ in own]),
                mean_ms=sum(phase.mean_ms * weight for phase, weight in own) / sum(answered),
            )
    return pooled


def typical(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return estimate(known).value if known else None
