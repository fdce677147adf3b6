"""The sentences of the advice."""

from collections.abc import Iterator, Sequence

from fanbench.advisor.advice import CloseCall, Confirmation, Deployment, Margin, Option, Reason, Tried
from fanbench.advisor.deployments import deployment_of
from fanbench.advisor.forecast import MEMORY, THRESHOLD, Choice, Demand, Forecast
from fanbench.advisor.margins import FOLLOWERS, NOTHING
from fanbench.advisor.model.costs import MEMORY_LOG, REDIS
from fanbench.advisor.phrases import dollars, limit_in_words
from fanbench.advisor.recommendation import Recommendation
from fanbench.advisor.top_post import describe
from fanbench.analysis.capacity.passing import BREAKDOWNS
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.wording import capital, few_of, listed
from fanbench.core.units import counted, format_number, format_quantity, format_size

# Another choice is pointed out if it needs less than this share of the choice's memory.
_FAR_LESS = 0.7


def headline_of(found: Recommendation) -> str:
    choice, basis = found.choice, f"({found.basis})"
    if choice is None:
        return f"Nothing {'is known to meet' if found.close_calls else 'meets'} these limits {basis}."
    use = f"{choice.label} on {REDIS}" if choice.store == REDIS else choice.label
    if (threshold := choice.settings.get(THRESHOLD)) is not None:
        use = f"hybrid on {choice.store}, pulling the posts of accounts with {counted(threshold, 'follower')} or more"
    if found.undecided:
        return f"Use {use} {basis}. It leads, but the trials have not ruled out {_names(found, *found.undecided)}."
    return f"Use {use} {basis}."


def reasons_of(
    found: Recommendation,
    options: Sequence[Option],
    close_calls: Sequence[CloseCall],
    margins: Sequence[Margin],
    trials: Confirmation | None,
) -> Iterator[Reason]:
    if (choice := found.choice) is not None:
        deployment = options[0].deployment
        yield Reason("Deployment", _deployment(found, deployment), found.basis)
        yield Reason("Limits", _limits(found, choice), found.basis)
        yield from _store(found, choice)
        yield Reason("Runner-up", _runner_up(found, choice), found.basis)
        yield from _as_cheap(found)
        yield from _undecided(found, trials)
        yield from _least_memory(found, options)
    for call in close_calls[:1]:
        yield Reason("Too close to call", _close_call(found, call), "modelled")
    if choice is not None and THRESHOLD in choice.settings and (ends := found.threshold_range) is not None:
        yield Reason("Threshold", _threshold(*ends), "modelled")
    yield from _what_binds(found)
    if margins:
        yield Reason("Think again", _think_again(margins), "modelled")
    yield from _checks(found, trials)


def _deployment(found: Recommendation, each: Deployment) -> str:
    has_workers = each.workers and (each.store != MEMORY_LOG or found.candidates.scenario.setup.delivery_cap)
    parts = [counted(each.api_processes, "API process", "API processes")]
    parts += [counted(each.workers, "worker")] * bool(has_workers)
    parts.append("1 Redis for the log" if each.store == MEMORY_LOG else counted(each.shards, "shard"))
    used = f"{format_number(round(each.used_cores, 2))} cores and {format_size(each.used_memory_bytes)}"
    text = f"Run {listed(parts)} on {_size(each)}, for about {dollars(each.monthly_cost)} a month."
    return f"{text} Without headroom the load uses {used} ({dollars(each.used_cost)}), by which choices are compared."


def _size(each: Deployment) -> str:
    return f"{counted(each.cores, 'core')} and {format_size(each.memory_bytes)}"


def _limits(found: Recommendation, choice: Choice) -> str:
    modelled = found.candidates[choice.label]
    stated = [each for each in modelled.demands if each.name in (*found.candidates.scenario.limits_s, MEMORY)]
    limits = [f"{limit_in_words(each.name)} under {format_quantity(each.limit, each.unit)}" for each in stated]
    text = f"It keeps {listed(limits) if limits else 'up with the load'}"
    if found.tried:
        return f"{text} in every valid trial."
    text += ", allowing for the model's error."
    if rate := modelled.saturates_at_per_s:
        text += f" It saturates at about {format_number(rate)} operations a second."
    return text


