"""Prints the median milliseconds in which a line comes back from the command given, which must act as `cat` does."""

import statistics
import subprocess
import sys
import time

TRIPS = 30

with subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as echo:
    assert echo.stdin and echo.stdout
    took_ms = []
    for _ in range(1 + TRIPS):
        began = time.monotonic()
        echo.stdin.write(b"\n")
        if echo.stdout.read(1) != b"\n":
            sys.exit("the line did not come back")
        took_ms.append(1000 * (time.monotonic() - began))
print(statistics.median(took_ms[1:]))  # the first waits for the login
