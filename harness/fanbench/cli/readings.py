"""Prints, on standard error, the line in which a reader says how it understood a user's file."""

import logging
import sys


class _EachLineOnce(logging.Handler):
    """A sweep may read the same file for each of its points."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (line := record.getMessage()) not in self._shown:
            self._shown.add(line)
            print(line, file=sys.stderr, flush=True)


def show_readings() -> None:
    logger = logging.getLogger("fanbench.readings")
    logger.handlers, logger.propagate = [_EachLineOnce()], False
    logger.setLevel(logging.INFO)