def _store(found: Recommendation, choice: Choice) -> Iterator[Reason]:
    if choice.store == MEMORY_LOG:
        held_mb = (
            found.candidates[choice.label].memory_by_role_mb["api"] / found.candidates.setup_of(choice).api_processes
        )
        text = f"With {MEMORY_LOG}, each API process holds all the data ({format_size(1e6 * held_mb)})."
        others = [each for each in found.meeting if each.store != MEMORY_LOG]
        if others and others[0] != found.runner_up:
            text += f" On {others[0].store}, {others[0].label} {_compared(found, others[0])}."
        yield Reason("Store", text, "modelled")


def _runner_up(found: Recommendation, choice: Choice) -> str:
    if (second := found.runner_up) is None:
        return f"No other strategy {'that was tried meets' if found.tried else 'is known to meet'} the limits."
    meaning = ", with all the data in each API process," * (second.store == MEMORY_LOG != choice.store)
    text = f"{capital(_names(found, second))}{meaning} {_compared(found, second)}."
    other = next((each for each in found.meeting if each.impl != choice.impl), second)
    return text + f" {capital(_names(found, other))} {_compared(found, other)}." * (other != second)


def _names(found: Recommendation, *choices: Choice) -> str:
    return few_of(map(found.candidates.name_of, choices))


def _compared(found: Recommendation, other: Choice) -> str:
    first, own = (deployment_of(found, each) for each in (found.meeting[0], other))
    tried = found.tried.get(other.label)
    ratio = (tried and tried.ratio) or own.used_cost / (first.used_cost or 1)
    if tried:
        interval = " (95% interval: {:.2f} to {:.2f})".format(*tried.ratio_interval) if tried.ratio_interval else ""
        return f"costs {ratio:.2f} times as much{interval}, and uses {format_size(own.used_memory_bytes)}"
    if found.candidates.setup_of(other).cores:
        cost = "about as much" if other in found.equivalent else f"{ratio:.1f} times as much"
        return f"costs {cost}, and uses {format_size(own.used_memory_bytes)}"
    # Cores come whole, so a deployment can be smaller although more of it is in use.
    is_fuller = own.monthly_cost <= first.monthly_cost and other not in found.equivalent
    return (
        f"needs {_size(own)} ({dollars(own.monthly_cost)})"
        + f", but what it uses costs {ratio:.1f} times as much" * is_fuller
    )


def _as_cheap(found: Recommendation) -> Iterator[Reason]:
    if not (others := found.equivalent):
        return
    names = capital(_names(found, *others))
    text = f"{names} cost{'s' * (len(others) == 1)} the same, within {MIN_EFFECT:.0%}."
    if not found.tried:
        text = (
            f"{names} may cost as little, within the model's error. Near ties go to headroom, memory, then simplicity."
        )
    yield Reason("As cheap", text, found.basis)


def _undecided(found: Recommendation, trials: Confirmation | None) -> Iterator[Reason]:
    more = "A longer --budget" if trials and trials.adds_repeats else "Leaving out --repeats"
    for each in (found.tried[choice.label] for choice in found.undecided):
        text = f"{each.choice.label} has too few usable pairs of trials for an interval."
        if each.ratio_interval:
            low, high = each.ratio_interval
            text = (
                f"{each.choice.label} costs {low:.2f} to {high:.2f} times as much as the leader. {more} may decide it."
            )
        yield Reason("Undecided", capital(text), "measured")


def _least_memory(found: Recommendation, options: Sequence[Option]) -> Iterator[Reason]:
    first = options[0].deployment
    least = min((each.deployment for each in options if each.is_unbeaten), key=lambda each: each.used_memory_bytes)
    if (share := least.used_memory_bytes / (first.used_memory_bytes or 1)) < _FAR_LESS:
        cpu = least.used_cores / (first.used_cores or 1)
        text = f"meets the limits in {share:.0%} of the memory, with {cpu:.1f} times the CPU."
        yield Reason("Least memory", f"{capital(_names(found, least.choice))} {text}", found.basis)


def _close_call(found: Recommendation, call: CloseCall) -> str:
    candidates, each = found.candidates, found.candidates[call.choice.label]
    gain = "may do"
    if (choice := found.choice) is not None:
        saved = 1 - candidates.cost(each) / candidates.cost(candidates[choice.label])
        gain = f"would cost {saved:.0%} less" if found.is_cheaper(call.choice, choice) else "may cost less"
    return f"{capital(_names(found, call.choice))} {gain}, but {_against(each.tightest)}. {call.trial}."


def _threshold(low: int, high: int) -> str:
    if low == high:
        return f"Keep it near {low:,}: a step either way costs {MIN_EFFECT:.0%} more, or may miss a limit."
    return f"Any from {low:,} to {high:,} followers meets the limits at about the same cost."


