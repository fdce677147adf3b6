from fanbench_impls.pastebin.ports import Records, Store
from fanbench_impls.pastebin.strategy import Strategy


class KeyValue(Strategy):
    """A key-value store alone, which holds every paste in memory."""

    services = ("redis",)

    def records_in(self, store: Store) -> Records:
        return store.key_value()
