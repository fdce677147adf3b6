"""Runs several implementations of one system under the same requests, checks them, and compares them.

From Python, `run` and `load` do what the commands of those names do, and `open` reads a saved run. Each returns a
`Result` or raises `FanbenchError`. These names, `fanbench.locust_users` and the `fanbench_run` fixture are public.
Every other module of this package is private.
"""

from typing import TYPE_CHECKING

__all__ = ["FanbenchError", "Result", "load", "open", "run"]

if TYPE_CHECKING:
    from fanbench.api import Result, load, open, run
    from fanbench.core.errors import FanbenchError
else:
    # Every process of a run imports this package, and none of them needs these names.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from fanbench import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
