from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.groups import HashGroups, SequentialGroups
from fanbench_impls.feed.ports import Entry, FanOutByGroup
from fanbench_impls.feed.push import Push
from fanbench_impls.feed.strategy import Layout, Plan


class Grouped(Push):
    """Push, with followers split into groups, so that all workers share a celebrity's post and ordinary
    posts can pass it.
    """

    @staticmethod
    def layout(settings: Settings) -> Layout:
        if settings.group_assignment == "hash":
            return Layout(grouping=HashGroups(settings.hash_groups))
        return Layout(grouping=SequentialGroups(settings.group_size, settings.group_tiers, settings.group_zones))

    async def plan(self, entry: Entry) -> Plan:
        return Plan(FanOutByGroup(entry))
