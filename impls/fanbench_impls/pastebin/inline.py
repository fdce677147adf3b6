from fanbench_impls.pastebin.ports import Records, Store
from fanbench_impls.pastebin.strategy import Strategy


class Inline(Strategy):
    """The text is in the database row."""

    services = ("postgres",)

    def records_in(self, store: Store) -> Records:
        return store.table()
