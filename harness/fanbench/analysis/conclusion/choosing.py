"""Words the choice among contenders that had the same traffic."""

from itertools import permutations

from fanbench.analysis.conclusion import phrases
from fanbench.analysis.conclusion.draft import Draft
from fanbench.analysis.conclusion.phrases import against, margin, subject
from fanbench.analysis.conclusion.rivals import Choice, Lead, Rivals
from fanbench.analysis.outcome import MIN_EFFECT
from fanbench.analysis.wording import capital, few_of, listed
from fanbench.core.summary import Metric, Summary
from fanbench.core.units import format_number

# A gain of twice its price, where that is small, is stated as the choice. Any other is a matter of preference.
_LOPSIDED, _SMALL_PRICE = 2, 1.5
_MOST_FIGURES, _MOST_TO_USE = 3, 5


def choice_among(summary: Summary) -> Draft:
    rivals = Rivals(summary)
    if len(rivals.labels) == 1:
        return _alone(summary, rivals)
    choice = rivals.choose()
    if not rivals.within_limits:
        return _none_within_limits(rivals, choice)
    if choice.price:
        return _trade_off(rivals, choice, choice.price)
    return _level(rivals, choice) if choice.peers else _winner(rivals, choice.leader)


def _alone(summary: Summary, rivals: Rivals) -> Draft:
    (label,), trials = rivals.labels, summary.trials
    shown = [each for each in rivals.metrics if each.kind != "goodput" and rivals.value(label, each) is not None]
    figures = [f"{subject(each)} is {rivals.figure(label, each)}" for each in shown[:_MOST_FIGURES]]
    goodput = format_number(sum(trial.goodput_per_s for trial in trials) / len(trials))
    served = f"Only {label} was counted." if summary.counts_only else f"{label} served {goodput} requests a second."
    not_ok = sum(trial.requests.scheduled - trial.requests.ok for trial in trials)
    errors = f"{not_ok:,} {'was' if not_ok == 1 else 'were'} not ok in all." * bool(not_ok)
    stated = f"{capital(listed(figures))}." if figures else ""
    return Draft(
        "winner" if rivals.within_limits else "undecided",
        [served, errors, stated, phrases.limits(rivals)],
        [stated],
        rivals.within_limits,
        shown[0].key if shown else "",
    )


def _gains(rivals: Rivals, label: str) -> list[Lead]:
    """Returns its largest lead over each rival, the largest first. One on which a beaten rival looks better is last."""
    leads = rivals.leads([label], rivals.labels)
    beaten = {lead.worse for lead in leads}
    best: dict[str, Lead] = {}
    for lead in sorted(leads, key=lambda lead: any(rivals.factor(label, other, lead.metric) < 1 for other in beaten)):
        best.setdefault(lead.worse, lead)
    return list(best.values())


def _widest(rivals: Rivals) -> Metric | None:
    """Returns the metric on which the contenders' figures lie furthest apart."""

    def gap(metric: Metric) -> float:
        measured = [label for label in rivals.labels if rivals.value(label, metric) is not None]
        return max((rivals.factor(a, b, metric) for a, b in permutations(measured, 2)), default=0)

    return max(filter(gap, rivals.metrics), key=gap, default=None)


def _first_metric(rivals: Rivals, gains: list[Lead]) -> str:
    metric = gains[0].metric if gains else _widest(rivals)
    return metric.key if metric else ""


def _winner(rivals: Rivals, label: str) -> Draft:
    gains, limits, cost = _gains(rivals, label), phrases.limits(rivals), phrases.cost(rivals, label)
    largest = f"It beats {margin(rivals, gains[0])}." if gains else ""
    closest = f"It beats {margin(rivals, gains[-1])}." if gains[1:] else ""
    if closest and (metric := gains[0].metric) == gains[-1].metric:
        both = f"{gains[0].worse} and {gains[-1].worse} on {subject(metric)}"
        largest = f"It beats {both}: {against(rivals, gains[0])} and {rivals.figure(gains[-1].worse, metric)}."
        closest = ""
    spare = [limits] * (len(rivals.within_limits) == len(rivals.labels)) + [closest, cost]
    return Draft(
        "winner", [f"Use {label}.", largest, closest, limits, cost], spare, [label], _first_metric(rivals, gains)
    )


