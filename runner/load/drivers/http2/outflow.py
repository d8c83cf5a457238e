"""How much of its requests a connection has really sent.

A server may end a call before it has read the request. The rest then waits in buffers or is dropped, and grpcio reports
it as written. Only the kernel knows better, so requests are counted no further than the socket has carried them.
"""

import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

SENT_AT_ONCE_BYTES = 65_535  # HTTP/2's first window; a request within it is not worth a system call

_BYTES_ACKED = struct.Struct("120xQ")  # in Linux's `struct tcp_info`


class Outflow:
    """Good for one connection. `carried` gives its bytes so far, and raises OSError once it has closed."""

    def __init__(self, carried: Callable[[], int]) -> None:
        self._carried = carried
        self._counted = self._known = 0

    def count(self, size: int) -> int:
        """How many of a finished call's `size` bytes can have been sent."""
        if self._counted + size > self._known:  # else the last answer covers it, which spares a system call
            try:
                self._known = self._carried()
            except OSError:
                return size
            if self._known:  # a sandbox's kernel may keep no count
                size = min(size, max(self._known - self._counted, 0))
        self._counted += size
        return size


def carried_by(sock: socket.socket) -> int:
    info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_ACKED.size)
    return int(_BYTES_ACKED.unpack(info)[0]) if len(info) == _BYTES_ACKED.size else 0


class SocketsTo:
    """The process's present connections to a port, since grpcio does not say which socket a channel has.

    One too many can only make an Outflow trust a count.
    """

    def __init__(self, port: int) -> None:
        self._inodes: dict[int, int] = {}
        for fd in map(int, os.listdir("/proc/self/fd")):
            with suppress(OSError), _copy_of(fd) as sock:
                if sock.family in (socket.AF_INET, socket.AF_INET6) and sock.getpeername()[1] == port:
                    self._inodes[fd] = os.fstat(sock.fileno()).st_ino

    def carried(self) -> int:
        total = 0
        for fd, inode in self._inodes.items():
            with _copy_of(fd) as sock:
                if os.fstat(sock.fileno()).st_ino != inode:
                    raise OSError("the connection has closed, and its descriptor is another's now")
                total += carried_by(sock)
        return total


def _copy_of(fd: int) -> socket.socket:
    """The socket stays grpcio's to close."""
    copy = os.dup(fd)
    try:
        return socket.socket(fileno=copy)
    except OSError:
        os.close(copy)
        raise
