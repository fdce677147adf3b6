"""The servers that fanbench can run."""

from collections.abc import Callable

from fanbench.services.postgres import Postgres
from fanbench.services.redis import Redis
from fanbench.services.seaweedfs import SeaweedFs
from fanbench.services.service import Service

SERVICES: dict[str, Callable[[], Service]] = {"redis": Redis, "postgres": Postgres, "s3": SeaweedFs}
