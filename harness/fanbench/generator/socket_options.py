"""Options of a socket that the generator and the relays both set."""

import socket
import struct
from contextlib import suppress

TIMESPEC = struct.Struct("ll")
"""A timestamp's seconds and nanoseconds, on the wall clock."""
TIMESTAMP_BYTES = 64
"""The room that `recvmsg` needs for one."""

# Python does not name this option of Linux.
_SO_TIMESTAMPNS = 35
_NO_LINGER = struct.pack("ii", 1, 0)


def ask_for_timestamps(connection: socket.socket) -> None:
    """Makes the kernel tell `recvmsg` when the data arrived."""
    connection.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def reset_on_close(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