def _what_binds(found: Recommendation) -> Iterator[Reason]:
    out, choice = found.ruled_out, found.choice
    if out is None or (not isinstance(out, Tried) and out.verdict != "misses"):
        return
    role = f"{capital(_names(found, out.choice))} comes closest"
    if choice is not None:
        is_sure = isinstance(out, Tried) or found.is_cheaper(out.choice, choice)
        role = f"{capital(_names(found, out.choice))} {'would' if is_sure else 'may'} cost less"
    if not isinstance(out, Tried):
        causes = ", and ".join(map(_against, _missed(out, choice is None)))
        yield Reason("What binds", f"{role}, but {causes}.", "modelled")
        return
    cause = out.causes[0]
    value, unit = (out.memory_mb, "MB") if cause == MEMORY else (out.limited_ms.get(cause), "ms")
    figure = f" ({format_quantity(value, unit)})" if value else ""
    failed = f"{out.trials - out.passed} of {out.trials} trials"
    text = f"{role}, but failed {failed} on {cause}{figure}."
    if cause in BREAKDOWNS:
        text = f"{role}, but {BREAKDOWNS[cause]}, and failed {failed}."
    yield Reason("What binds", text, "measured")


def _missed(forecast: Forecast, every: bool) -> list[Demand]:
    """Where nothing will do, lifting the tightest limit alone may not be enough."""
    others = [each for each in forecast.demands if each.verdict == "misses" and each != forecast.tightest]
    return [forecast.tightest, *others[: 2 * every]]


def _against(demand: Demand) -> str:
    if demand.is_resource:
        return f"it would keep the {demand.name} {demand.use:.0%} busy"
    name, limit = limit_in_words(demand.name), _quantity(demand.limit, demand)
    if demand.value is None:
        least = f"at least {_quantity(demand.low, demand)}, " if demand.verdict == "misses" and demand.low else ""
        return f"its {name} {'is' if demand.verdict == 'misses' else 'may be'} {least}over the limit of {limit}"
    figure = f"about {_quantity(demand.value, demand)}"
    if demand.verdict == "too_close" and demand.low and demand.high:
        figure = f"{_quantity(demand.low, demand)} to {_quantity(demand.high, demand)}"
    return f"its {name} is {figure}, against a limit of {limit}"


def _quantity(value: float, demand: Demand) -> str:
    value = value if value == demand.limit else float(f"{value:.2g}")
    return format_size(1e6 * value) if demand.unit == "MB" else format_quantity(value, demand.unit)


def _think_again(margins: Sequence[Margin]) -> str:
    changes = []
    for each in margins:
        for side, edge, winner in (("below", each.low, each.winner_below), ("above", each.high, each.winner_above)):
            if winner:
                unit = "followers for one account" if each.input == FOLLOWERS else each.input
                then = "nothing is sure to meet the limits" if winner == NOTHING else f"{winner} wins"
                changes.append(f"{side} {format_number(edge)} {unit} ({then})")
    if not changes:
        return "No change of one rate or of the top account, up to 64 times, makes another strategy win."
    return f"{capital(', or '.join(changes))}."


def _checks(found: Recommendation, trials: Confirmation | None) -> Iterator[Reason]:
    if trials is None:
        return
    made = f"{sum(each.trials for each in trials.tried)} trials"
    if trials.stand_in:
        costs = [
            f"{each.choice.label} took {format_quantity(each.cpu_ms, 'ms')}" for each in trials.tried if each.cpu_ms
        ]
        text = f"Your case does not fit this machine, so {made} ran {trials.stand_in}."
        text += f" There {listed(costs)}." if costs else ""
        yield Reason("Trials", f"{text} {describe(trials.top_posts)}" if trials.top_posts else text, "measured")
    elif found.tried:
        expected = [each.choice for each in found.candidates.winners]
        winners = [each for each in (found.choice, *found.equivalent, *found.undecided) if each]
        agree = any(each in expected for each in winners) or not (expected or winners)
        said = expected[0].label if expected else "that nothing would do"
        confirm = "do not contradict the model" if found.undecided else "confirm the model"
        outcome = confirm if agree else f"overrule the model, which expected {said}"
        if not agree and found.choice and found.candidates[found.choice.label].verdict == "too_close":
            outcome = "settle a limit that was too close for the model to call"
        yield Reason("Trials", f"{made} {outcome}.", "measured")
