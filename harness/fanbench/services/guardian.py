"""Leads the process group of the harness's children, and ends it when the harness is gone.

It waits on a pipe that only the harness holds, so this works after kill -9 too. It is run as a bare
script and imports nothing of fanbench.
"""

import os
import shutil
import signal
import sys


def main(scratch: str) -> None:
    for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)
    sys.stdin.buffer.read()
    # The group ends with this process in it, so the folder goes first.
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
