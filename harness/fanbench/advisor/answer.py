"""Assembles the advice: the recommendation, its deployment, and the reasons and figures behind it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from fanbench.advisor.advice import UNCHECKED, Advice, Confirmation, MapCell, Margin, Modelled
from fanbench.advisor.deployments import deployment_of, options_of
from fanbench.advisor.forecast import Accuracy
from fanbench.advisor.margins import Variations
from fanbench.advisor.model.candidates import Candidates, strategy_of
from fanbench.advisor.model.question import Question
from fanbench.advisor.premises import premises_of
from fanbench.advisor.reasons import headline_of, reasons_of
from fanbench.advisor.recommendation import Recommendation
from fanbench.advisor.settling import close_call
from fanbench.analysis.capacity.passing import BREAKDOWNS
from fanbench.analysis.wording import listed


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
    margins, cells = _varied(found) if complete else ([], [])
    options, (given, assumptions) = options_of(found), premises_of(question)
    calls = [close_call(question, each, candidates.setup_of(each.choice), command) for each in found.close_calls]
    return Advice(
        complete=complete,
        name=question.name,
        command=command,
        fingerprint=fingerprint,
        inputs=question.inputs,
        outcome=_outcome(found),
        basis=found.basis,
        headline=headline_of(found),
        choice=found.choice,
        tied=found.equivalent,
        undecided=found.undecided,
        runner_up=found.runner_up,
        binds=found.binds,
        reasons=list(reasons_of(found, options, calls, margins, trials)),
        warnings=[*question.warnings, *warnings, *_warnings(found, trials)],
        model=Modelled(
            reads_per_s=scenario.reads_per_s,
            posts_per_s=scenario.posts_per_s,
            celebrity_followers=scenario.population.celebrity_followers,
            threshold_range=found.threshold_range,
            leaders=candidates.leaders,
            curve=found.curve,
            costs={each.choice.label: round(candidates.cost(each), 2) for each in (*candidates.leaders, *found.curve)},
            margins=margins,
            map=cells,
            accuracy=accuracy,
        ),
        trials=trials,
        deployment=deployment_of(found, found.choice) if found.choice else None,
        options=options,
        close_calls=calls,
        prices=candidates.prices,
        given=given,
        assumptions=assumptions,
    )


def _varied(found: Recommendation) -> tuple[list[Margin], list[MapCell]]:
    """A choice that trials have put in place of the model's has no margins, since the model would give them."""
    candidates, choice, scenario = found.candidates, found.choice, found.candidates.scenario
    variations, winners = Variations(candidates), [strategy_of(each.choice) for each in candidates.winners]
    given = MapCell(
        figures=found.basis,
        reads_per_post=float(f"{scenario.reads_per_s / scenario.posts_per_s:.3g}"),
        celebrity_followers=scenario.population.celebrity_followers,
        winners=[choice, *found.equivalent, *found.undecided] if choice else [],
        cpu_ms=(found.tried.get(choice.label) or candidates[choice.label]).cpu_ms if choice else None,
        cost=deployment_of(found, choice).used_cost if choice else None,
        is_given=True,
    )
    return variations.margins(choice) if choice and strategy_of(choice) in winners else [], variations.map(given)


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
        deployment=None,
        options=[],
        close_calls=[],
        reasons=[],
        warnings=[],
    )


def _outcome(found: Recommendation) -> Literal["recommended", "tie", "undecided", "nothing"]:
    if found.choice is None:
        return "nothing"
    if found.undecided:
        return "undecided"
    return "tie" if found.equivalent else "recommended"


def _warnings(found: Recommendation, trials: Confirmation | None) -> Iterator[str]:
    if trials is None:
        yield UNCHECKED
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
