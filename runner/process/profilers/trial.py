"""Whether this machine has a profiler, and lets this user use it."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from runner.process.profilers.base import Profiler

PATIENCE_S = 30
_WAITING = [sys.executable, "-I", "-S", "-c", "import sys; print(flush=True); sys.stdin.read()"]


def lacking(profiler: Profiler, env: Mapping[str, str]) -> str | None:
    """What it needs, if anything. Many settings can forbid it, so it is tried on a process that is made for that."""
    if not (program := profiler.program(env)):
        return profiler.absence
    with (
        tempfile.TemporaryDirectory(prefix="runner-") as folder,
        subprocess.Popen(_WAITING, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as subject,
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
    return f"permission for {profiler.name} to sample a process: {profiler.to_permit}. It said: {said}"
