"""The servers that fanbench can run."""

from collections.abc import Callable

from fanbench.services.redis import Redis
from fanbench.services.service import Service

SERVICES: dict[str, Callable[[], Service]] = {"redis": Redis}
