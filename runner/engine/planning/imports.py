"""Whether a Python module can be imported. A child tries it, since an import runs code that may crash or hang."""

import asyncio
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from runner.expr import ExprError
from runner.expr.values import brief
from runner.process.command import Command
from runner.process.reaper import Reaper
from runner.results.failures import Failure

LIMIT_S = 60.0

# It writes its outcome to a file, since a module may print anything or exit with 0. No thread can delay os._exit.
_PROGRAM = """
import importlib, os, sys
name, outcome = sys.argv[1:]
del sys.argv[1:]
try:
    importlib.import_module(name)
    error = ""
except BaseException as raised:
    error = f"{type(raised).__name__}: {raised}"
with open(outcome, "w", encoding="utf-8", errors="replace") as file:
    file.write(error)
os._exit(0)
"""


def require_module_name(name: str) -> None:
    if not all(part.isidentifier() for part in name.split(".")):
        raise ExprError(f"{brief(name)} is not a module's name: write what follows `import`, such as flask_cors")


def import_error(name: str, folder: Path, env: Mapping[str, str]) -> str | None:
    """Why the module cannot be imported, or None if it can. Raises a Failure if there is no telling."""
    require_module_name(name)
    with tempfile.TemporaryDirectory(prefix="runner-") as scratch:
        outcome = Path(scratch, "outcome")
        # Without -P, any folder of that name beside the scenario would pass for the module.
        argv = [sys.executable, "-P", "-c", _PROGRAM, name, str(outcome)]
        ending = asyncio.run(_run(Command(argv, folder, env, Path(scratch, "output"))))
        if not outcome.exists():
            return f"Python {ending}"
        return outcome.read_text(encoding="utf-8").strip() or None


async def _run(command: Command) -> str:
    """How it ended."""
    async with Reaper() as reaper:
        process = await reaper.spawn(command)
        try:
            return str(await asyncio.wait_for(process.wait(), LIMIT_S))
        except TimeoutError:
            raise Failure(f"its import did not finish in {LIMIT_S:g} s") from None
        finally:
            await process.stop(grace_s=0)
