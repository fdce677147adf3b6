"""The URL shortener. These names are public, for strategies of your own; all else is private."""

from fanbench_impls.shortener.strategy import Strategy

__all__ = ["Strategy"]
