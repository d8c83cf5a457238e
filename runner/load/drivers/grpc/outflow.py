"""How much of its requests a grpcio channel has really sent.

A server may end a call before it has read the request. grpcio then drops the rest, and reports the write as done. Only
the kernel knows better, so requests are counted no further than the channel's socket has carried them.
"""

import os
import socket
import struct
from contextlib import suppress

SENT_AT_ONCE_BYTES = 65_535  # HTTP/2's first window; a request within it is not worth a system call

_BYTES_ACKED = struct.Struct("120xQ")  # in Linux's `struct tcp_info`


class Outflow:
    """Made when a channel has connected, and good for that connection.

    It watches each of the process's connections to the port. One too many can only make it trust a count.
    """

    def __init__(self, port: int) -> None:
        self._counted = 0
        self._inodes: dict[int, int] = {}
        for fd in map(int, os.listdir("/proc/self/fd")):
            with suppress(OSError), _copy_of(fd) as sock:
                if sock.family in (socket.AF_INET, socket.AF_INET6) and sock.getpeername()[1] == port:
                    self._inodes[fd] = os.fstat(sock.fileno()).st_ino

    def count(self, size: int) -> int:
        """How many of a finished call's `size` bytes can have been sent."""
        carried = self._carried()
        if carried is not None:
            size = min(size, max(carried - self._counted, 0))
        self._counted += size
        return size

    def _carried(self) -> int | None:
        """None once a connection has closed, and taken its count with it."""
        total = 0
        for fd, inode in self._inodes.items():
            try:
                with _copy_of(fd) as sock:
                    if os.fstat(sock.fileno()).st_ino != inode:
                        return None
                    info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_ACKED.size)
            except OSError:
                return None
            total += _BYTES_ACKED.unpack(info)[0]
        return total or None  # a sandbox's kernel may keep no count


def _copy_of(fd: int) -> socket.socket:
    """The socket stays grpcio's to close."""
    copy = os.dup(fd)
    try:
        return socket.socket(fileno=copy)
    except OSError:
        os.close(copy)
        raise
