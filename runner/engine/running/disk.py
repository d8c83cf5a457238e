"""Noticing that the run folder's disk is full. Children log there, and a line that is lost leaves no trace."""

import os
import threading
from pathlib import Path
from typing import Self

_FULL_BYTES = 64 * 2**10
_UNUSABLE_BYTES = 32 * 2**20  # ext4 keeps up to 16 MiB of its free space even from root
_FASTEST_BYTES_PER_S = 10e9
_LOOK_EVERY_S = (0.001, 0.1)


class DiskWatch:
    """Looks from a thread of its own, the more often the less room is left."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._was_full = False
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def look(self) -> float:
        """Gives the bytes that are left."""
        try:
            room = room_in(os.statvfs(self._folder), as_root=os.geteuid() == 0)
        except OSError:  # the folder is gone, which the next write reports
            return float("inf")
        if room < _FULL_BYTES:
            self._was_full = True
        return room

    def was_full(self) -> bool:
        """At any time since this was last asked."""
        self.look()
        answer, self._was_full = self._was_full, False
        return answer

    def _watch(self) -> None:
        shortest, longest = _LOOK_EVERY_S
        while not self._done.wait(min(max(self.look() / _FASTEST_BYTES_PER_S, shortest), longest)):
            pass


def room_in(disk: os.statvfs_result, *, as_root: bool) -> float:
    """A file system that does not count its blocks, or its files, gives their total as 0."""
    if disk.f_files and not disk.f_ffree:
        return 0
    if not disk.f_blocks:
        return float("inf")
    reserve = disk.f_bfree * disk.f_frsize - _UNUSABLE_BYTES if as_root else 0
    return max(disk.f_bavail * disk.f_frsize, reserve)
