"""Whether this machine has a profiler, and lets this user use it."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from runner.process.profilers.base import Profiler
from runner.process.users import Account

PATIENCE_S = 30
_FOR_OTHERS = "root needs the capability SYS_PTRACE, which a container lacks unless it is given"


def lacking(profiler: Profiler, env: Mapping[str, str], user: Account | None = None) -> str | None:
    """What it needs, if anything. Many settings can forbid it, so it is tried on a process that is made for that."""
    if not (program := profiler.program(env)):
        return profiler.absence
    with (
        tempfile.TemporaryDirectory(prefix="runner-") as folder,
        subprocess.Popen(_waiting(user), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as subject,
    ):
        assert subject.stdout
        subject.stdout.readline()
        try:
            done = subprocess.run(
                [program, *profiler.to_try(subject.pid, Path(folder, "data"))],
                env={**env, **profiler.variables},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=PATIENCE_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"a {profiler.name} that runs: {error}"
    if done.returncode == 0:
        return None
    said = " ".join((done.stderr or done.stdout).split())[:200]
    if user:
        return f"permission for {profiler.name} to sample the user '{user.name}': {_FOR_OTHERS}. It said: {said}"
    return f"permission for {profiler.name} to sample a process: {profiler.to_permit}. It said: {said}"


def _waiting(user: Account | None) -> list[str]:
    """It changes its user only once it runs, since that user may have no right to start this Python."""
    become = f"os.setuid({user.uid}); " if user else ""
    return [sys.executable, "-I", "-S", "-c", f"import os, sys; {become}print(flush=True); sys.stdin.read()"]
