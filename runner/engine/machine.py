"""The machine and tools that a run's numbers came from."""

import os
import platform
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path


def machine_conditions() -> dict[str, str]:
    conditions = {
        "Host": platform.node(),
        "System": f"{platform.system()} {platform.release()} {platform.machine()}",
        "CPU": f"{len(os.sched_getaffinity(0))} × {_cpu_model()}",
        "Memory": f"{os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES') / 2**30:.1f} GiB",
        "Python": platform.python_version(),
        "runner": version("runner"),
    }
    if shutil.which("git"):
        reply = subprocess.run(["git", "--version"], capture_output=True, text=True, check=False)
        conditions["git"] = reply.stdout.strip().removeprefix("git version ")
    return conditions


def _cpu_model() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()
