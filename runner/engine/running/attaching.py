"""The modifier `attach`: copies of files in the cell's folder, with secrets masked."""

import asyncio
import itertools
import os
import re
import stat
from pathlib import Path

from runner.engine.running.step_run import StepRun
from runner.expr import ExprError, render, render_shown, to_text
from runner.expr.deadline import Deadline, OutOfTime
from runner.masking.secrets import MASK, Secrets
from runner.results.failures import Failure
from runner.spec.nodes import listed
from runner.spec.schema.checking import conform

MAX_BYTES = 64 * 2**20
MAX_NAME_BYTES = 120
EVALUATE_WITHIN_S = 10


async def attach(run: StepRun) -> None:
    """After the step, however it ended. A file that cannot be kept is a warning, so that it costs no measurement."""
    for written in listed(run.step.modifiers.attach):
        try:
            with Deadline.after(EVALUATE_WITHIN_S).in_use():
                paths, shown = render(written, run.scope), render_shown(written, run.scope)
            conform(paths, "step", "attach")
        except (ExprError, OutOfTime) as error:
            _not_kept(run, to_text(written), str(error) or "its path took too long to evaluate")
            continue
        for path in map(to_text, listed(paths)):
            if path:
                await _keep(run, path, path if shown == paths else MASK)


async def _keep(run: StepRun, path: str, shown: str) -> None:
    if run.secret:
        return _not_kept(run, MASK, "the step is secret")
    secrets = run.journal.secrets
    try:
        source = run.step.folder / os.path.expanduser(path)
        disk = run.cell.services.disk_of(source)
        _require_keepable(*await disk.mode_and_size(str(source)))  # before another host sends any of it
        async with disk.at_hand(source) as local:
            content = await asyncio.to_thread(_content, local, secrets)
        copy = _unused(run.artifact("").parent / "attached", secrets.mask(os.path.basename(shown)))
        run.journal.folder.write(run.journal.folder.link(copy), content)
    except OSError as error:
        return _not_kept(run, shown, error.strerror or str(error))
    except (Failure, ValueError) as error:
        return _not_kept(run, shown, str(error))
    return run.write("attachment", step=run.name, path=shown, file=run.journal.folder.link(copy), bytes=len(content))


def _not_kept(run: StepRun, path: str, problem: str) -> None:
    run.warn(f"{run.subject}: {path} was not attached: {problem}")
    run.write("attachment", step=run.name, path=path, problem=problem)


def _require_keepable(mode: int, size: int) -> None:
    if not stat.S_ISREG(mode):  # a pipe or a device may never end
        raise Failure("it is a folder: pack it first" if stat.S_ISDIR(mode) else "it is not a regular file")
    if size > MAX_BYTES:
        raise Failure(f"it is beyond the limit of {MAX_BYTES // 2**20} MiB: compress it, or attach a part")


def _content(path: Path, secrets: Secrets) -> bytes:
    found = path.stat()
    _require_keepable(found.st_mode, found.st_size)
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    _require_keepable(found.st_mode, len(data))  # it may have grown
    if b"\0" not in data:
        return secrets.mask(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    # Without its zeros, UTF-16 spells most secrets as UTF-8 does.
    if secrets.is_in(data.replace(b"\0", b"").decode(errors="surrogateescape")):
        raise Failure("it holds a secret, and is not text in which that could be masked")
    return data


def _unused(folder: Path, name: str) -> Path:
    """A name that any file system and any link can take. Its end stays, since that tells the file's type."""
    safe = re.sub(r"[^\w.-]+", "_", name).encode()[-MAX_NAME_BYTES:].decode(errors="ignore").lstrip(".-") or "file"
    stem, dot, ending = safe.partition(".")
    numbered = (f"{stem}-{n}{dot}{ending}" for n in itertools.count(2))
    return next(folder / each for each in itertools.chain([safe], numbered) if not (folder / each).exists())
