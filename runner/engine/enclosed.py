"""The program that runs one scenario in a network of its own, for enclosing.py: `enclosed CHANNEL PARENT`.

It leaves the machine's network before it imports the engine, since a library may start a thread as it is imported.
"""

import ctypes
import os
import signal
import sys
from multiprocessing.connection import Connection

from runner.process import namespaces
from runner.process.reaper import Reaper

_PR_SET_PDEATHSIG = 1


def main() -> None:
    channel, parent = Connection(int(sys.argv[1])), int(sys.argv[2])
    os.set_inheritable(channel.fileno(), False)
    outside = Reaper()
    outside.start()
    entered = namespaces.leave_machine_network()
    # Only now, because a new user namespace would clear it. The reapers then end all the rest.
    ctypes.pythonapi.prctl(_PR_SET_PDEATHSIG, *map(ctypes.c_ulong, (signal.SIGKILL, 0, 0, 0)))
    if os.getppid() != parent:
        return
    sys.path[:] = channel.recv()

    from runner.engine.enclosed_run import carry_out
    from runner.services.network.network import Enclosure

    carry_out(channel, Enclosure(entered, outside))


if __name__ == "__main__":
    main()
