"""Puts a recommendation into words, with the reasons and figures behind it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from fanbench.advisor.advice import Advice, Confirmation, Margin, Modelled, Reason, Tried
from fanbench.advisor.forecast import MEMORY, Accuracy, Choice, Demand
from fanbench.advisor.margins import NOTHING, map_of, margins_of
from fanbench.advisor.model.candidates import Candidates
from fanbench.advisor.model.question import Question
from fanbench.advisor.model.work import HYBRID
from fanbench.advisor.recommendation import Recommendation
from fanbench.analysis.capacity.passing import BREAKDOWNS
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.wording import listed
from fanbench.core.units import format_number, format_quantity

_TOO_CLOSE = (
    "Your inputs are on the edge: the simulation and the quicker formula behind the map name different winners "
    "there, so there are no margins."
)


def advice_of(
    question: Question,
    candidates: Candidates,
    accuracy: Accuracy,
    command: str,
    *,
    fingerprint: str = "",
    trials: Confirmation | None = None,
    warnings: Sequence[str] = (),
    complete: bool = True,
) -> Advice:
    """The margins and the map take some seconds, and are left out until the advice is complete."""
    found, scenario = Recommendation.of(candidates, trials), question.scenario
    choice, modelled_winners = found.choice, [each.choice.impl for each in candidates.winners]
    margins = []
    if complete and choice and modelled_winners:
        margins = margins_of(candidates, choice.impl if choice.impl in modelled_winners else modelled_winners[0])
        warnings = [*warnings, *[_TOO_CLOSE] * (not margins)]
    return Advice(
        complete=complete,
        name=question.name,
        command=command,
        fingerprint=fingerprint,
        inputs=question.inputs,
        outcome=_outcome(found),
        basis=found.basis,
        headline=_headline(found),
        choice=choice,
        tied=found.equivalent,
        undecided=found.undecided,
        runner_up=found.runner_up,
        binds=found.binds,
        reasons=[*_reasons(found, trials), *map(_margin, margins), *_checks(found, trials)],
        warnings=[*question.warnings, *warnings, *_warnings(found, trials)],
        model=Modelled(
            reads_per_s=scenario.reads_per_s,
            posts_per_s=scenario.posts_per_s,
            celebrity_followers=scenario.population.celebrity_followers,
            threshold_range=found.threshold_range,
            leaders=candidates.leaders,
            curve=candidates.curve,
            margins=margins,
            map=map_of(candidates) if complete else [],
            accuracy=accuracy,
        ),
        trials=trials,
    )


def untrusted(preliminary: Advice) -> Advice:
    """Withdraws the model's choice, which the trials were to check."""
    return replace(
        preliminary,
        outcome="untrusted",
        headline="Nothing can be concluded: other work on this machine kept disturbing the trials.",
        choice=None,
        tied=[],
        runner_up=None,
        binds=None,
        reasons=[],
        warnings=[],
    )


def _outcome(found: Recommendation) -> Literal["recommended", "tie", "undecided", "nothing"]:
    if found.choice is None:
        return "nothing"
    if found.undecided:
        return "undecided"
    return "tie" if found.equivalent else "recommended"


def _headline(found: Recommendation) -> str:
    choice, basis = found.choice, f"({found.basis})"
    if choice is None:
        return f"Nothing meets these limits {basis}."
    if found.undecided:
        names = listed(each.label for each in [choice, *found.equivalent, *found.undecided])
        return f"It is undecided which of {names} takes the least CPU {basis}. So far {choice.label} leads."
    if found.equivalent:
        names = listed(each.label for each in [choice, *found.equivalent])
        return f"Use any of {names}: they are equivalent, within {MIN_EFFECT:.0%} of the same CPU {basis}."
    return f"Use {choice.label} {basis}."


def _reasons(found: Recommendation, trials: Confirmation | None) -> Iterator[Reason]:
    choice = found.choice
    if choice is not None:
        text = f"{choice.label} meets the limits, at {_cpu(found, choice)} of CPU per operation."
        yield Reason("Cost", text, found.basis)
    yield from _undecided(found, trials)
    if (ends := found.threshold_range) is not None:
        span = f"{ends[0]:,}" if ends[0] == ends[1] else f"from {ends[0]:,} to {ends[1]:,}"
        text = f"With celebrity_threshold {span}, hybrid meets the limits within {MIN_EFFECT:.0%} of the same CPU."
        if ends[0] == ends[1]:
            either_way = f"a step either way misses a limit or costs {MIN_EFFECT:.0%} more"
            text = f"Keep celebrity_threshold near {span}: {either_way}."
        yield Reason("Threshold" if choice and choice.impl == HYBRID else "If you use hybrid", text, "modelled")
    yield _what_binds(found)
    if choice is not None:
        yield _runner_up(found, choice)


def _undecided(found: Recommendation, trials: Confirmation | None) -> Iterator[Reason]:
    more = "A longer --budget" if trials and trials.adds_repeats else "Leaving out --repeats"
    for each in (found.tried[choice.label] for choice in found.undecided):
        text = f"{each.choice.label} has too few usable pairs of trials for an interval."
        if each.ratio_interval:
            low, high = each.ratio_interval
            text = f"{each.choice.label} takes {low:.2f} to {high:.2f} times the leader's CPU. {more} may decide it."
        yield Reason("Undecided", text, "measured")


