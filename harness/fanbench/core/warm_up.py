"""How a trial's warm-up went, as the summary saves it."""

from msgspec import Struct


class WarmUp(Struct, frozen=True, kw_only=True):
    seconds: float
