"""Bulk data that lives in a file: series, timelines and table rows."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.results.secrets import Secrets, plain


class Rows(Sequence[Any]):
    """A list to expressions, a JSON Lines file on disk, and `{file, count}` in results.json. Memory stays flat."""

    def __init__(self, path: Path, link: str, secrets: Secrets) -> None:
        self.path, self.link, self._secrets = path, link, secrets
        self._count = 0
        path.write_bytes(b"")

    def append(self, row: object) -> None:
        self.extend([row])

    def extend(self, rows: Sequence[object]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(plain(row, self._secrets)) + "\n" for row in rows)
        self._count += len(rows)

    def amend(self, changes: Callable[[int], dict[str, object]]) -> None:
        """Set keys in each row, by its index. Their values must hold no secret."""
        amended = self.path.with_name(self.path.name + ".new")
        with amended.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row | changes(index)) + "\n" for index, row in enumerate(self))
        amended.replace(self.path)

    def stored(self) -> dict[str, object]:
        return {"file": self.link, "count": self._count}

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return read_rows(self.path)

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        with self.path.open("rb") as file:
            return json.loads(next(itertools.islice(file, range(self._count)[index], None)))


def read_rows(path: Path) -> Iterator[Any]:
    """Each whole line of a JSON Lines file. A last line that a crash tore is left out."""
    with path.open("rb") as file:
        yield from (json.loads(line) for line in file if line.endswith(b"\n"))
