"""How a trial's warm-up went, as the summary saves it."""

from msgspec import Struct


class WarmUp(Struct, frozen=True, kw_only=True):
    seconds: float
    """The whole warm-up, including the part that is in the trace. It is 0 for a workload that means to be cold."""
    steady: bool | None = None
    """False if the contender was still getting faster at `load.max_warmup`. None if that was not tested."""
