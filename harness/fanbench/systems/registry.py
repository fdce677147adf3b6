"""The systems that a workload can name."""

from fanbench.model.system import System
from fanbench.systems.feed.system import Feed
from fanbench.systems.http.system import Http
from fanbench.systems.pastebin.system import Pastebin
from fanbench.systems.shortener.system import Shortener

SYSTEMS: dict[str, System] = {"feed": Feed(), "shortener": Shortener(), "pastebin": Pastebin(), "http": Http()}
