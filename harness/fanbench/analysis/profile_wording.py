"""Puts a profile into words, which the terminal, Markdown and the page share."""

from fanbench.core.profile import GrownFunction, ProfileDiff
from fanbench.core.units import format_quantity

_MOST_OPERATIONS = 5


def profile_summary(profile: ProfileDiff) -> str:
    """Returns the sentences that go before the list of functions, or in its place."""
    operations = ", ".join(profile.operations[:_MOST_OPERATIONS])
    if (more := len(profile.operations) - _MOST_OPERATIONS) > 0:
        operations += f" and {more} more"
    regressed = f"In {profile.contender}, {operations} regressed." if operations else ""
    if not profile.functions:
        return f"{regressed} {profile.note}".strip()
    found = "this function takes" if len(profile.functions) == 1 else "these functions take"
    return f"{regressed} A profile shows that {found} longer {per(profile)}:".strip()


def per(profile: ProfileDiff) -> str:
    return f"per {profile.operations[0]} request" if len(profile.operations) == 1 else "per request"


def describe_growth(function: GrownFunction) -> str:
    caller = f", called from {function.caller}" if function.caller else ""
    added, base, new = map(short_time, (function.new_ms - function.base_ms, function.base_ms, function.new_ms))
    kind = "waiting, not CPU" if function.waiting else "CPU"
    return f"{function.name} ({function.file}:{function.line}){caller}: +{added} of {kind} (from {base} to {new})"


def short_time(ms: float) -> str:
    return format_quantity(ms, "ms") if ms >= 1 else format_quantity(1000 * ms, "µs") if ms else "0"
