"""The program of a fork server: a reaper that has imported a Python program, and forks it where another would spawn it.

Each copy gets a keeper like any command, so it is watched, counted and ended in the same way. The server never runs
the program itself, so every copy starts from what the imports left, and from nothing that another copy did.
"""

import ctypes
import gc
import importlib
import json
import os
import pkgutil
import re
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from runner.process import keeper

CONTROL_DESCRIPTOR = 3
_MADV_POPULATE_WRITE = 23
_WRITABLE_MAPPING = re.compile(rb"^(\w+)-(\w+) rw-p .*?^Anonymous: +(\d+) kB", re.MULTILINE | re.DOTALL)


class ForkedProgram(keeper.Starter):
    def __init__(self, main: Callable[[], object]) -> None:
        self._main = main
        self._preloaded: set[str] = set()
        self._written = _written_memory()
        self._never_copied: list[range] = []  # what was preloaded for copies that do without their own pages
        self._copy_pages = True

    def prepare(self, message: bytes) -> None:
        """A message is the JSON of `preload` and `copy_pages`, as given to `ForkServers.spawn`."""
        preload, self._copy_pages = json.loads(message)
        for name in preload:
            if name not in self._preloaded:
                self._preloaded.add(name)
                _preload(name)
                before, self._written = self._written, _written_memory()
                if not self._copy_pages:
                    self._never_copied += _without(self._written, before)
        if threading.active_count() > 1:
            os._exit(1)  # a copy would lack that thread; the keepers of running copies go on without the server
        _flush()  # or each copy would print it again
        gc.freeze()  # a collection in a copy would write to every object, and so copy every page

    def start(self, argv: list[bytes], env: dict[bytes, bytes], files: list[int], private: Sequence[int]) -> int:
        """The server was started with this very `env`, and `argv` says how to run the program without a server."""
        pid = os.fork()
        if not pid:
            self._run(files, private)
        # Both sides do this, so that the group exists whichever runs first.
        with suppress(OSError):
            os.setpgid(pid, pid)
        return pid

    def _run(self, files: list[int], private: Sequence[int]) -> NoReturn:
        """It must never return or raise, for the callers are the keeper's code."""
        code = 1
        try:
            _leave_keeper(files, private)
            _forget_server()
            if self._copy_pages:
                _unshare(_without(self._written, self._never_copied))
            self._main()
            code = 0
        except SystemExit as leaving:
            if isinstance(leaving.code, int | None):
                code = leaving.code or 0
            else:
                print(leaving.code, file=sys.stderr)
        except BaseException:
            traceback.print_exc()
        finally:
            _flush()
            os._exit(code & 0xFF)


def _preload(name: str) -> None:
    # A copy that needs what failed here tries for itself, and has someone to tell.
    with suppress(Exception, SystemExit):
        found = pkgutil.resolve_name(name)
        if ":" in name:
            found()


def _leave_keeper(files: list[int], private: Sequence[int]) -> None:
    """Take the group, signals and descriptors that a spawned Python would have."""
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in (*keeper.IGNORED, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for fd in private:
        os.close(fd)
    for place, fd in enumerate(files):
        os.dup2(fd, place)
        os.close(fd)


def _forget_server() -> None:
    importlib.invalidate_caches()  # a step may have written a module since
    # Python's `random` and OpenSSL seed themselves again after a fork, but numpy does not.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def _written_memory() -> list[range]:
    """The addresses that this process has mostly written to, leaving out what it has only reserved."""
    with open("/proc/self/smaps", "rb") as file:
        found = _WRITABLE_MAPPING.findall(file.read())
    mappings = [(range(int(start, 16), int(end, 16)), int(written_kb) * 1024) for start, end, written_kb in found]
    return [addresses for addresses, written in mappings if written >= len(addresses) / 2]


def _without(memory: list[range], holes: list[range]) -> list[range]:
    for hole in holes:
        below = [range(each.start, min(each.stop, hole.start)) for each in memory]
        above = [range(max(each.start, hole.stop), each.stop) for each in memory]
        memory = [each for each in below + above if each]
    return memory


def _unshare(memory: Sequence[range]) -> None:
    """Copy the server's pages now. Else each is copied at its first write, inside the time that a program measures.

    Linux before 5.14 refuses, and then they are copied in that way.
    """
    for addresses in memory:
        ctypes.pythonapi.madvise(
            ctypes.c_void_p(addresses.start), ctypes.c_size_t(len(addresses)), _MADV_POPULATE_WRITE
        )


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # the program may have closed or replaced it
            stream.flush()


if __name__ == "__main__":
    program = ForkedProgram(importlib.import_module(sys.argv.pop()).main)
    keeper.serve(socket.socket(fileno=CONTROL_DESCRIPTOR), program)
