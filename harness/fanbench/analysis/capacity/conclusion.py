"""The conclusion of a search for capacity. It needs only what every release has saved."""

from fanbench.analysis.replies import FAILED_CHECKS
from fanbench.analysis.wording import few_of, fitted
from fanbench.core.capacity import WRONG, Capacities, Capacity
from fanbench.core.conclusion import Conclusion
from fanbench.core.units import counted, format_number, format_quantity


def conclusion_of(found: Capacities) -> Conclusion:
    wrong = [each.contender for each in found.contenders if each.binds == WRONG or each.always_fails_checks]
    ruled_out = f"Ruled out for {WRONG} or {FAILED_CHECKS}: {few_of(wrong)}." if wrong else ""
    if not found.complete or found.outcome == "untrusted" or len(wrong) == len(found.contenders):
        return Conclusion("untrusted", fitted([found.verdict, ruled_out]))
    steps = [step for each in found.contenders for step in each.curve]
    basis = f"Measured in {counted(sum(step.trials for step in steps), 'trial')}"
    basis += f"; see {counted(len(found.warnings), 'warning')}." if found.warnings else "."
    ranked = sorted(
        found.contenders, key=lambda each: (each.rank or len(found.contenders), -(each.capacity_per_s or 0))
    )
    if not (sound := [each for each in ranked if each.capacity_per_s and each.contender not in wrong]):
        return Conclusion("undecided", fitted([found.verdict, ruled_out], ending=basis))
    best, cost = sound[0], _cost(sound[0])
    if not sound[1:] and not found.pairs:
        sentences = [f"The capacity of {best.contender} is {best.text[:1].lower()}{best.text[1:]}", ruled_out, cost]
        return Conclusion("winner", fitted(sentences, ending=basis), [best.contender])
    at_least = "at least " * (best.high_per_s is None)
    rate = f"{at_least}{format_number(best.capacity_per_s or 0)} {found.rates_count} a second"
    sentences = [found.verdict, ruled_out, f"{best.contender} meets the limits at {rate}.", cost]
    use = [each.contender for each in sound if each.rank == 1 and found.outcome in ("winner", "equivalent")]
    return Conclusion(found.outcome or "undecided", fitted(sentences, ending=basis), use)


def _cost(found: Capacity) -> str:
    cpu_ms = next((step.cpu_ms for step in found.curve if step.rate_per_s == found.capacity_per_s), None)
    return f"At its capacity it takes {format_quantity(cpu_ms, 'ms')} of CPU per operation." if cpu_ms else ""
