"""`builds.inputs`: files outside the repository whose contents count in a build's key."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.builds import cache
from runner.results.failures import SetupFailure


@dataclass(frozen=True)
class Inputs:
    """`digest` is of the files as they were when the run began, and is empty if there are none."""

    paths: Sequence[Path] = ()
    digest: str = ""

    @classmethod
    def read(cls, paths: Sequence[Path]) -> "Inputs":
        try:
            return cls(paths, cache.digest(*(sorted(_contents(path)) for path in paths)) if paths else "")
        except OSError as error:
            raise SetupFailure(f"cannot read {error.filename}, one of the builds' `inputs`: {error.strerror}") from None

    def require_unchanged(self) -> None:
        """Or else a build of the new files would be kept under the key of the old ones."""
        if Inputs.read(self.paths).digest != self.digest:
            raise SetupFailure("the builds' `inputs` changed during the run: a build must not write to them")


def _contents(path: Path) -> Iterator[tuple[str, str]]:
    """A folder stands for all the files in it, with their names."""
    for file in _files_in(path) if path.is_dir() else [path]:
        if file.exists() and not file.is_file():
            raise SetupFailure(f"{file}, one of the builds' `inputs`, is not a file or a folder")
        with file.open("rb") as opened:
            yield str(file.relative_to(path)), hashlib.file_digest(opened, "sha256").hexdigest()


def _files_in(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for folder, folders, names in os.walk(top, onerror=fail, followlinks=True):
        folders.sort()
        if (real := os.path.realpath(folder)) in seen:  # a link may lead back up
            folders.clear()
            continue
        seen.add(real)
        yield from (file for name in names if (file := Path(folder, name)).is_file())