def _trade_off(rivals: Rivals, choice: Choice, price: Lead) -> Draft:
    label, limits = choice.leader, phrases.limits(rivals)
    gain = next(iter(rivals.leads([label], [price.better])), None)
    if gain is None:
        return Draft("undecided", ["Each design is beaten by another on some figure.", limits], metric=price.metric.key)
    if gain.factor > _LOPSIDED * price.factor and price.factor < _SMALL_PRICE and price.metric.kind != "quality":
        use, sentences = [label], [f"Use {label}.", f"It beats {margin(rivals, gain)}.", phrases.price(rivals, price)]
    else:
        use = [label, price.better]
        # One without the other would mislead, so they stay or go together.
        sides = (f"Use {each.better} for {subject(each.metric)}: {against(rivals, each)}." for each in (gain, price))
        sentences = [" ".join(sides)]
    peers = [each for each in choice.peers if each in choice.unbeaten]
    level = f"{label} is not shown to beat {few_of(peers, 'or')}." if peers else ""
    spare = [limits] * (len(rivals.within_limits) == len(rivals.labels)) + [level]
    return Draft("trade-off", [*sentences, level, limits], spare, use, gain.metric.key)


def _level(rivals: Rivals, choice: Choice) -> Draft:
    label, limits, gains = choice.leader, phrases.limits(rivals), _gains(rivals, choice.leader)
    group = [label, *(each for each in choice.peers if each in choice.unbeaten)]
    any_of = few_of(group, "or", _MOST_TO_USE)
    if choice.outcome == "equivalent":
        opening = f"Use {any_of}: they are equivalent, within {MIN_EFFECT:.0%}."
    elif len(group) == len(rivals.labels) and not gains:
        opening, group = (
            f"No design is shown to be better: it is undecided between {few_of(group, most=_MOST_TO_USE)}.",
            [],
        )
    elif group[1:]:
        opening = f"Use {any_of}; which is {'best' if group[2:] else 'better'} is undecided."
    else:
        opening = f"Use {label}, though it is not shown to beat {few_of(choice.peers, 'or')}."
    shown = f"{label} beats {margin(rivals, gains[0])}." if gains else _span(rivals)
    lighter = next(iter(rivals.leads([label], choice.peers, rivals.costs)), None)
    cost = f"{label} needs less memory than {lighter.worse}: {against(rivals, lighter)}." if lighter else ""
    cost = cost or phrases.cost(rivals, label) * bool(group)
    spare = [limits] * (len(rivals.within_limits) == len(rivals.labels)) + [cost, shown]
    return Draft(choice.outcome, [opening, shown, cost, limits], spare, group, _first_metric(rivals, gains))


def _none_within_limits(rivals: Rivals, choice: Choice) -> Draft:
    gains = _gains(rivals, choice.leader)
    lead = f"{choice.leader} beats {margin(rivals, gains[0])}." if gains else _span(rivals)
    sentences = ["No design can be recommended.", phrases.limits(rivals), lead]
    return Draft("undecided", sentences, [lead], metric=_first_metric(rivals, gains))


def _span(rivals: Rivals) -> str:
    if (metric := _widest(rivals)) is None:
        return ""
    measured = [label for label in rivals.labels if rivals.value(label, metric) is not None]
    low, *_, high = sorted(measured, key=lambda label: rivals.value(label, metric) or 0)
    if rivals.figure(low, metric) == rivals.figure(high, metric):
        return ""
    figures = " and ".join(f"{rivals.figure(label, metric)} for {label}" for label in (low, high))
    return f"The widest gap is in {subject(metric)}: {figures}."
