"""The small pieces of the advice's sentences."""

from collections.abc import Iterable

from fanbench.analysis.wording import listed

_MOST_NAMED = 3
_SUBJECTS = {
    "read_feed": "read",
    "freshness_celebrity": "celebrity freshness",
    "freshness_ordinary": "ordinary freshness",
}


def dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount >= 20 or amount == int(amount) else f"${amount:.2f}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def few_of(names: Iterable[str]) -> str:
    labels = list(names)
    if len(labels) > _MOST_NAMED:
        labels[_MOST_NAMED - 1 :] = [f"{len(labels) - _MOST_NAMED + 1} others"]
    return listed(labels)


def limit_in_words(name: str) -> str:
    subject, _, percentile = name.rpartition(".")
    return f"{_SUBJECTS.get(subject, subject)} {percentile}".strip()
