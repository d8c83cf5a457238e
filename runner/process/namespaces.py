"""Network namespaces that have no name: each lasts as long as a descriptor or a process holds it.

A thread can change its network, but only a process with one thread can change its user namespace.
"""

import ctypes
import os
from pathlib import Path

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_CAP_NET_ADMIN = 12
_CAPABILITY_VERSION = 0x20080522
_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE = 47, 2

_libc = ctypes.CDLL(None, use_errno=True)  # `os` has `unshare` and `setns` only from Python 3.12


def leave_machine_network() -> tuple[int, ...]:
    """Move this process to an empty network for good. Gives what another must `join`, in order, to follow it.

    Without root that takes a user namespace, in which the user keeps the same ids.
    """
    try:
        return (new_network(),)
    except PermissionError:
        pass
    user, group = os.geteuid(), os.getegid()
    _checked(_libc.unshare(_CLONE_NEWUSER))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    return os.open("/proc/self/ns/user", os.O_RDONLY), new_network()


def new_network() -> int:
    """Move this thread to an empty network, and give its descriptor."""
    _checked(_libc.unshare(_CLONE_NEWNET))
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def join(namespace: int) -> None:
    _checked(_libc.setns(namespace, 0))


def pass_on_network_rights() -> None:
    """Let the programs that this thread runs configure networks. Unless it is root's, they would start without."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable, for the first 32 and for the rest
    _checked(_libc.capget(header, sets))
    sets[2] |= 1 << _CAP_NET_ADMIN
    _checked(_libc.capset(header, sets))
    _checked(_libc.prctl(_PR_CAP_AMBIENT, *map(ctypes.c_ulong, (_PR_CAP_AMBIENT_RAISE, _CAP_NET_ADMIN, 0, 0))))


def _checked(result: int) -> None:
    if result != 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
