"""The small pieces of the advice's sentences."""

_SUBJECTS = {
    "read_feed": "read",
    "freshness_celebrity": "celebrity freshness",
    "freshness_ordinary": "ordinary freshness",
}


def dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount >= 20 or amount == int(amount) else f"${amount:.2f}"


def limit_in_words(name: str) -> str:
    subject, _, percentile = name.rpartition(".")
    return f"{_SUBJECTS.get(subject, subject)} {percentile}".strip()
