"""Compares the workload's limits. One that the base meets and the new run misses is a regression."""

import math
from collections.abc import Iterator, Sequence

from fanbench.analysis.findings import limit_figure, limit_value
from fanbench.analysis.regression.sides import Sides
from fanbench.core.comparison import Check, CheckVerdict
from fanbench.core.summary import LimitResult, Trial
from fanbench.core.units import format_quantity

# One stall of the machine misses a limit in one repeat. Up to this share of the repeats, that proves nothing.
_STRAY_SHARE = 0.2
_RISK_OF_CHANCE = 0.01


def limit_checks(
    sides: Sides, enforce: bool, paired: bool = False, least_repeats: int = 1
) -> tuple[list[Check], list[str]]:
    """Returns the checks, and the limits that could not be checked. With `enforce`, the base is ignored."""
    valid = sides.valid(paired and not enforce)
    before, after = _by_limit(valid.base), _by_limit(valid.new)
    if enforce and not after:
        return [sides.check("limits", "limits", "inconclusive", "the new run was judged against no [limits]")], []
    checks, not_judged = [], [f"{_label(*limit)}, which only the base has" for limit in before if limit not in after]
    for limit, new in after.items():
        base = before.get(limit, [])
        if enforce:
            verdict: CheckVerdict = "regressed" if _misses(new) else "pass"
        elif _misses(new) and _misses(base) == len(base):
            why = "only the new run has" if not base else "both miss" if new[0].has_samples else "has no samples"
            not_judged.append(f"{_label(*limit)}, which {why}")
            continue
        else:
            verdict = _against(base, new, least_repeats)
        was, now = (limit_value(side) if side else None for side in (base, new))
        reason = "; ".join(_how_missed(base, new, enforce))
        checks.append(sides.check(f"limits.{limit[0]}", _label(*limit), verdict, reason, unit="ms", base=was, new=now))
    return checks, not_judged


def _against(base: Sequence[LimitResult], new: Sequence[LimitResult], least_repeats: int) -> CheckVerdict:
    if not _misses(new) or _misses(new) / len(new) - _misses(base) / len(base) <= _STRAY_SHARE:
        return "pass"
    always_and_never = _misses(new) == len(new) >= least_repeats and not _misses(base)
    return "regressed" if always_and_never or _chance_of(base, new) < _RISK_OF_CHANCE else "inconclusive"


def _chance_of(base: Sequence[LimitResult], new: Sequence[LimitResult]) -> float:
    """Fisher's exact test gives the chance of so many misses on the new side if the two were the same."""
    misses = _misses(base) + _misses(new)
    ways = sum(math.comb(len(new), own) * math.comb(len(base), misses - own) for own in range(_misses(new), misses + 1))
    return ways / math.comb(len(base) + len(new), misses)


def _how_missed(base: Sequence[LimitResult], new: Sequence[LimitResult], enforce: bool) -> Iterator[str]:
    if _misses(new):
        yield f"missed in {_misses(new)} of {len(new)} repeats ({limit_figure(new)})"
        if not enforce:
            yield f"the base missed it in {_misses(base)} of {len(base)}"


def _by_limit(trials: Sequence[Trial]) -> dict[tuple[str, float], list[LimitResult]]:
    results: dict[tuple[str, float], list[LimitResult]] = {}
    for result in (result for trial in trials for result in trial.limits):
        results.setdefault((result.name, result.limit_ms), []).append(result)
    return results


def _misses(results: Sequence[LimitResult]) -> int:
    return sum(not result.met for result in results)


def _label(name: str, limit_ms: float) -> str:
    return f"{name} within {format_quantity(limit_ms, 'ms')}"
