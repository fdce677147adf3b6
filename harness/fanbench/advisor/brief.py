"""What the terminal, the page and the Markdown all say under the headline, and the words that their tables share."""

from collections.abc import Iterator
from dataclasses import dataclass

from fanbench.advisor.advice import Advice, Basis, Deployment, Option
from fanbench.advisor.forecast import (
    COMPLETION,
    CPU,
    LEAST_TIMED_MS,
    MEMORY_FIGURE,
    Accuracy,
    Choice,
    Forecast,
    LimitVerdict,
)
from fanbench.advisor.phrases import dollars
from fanbench.analysis.wording import capital, few_of, fitted, listed
from fanbench.core.conclusion import Conclusion, Outcome
from fanbench.core.units import counted, format_number, format_quantity, format_size

VERDICTS: dict[LimitVerdict, str] = {"meets": "meets", "too_close": "too close to call", "misses": "misses"}

_OUTCOMES: dict[str, Outcome] = {
    "recommended": "winner",
    "tie": "equivalent",
    "undecided": "undecided",
    "nothing": "undecided",
    "untrusted": "untrusted",
}
_CLOSE_CALL, _UNBEATEN = "Too close to call", "Unbeaten on both CPU and memory"
_BEFORE_THE_FRONT = ("Deployment", "Limits", "Store", "Runner-up", "As cheap", "Undecided")
_ERRORS = {CPU: "CPU", MEMORY_FIGURE: "memory", COMPLETION: "fan-out time"}


@dataclass(frozen=True)
class Point:
    topic: str
    text: str
    figures: Basis | None = None
    """Set only where it is not the basis of the advice as a whole."""
    command: str | None = None

    @property
    def label(self) -> str:
        return f"{self.topic} ({self.figures})" if self.figures else self.topic


def conclusion_of(advice: Advice) -> Conclusion:
    if advice.outcome == "untrusted":
        return Conclusion("untrusted", advice.headline)
    if not advice.complete:
        return Conclusion("untrusted", "Nothing can be concluded yet: the search for advice was stopped.")
    sentences = [advice.headline]
    if own := advice.deployment:
        size = f"{cores(own.cores)} and {format_size(own.memory_bytes)}"
        sentences += [f"It needs {size}, for about {dollars(own.monthly_cost)} a month.", _margin(advice, own)]
    trials = sum(each.trials for each in advice.trials.tried) if advice.trials else 0
    basis = f"This rests on {counted(trials, 'trial')}." if advice.basis == "measured" else "No trial has confirmed it."
    # The model's ties are within its error, which is wider than the band of two that are equivalent.
    is_open = advice.outcome == "tie" and advice.basis == "modelled"
    use = [advice.choice.label] if advice.choice else []
    return Conclusion("undecided" if is_open else _OUTCOMES[advice.outcome], fitted(sentences, ending=basis), use)


def _margin(advice: Advice, own: Deployment) -> str:
    if advice.tied:
        return f"{capital(few_of(map(name_of, advice.tied)))} may cost as little."
    second = next((each for each in advice.options if each.choice == advice.runner_up), None)
    if second is None or advice.undecided or not own.used_cost:
        return ""
    tried = [each.ratio for each in (advice.trials.tried if advice.trials else ()) if each.choice == second.choice]
    ratio = (advice.basis == "measured" and next(iter(tried), None)) or second.deployment.used_cost / own.used_cost
    return f"Without headroom, {name_of(second.choice)} costs {ratio:.1f} times as much."


def points_of(advice: Advice) -> list[Point]:
    settling = next((each.command for each in advice.close_calls), None)
    points = [
        Point(
            each.topic,
            each.text,
            None if each.figures == advice.basis else each.figures,
            settling if each.topic == _CLOSE_CALL else None,
        )
        for each in advice.reasons
    ]
    after = max((at + 1 for at, each in enumerate(points) if each.topic in _BEFORE_THE_FRONT), default=0)
    return [*points[:after], *_front(advice), *points[after:], *_context(advice), Point("Basis", _basis(advice))]


def _front(advice: Advice) -> Iterator[Point]:
    front = sorted((each for each in advice.options if each.is_unbeaten), key=lambda each: each.deployment.used_cores)
    # One that saves less memory than the figures show would look beaten.
    front = list({format_size(each.deployment.used_memory_bytes): each for each in reversed(front)}.values())[::-1]
    if not front:
        return
    is_modelled = advice.basis == "measured" and all(each.figures == "modelled" for each in front)
    uses = []
    for each in front:
        differs = not is_modelled and each.figures != advice.basis
        uses.append(f"{name_of(each.choice)} ({in_use(each.deployment)}{f', {each.figures}' * differs})")
    yield Point(_UNBEATEN, f"{'Only ' * (len(uses) == 1)}{listed(uses)}.", "modelled" if is_modelled else None)


def _context(advice: Advice) -> Iterator[Point]:
    if advice.given:
        yield Point("Given", f"{'; '.join(advice.given)}.")
    if advice.assumptions:
        yield Point("Assumed", f"{'; '.join(advice.assumptions)}.")


def _basis(advice: Advice) -> str:
    if advice.outcome == "untrusted":
        return "The trials that fanbench made were not valid."
    source = "Modelled by fanbench, without trials."
    if trials := advice.trials:
        source = "Modelled by fanbench; its trials " + (
            "ran a smaller stand-in." if trials.stand_in else "left it open."
        )
        if advice.basis == "measured":
            source = f"Measured by fanbench in {counted(sum(each.trials for each in trials.tried), 'trial')}."
    return f"{source} {_error(advice.model.accuracy)}"


def _error(accuracy: Accuracy) -> str:
    size = accuracy.checked_on.partition(", with ")[2]
    checked = f", in trials with {size}" * bool(size)
    errors = {words: accuracy.error_of(figure) for figure, words in _ERRORS.items()}
    shares = [f"{words} {each.median:.0%} ({each.worst:.0%})" for words, each in errors.items()]
    return f"The model's median (worst) error{checked}: {', '.join(shares)}."


def name_of(choice: Choice) -> str:
    """A label leaves out the default store."""
    return choice.label if choice.store in choice.label else f"{choice.label} on {choice.store}"


def in_use(deployment: Deployment) -> str:
    return f"{cores(deployment.used_cores)}, {format_size(deployment.used_memory_bytes)}"


def cores(count: float) -> str:
    number = format_number(count if isinstance(count, int) else float(f"{count:.2g}") if count < 10 else round(count))
    return f"{number} core{'s' * (number != '1')}"


def saturation(each: Forecast) -> str | None:
    return f"about {format_number(each.saturates_at_per_s)}" if each.saturates_at_per_s else None


def slowest_post(each: Forecast) -> str:
    if each.slowest_post_ms is None:
        return "grows without end" if each.falls_behind else f"under {LEAST_TIMED_MS} ms"
    return format_quantity(each.slowest_post_ms, "ms")


def judged(each: Forecast) -> tuple[LimitVerdict, str | None]:
    """The worst verdict, and the limit that has it."""
    return each.verdict, None if each.meets_limits else each.tightest.name


def verdict_words(verdict: LimitVerdict, limit: str | None) -> str:
    return f"{VERDICTS[verdict]}: {limit}" if limit else VERDICTS[verdict]


def option_figures(each: Option) -> dict[str, str]:
    found = each.deployment
    return {
        "Cores used": format_number(found.used_cores),
        "Memory used": format_size(found.used_memory_bytes),
        "Cost of that": dollars(found.used_cost),
        "With headroom": f"{cores(found.cores)}, {format_size(found.memory_bytes)}",
        "Shards": f"{found.shards:,}",
    }
