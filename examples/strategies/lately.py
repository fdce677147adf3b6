"""A strategy of your own. Run it with: fanbench run feed/steady --impl push,examples/strategies/lately.py:Lately"""

from fanbench_impls.feed import Duration, Entry, Follower, Push


class Lately(Push):
    """Push only to followers who read lately. The others get their inbox rebuilt when they come back."""

    class Settings:
        read_within: Duration = "6h"

    def pushes_to(self, follower: Follower, entry: Entry) -> bool:
        return follower.away_s <= self.settings.read_within
