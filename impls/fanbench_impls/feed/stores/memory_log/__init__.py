"""The feed in the arrays of each API process, which follows a log of writes in Redis."""

import os

# This must be set before numpy is imported. Its threads would spin on cores that the other processes need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
