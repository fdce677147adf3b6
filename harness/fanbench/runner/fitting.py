"""Refuses a dataset that cannot fit this machine, before any of it is made."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from fanbench.core.errors import InputError
from fanbench.core.footprint import DatasetSize, Footprint
from fanbench.core.units import format_size
from fanbench.machine.memory import available_memory_bytes


class TooLargeError(InputError):
    """The dataset needs more memory or disk than is available."""


def check_fits(size: DatasetSize, contenders: Sequence[tuple[str, Footprint]], at_once: int, scratch: Path) -> None:
    """Each contender comes with its label. `at_once` of them are up together, each with a dataset of its own."""
    available = Footprint(available_memory_bytes(), shutil.disk_usage(scratch).free)
    for what, field in (("memory", "memory_bytes"), (f"disk in {scratch.parent}", "disk_bytes")):
        own, there_is = getattr(size.in_harness, field), getattr(available, field)
        most, label = max(((getattr(each, field), label) for label, each in contenders), default=(0, ""))
        if (needed := at_once * (own + most)) > there_is:
            whose = f" with {label}" * bool(most) + " on both sides" * (at_once > 1)
            raise TooLargeError(
                f"this dataset needs about {format_size(needed)} of {what}{whose}, and {format_size(there_is)} "
                "is available; make it smaller with --users, or use a larger machine"
            )
