"""How much memory the processes of a run may take."""

from pathlib import Path

import psutil

from fanbench.machine.kernel import group_settings


def available_memory_bytes(root: Path = Path("/")) -> int:
    """Returns what is available without swapping, or the limit of a container if that is less."""
    limits = group_settings(root, "memory", "memory.max", ["memory.limit_in_bytes"])
    return min([int(psutil.virtual_memory().available), *(int(each) for each in limits if each.strip().isdigit())])
