"""The systems that a workload can name."""

from fanbench.model.system import System
from fanbench.systems.feed.system import Feed
from fanbench.systems.http.system import Http

SYSTEMS: dict[str, System] = {"feed": Feed(), "http": Http()}
