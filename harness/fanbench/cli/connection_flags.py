"""The flags that say how to connect to a service of the user's own."""

from dataclasses import dataclass

from fanbench.cli import options
from fanbench.load.target import Target


@dataclass(frozen=True)
class ConnectionFlags:
    insecure: options.Insecure = False

    def target(self, url: str) -> Target:
        return Target.parse(url, verify=not self.insecure)
