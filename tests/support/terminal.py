"""Runs the command with its standard error on a pseudo-terminal of 80 columns."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

from support.cli import COMMAND

_ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


class Terminal:
    def __init__(self, descriptor):
        self._descriptor, self._written = descriptor, b""
        self.stdout = ""

    def lines(self, pattern):
        text = _ESCAPE.sub("", self._written.decode(errors="replace"))
        return [line for line in text.splitlines() if re.search(pattern, line)]

    def read(self):
        with suppress(OSError):
            if select.select([self._descriptor], [], [], 0.1)[0]:
                self._written += os.read(self._descriptor, 65_536)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 60
        while not self.lines(pattern):
            assert time.monotonic() < deadline, self.lines(".")[-10:]
            self.read()


@contextmanager
def on_terminal(*arguments, env=None):
    """The command gets Ctrl-C when the block ends."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "80"} | (env or {})
    command, terminal = [*COMMAND, *map(str, arguments)], Terminal(ours)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, text=True, env=variables) as process:
        os.close(theirs)
        try:
            yield terminal
            process.send_signal(signal.SIGINT)
            for _ in range(300):
                terminal.read()
                with suppress(subprocess.TimeoutExpired):
                    terminal.stdout = process.communicate(timeout=0.1)[0]
                    break
        finally:
            process.kill()
            os.close(ours)
