"""Ctrl-C, held back while something worth keeping is in hand."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass
class Interrupt:
    asked: bool = False


@contextmanager
def deferred_interrupt() -> Iterator[Interrupt]:
    """The first Ctrl-C is only noted, for the caller to act on. A second one raises at once."""
    interrupt = Interrupt()

    def note(*_: object) -> None:
        if interrupt.asked:
            raise KeyboardInterrupt
        interrupt.asked = True

    in_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.signal(number, note) for number in _SIGNALS if in_main_thread}
    try:
        yield interrupt
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
