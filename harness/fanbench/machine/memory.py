"""How much memory the processes of a run may take."""

from pathlib import Path

import psutil

from fanbench.machine.kernel import control_groups, kernel_text


def available_memory_bytes(root: Path = Path("/")) -> int:
    """Returns what is available without swapping, or the limit of a container if that is less."""
    mounts, limits = root / "sys/fs/cgroup", []
    for controllers, own in control_groups(root):
        # A container may see its own group as the top one, whatever the path says.
        for group in (Path(own), *Path(own).parents):
            if not controllers:
                limits.append(kernel_text(mounts / group / "memory.max"))
            elif "memory" in controllers.split(","):
                limits.append(kernel_text(mounts / "memory" / group / "memory.limit_in_bytes"))
    return min([int(psutil.virtual_memory().available), *(int(each) for each in limits if each.strip().isdigit())])
