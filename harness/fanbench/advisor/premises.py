"""What the advice rests on, as phrases: what the user gave, and what was assumed in place of the rest."""

from fanbench.advisor.deployments import SPARE_MEMORY
from fanbench.advisor.model.question import Question
from fanbench.advisor.phrases import dollars, limit_in_words
from fanbench.core.units import format_duration, format_number


def premises_of(question: Question) -> tuple[list[str], list[str]]:
    """Returns what was given, and the assumptions."""
    scenario, population, stated = question.scenario, question.scenario.population, question.stated
    rtt_s, days = scenario.setup.rtt_s, question.workload.dataset["history_days"]
    mean = float(f"{population.total_follows / population.users:.2g}")
    facts = {
        "dataset.users": f"{population.users:,} users",
        "dataset.mean_followers": f"{format_number(mean)} followers on average",
        "dataset.celebrities": f"a top account with {population.celebrity_followers:,} followers",
        "load.per_second.read_feed": f"{format_number(scenario.reads_per_s)} reads a second",
        "load.per_second.publish": f"{format_number(scenario.posts_per_s)} posts a second",
        "dataset.history_days": f"{format_number(days)} day{'s' * (days != 1)} of posts kept",
        "store.rtt": f"{format_duration(rtt_s)} to the store" if rtt_s else "no network delay to the store",
    }
    given = [text for key, text in facts.items() if key in stated]
    assumed = [text for key, text in facts.items() if key not in stated]
    for name, limit_s in scenario.limits_s.items():
        (given if f"limits.{name}" in stated else assumed).append(
            f"{limit_in_words(name)} under {format_duration(limit_s)}"
        )
    assumed.append(f"{dollars(question.prices.core)} a core and {dollars(question.prices.gb)} a GB monthly")
    if scenario.setup.cores and "settings.cores" not in stated:
        assumed.append(f"this machine's {scenario.setup.cores} cores")
    if question.to_size:
        assumed.append("processes at most half busy")
    return given, [*assumed, f"{SPARE_MEMORY:.0%} spare memory"]