def _cpu(found: Recommendation, choice: Choice) -> str:
    return format_quantity((found.tried.get(choice.label) or found.candidates[choice.label]).cpu_ms or 0, "ms")


def _what_binds(found: Recommendation) -> Reason:
    out, choice = found.ruled_out, found.choice
    if out is None:
        assert choice is not None
        nearest = _against(found.candidates[choice.label].tightest)
        return Reason("What binds", f"No limit: nothing cheaper is ruled out. The nearest is {nearest}.", "modelled")
    role = f"{out.choice.label} {'would take less CPU' if choice else 'comes closest'}"
    if not isinstance(out, Tried):
        return Reason("What binds", f"{role}, but has {_against(out.tightest)}.", "modelled")
    cause = out.causes[0]
    value, unit = (out.memory_mb, "MB") if cause == MEMORY else (out.limited_ms.get(cause), "ms")
    figure = f" ({format_quantity(value, unit)})" if value else ""
    failed = f"{out.trials - out.passed} of {out.trials} trials"
    text = f"{role}, but failed {failed} on {cause}{figure}."
    if cause in BREAKDOWNS:
        text = f"{role}, but {BREAKDOWNS[cause]}, and failed {failed}."
    return Reason("What binds", text, "measured")


def _against(demand: Demand) -> str:
    if demand.is_resource:
        return f"the {demand.name} at {demand.use:.0%} of what there is"
    value, limit = (format_quantity(each or 0, demand.unit) for each in (demand.value, demand.limit))
    return f"{demand.name} at {value}, against a limit of {limit}"


def _runner_up(found: Recommendation, choice: Choice) -> Reason:
    if (second := found.runner_up) is None:
        others = "that was tried" if found.tried else "at all"
        return Reason("Runner-up", f"No other strategy {others} meets the limits.", found.basis)
    ratio, interval = found.candidates[second.label].cpu_ms / (found.candidates[choice.label].cpu_ms or 1), ""
    if tried := found.tried.get(second.label):
        ratio = tried.ratio or (tried.cpu_ms or 0) / (found.tried[choice.label].cpu_ms or 1)
        interval = " (95% interval: {:.2f} to {:.2f})".format(*tried.ratio_interval) if tried.ratio_interval else ""
    text = f"{second.label} takes {_cpu(found, second)}, which is {ratio:.2f} times as much{interval}."
    return Reason("Runner-up", text, found.basis)


def _margin(margin: Margin) -> Reason:
    def beyond(side: str, winner: str | None) -> str:
        outcome = "nothing meets the limits on this deployment" if winner == NOTHING else f"{winner} wins"
        return f" {side} that, {outcome}." if winner else ""

    low, given, high = map(format_number, (margin.low, margin.given, margin.high))
    changes = beyond("Below", margin.winner_below) + beyond("Above", margin.winner_above)
    text = f"Now {given}; {margin.impl} wins, or is equivalent to the winner, from {low} to {high}."
    text += changes or " That is all that was searched."
    return Reason(margin.input.capitalize(), text, "modelled")


def _checks(found: Recommendation, trials: Confirmation | None) -> Iterator[Reason]:
    if trials is None:
        return
    made = f"{sum(each.trials for each in trials.tried)} trials"
    if trials.stand_in:
        costs = [
            f"{each.choice.label} took {format_quantity(each.cpu_ms, 'ms')}" for each in trials.tried if each.cpu_ms
        ]
        text = f"Your case does not fit this machine, so {made} ran {trials.stand_in}."
        yield Reason("Trials", text + (f" There {listed(costs)}." if costs else ""), "measured")
    elif found.tried:
        expected = [each.choice for each in found.candidates.winners]
        winners = [each for each in (found.choice, *found.equivalent, *found.undecided) if each]
        agree = any(each in expected for each in winners) or not (expected or winners)
        said = expected[0].label if expected else "that nothing would do"
        confirm = "do not contradict the model" if found.undecided else "confirm the model"
        outcome = confirm if agree else f"overrule the model, which expected {said}"
        yield Reason("Trials", f"{made} {outcome}.", "measured")


def _warnings(found: Recommendation, trials: Confirmation | None) -> Iterator[str]:
    if trials is None:
        yield "No trial has checked this advice."
        return
    for each in trials.tried:
        if each.wrong:
            yield f"{each.choice.label} gave wrong answers; its run has the counterexample."
        elif broke := [words for cause, words in BREAKDOWNS.items() if cause in each.causes]:
            yield f"{each.choice.label} failed a trial: {listed(broke)}. Its run has the details."
        elif each.cpu_ms is None and not each.causes:
            yield (
                f"{each.choice.label} was not measured: its steady trials, or the one in which the top account posts, "
                "were invalid, ended before it had warmed up, or did not fit the budget."
            )
    if not trials.stand_in and not found.tried:
        yield "Too few finalists could be measured, so the advice rests on the model."
