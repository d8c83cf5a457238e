"""The `file` and `log` sources."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.expr import ExprError, render, to_text
from runner.expr.library.parsers import ParseError, parse
from runner.expr.shapes import NUMBER, Shape
from runner.probes.colours import without_colours
from runner.probes.disk import Disk
from runner.probes.probe import Form, form_of
from runner.probes.source import MAX_REPLY_BYTES, Reading, Source, Surroundings, TooLarge, Unreadable
from runner.results.failures import Failure
from runner.spec.names import Names

PIECE_BYTES = 2**20
MAX_MATCHES = 200_000
_ADVICE = "read it with `parse: {regex: …}`, which has no such limit"


class Matches:
    """A regex's rows in a growing file of any size. Only the last piece is searched again."""

    def __init__(self, path: Path, start: int, form: Mapping[str, object], shown: str = "") -> None:
        self.path, self.form, self._shown = path, form, shown or str(path)
        self._offset = start
        self._rows: list[dict[str, object]] = []

    async def read(self, *, growing: bool) -> list[dict[str, object]]:
        with self.path.open("rb") as file:
            end = file.seek(0, 2)  # a log can grow faster than it is read
            while True:
                file.seek(self._offset)
                piece = file.read(PIECE_BYTES) + file.readline(MAX_REPLY_BYTES)
                if self._offset + len(piece) >= end:
                    return self._rows + self._search(_whole_lines(piece) if growing else piece)
                self._rows += self._search(piece)
                self._offset += len(piece)
                await asyncio.sleep(0)

    def _search(self, piece: bytes) -> list[dict[str, object]]:
        text = without_colours(piece.decode("utf-8-sig", errors="replace"), self.form)
        rows = parse(text, self.form, self._shown)
        if len(self._rows) + len(rows) > MAX_MATCHES:
            name = Path(self._shown).name
            raise Failure(f"{name} is beyond the limit of {MAX_MATCHES:,} matches: narrow the regex")
        return [row | {"n": row["n"] + len(self._rows)} for row in rows]


def _whole_lines(data: bytes) -> bytes:
    """Half a line would give half a number."""
    return data[: data.rfind(b"\n") + 1]


def _together(values: list[Any], form: Form, *, several: bool) -> object:
    if form in ("json", "xml"):
        return values if several else values[0]
    if form == "text":
        return "".join(values)
    return [row for rows in values for row in rows]


class FileSource(Source[object]):
    schema = """
        doc: >
          A path or a glob. Several files give their rows in the order of their names. A path in the `dir` of an
          instance on another host is read there.
        forms:
          string: {}
          object:
            required: [path]
            properties:
              path: {doc: The path or glob., type: string}
              size:
                doc: >
                  Give the files' bytes in all, in place of their content. A folder stands for every file below it.
                  If there is no file, the probe cannot be read.
                type: boolean
                literal: true
    """
    parses = True
    described_by = ("path",)
    was_away = False  # whether it last read another host

    @property
    def gives_size(self) -> bool:
        return isinstance(self.node, Mapping) and bool(self.node.get("size"))

    def takes_parse(self) -> bool:
        return not self.gives_size

    def check(self, names: Names) -> Shape | None:
        return NUMBER if self.gives_size else None

    def _path(self, around: Surroundings) -> str:
        given = self.evaluated(around)
        if isinstance(self.node, Mapping):
            return to_text(given["path"])
        if isinstance(given, Mapping):  # `validate` must know whether the value is a number
            raise ExprError("an expression can give a `file` only its path: write {path: …, size: true}").at(self.node)
        return to_text(given)

    async def read(self, around: Surroundings) -> Reading[object]:
        name = self._path(around)
        path = self.folder / name
        disk = around.subjects.disk_of(path)
        self.was_away = bool(disk.suffix)
        try:
            matches = await disk.matches(name, str(self.folder))
            if matches == []:
                raise Unreadable(f"no file matches {path}{disk.suffix}")
            paths = matches or [str(path)]
            if self.gives_size:
                if not name:
                    raise ExprError("`path` is empty: write . for the scenario's folder").at(self.node["path"])
                if (total := await disk.total_bytes(paths)) is None:
                    raise Unreadable(f"there is no file at {path}{disk.suffix}")
                return Reading(total)
            form = form_of(self.probe, around.scope)
            values = [await self._one(disk, Path(each), form) for each in paths]
        except OSError as error:
            raise Unreadable(f"cannot read {error.filename or path}{disk.suffix}: {error.strerror}") from None
        return Reading(_together(values, form, several=bool(matches)))

    async def _one(self, disk: Disk, path: Path, form: Form) -> object:
        shown = f"{path}{disk.suffix}"
        if not isinstance(form, Mapping) and (await disk.mode_and_size(str(path)))[1] > MAX_REPLY_BYTES:
            raise TooLarge(shown, _ADVICE)
        try:
            async with disk.at_hand(path) as local:
                if isinstance(form, Mapping):
                    return await Matches(local, 0, form, shown).read(growing=False)
                return parse(without_colours(local.read_text(encoding="utf-8-sig"), form), form)
        except UnicodeError:
            raise ParseError(f"{shown} is not UTF-8 text: save it as UTF-8") from None
        except ParseError as error:
            raise ParseError(f"{shown}: {error}") from None


class LogSource(Source[object]):
    schema = """
        doc: The output of a service or instance in this cell. Under `ready`, that since its latest start.
        is: target
    """
    parses = True
    takes_since = True

    def __init__(self, key: str, probe: Mapping[str, object], folder: Path) -> None:
        super().__init__(key, probe, folder)
        self._matches: dict[Path, Matches] = {}

    def check_expressions(self, names: Names) -> None:
        if self.node != "self" or "self" not in names.shapes:
            names.service(self.node)

    async def read(self, around: Surroundings) -> Reading[object]:
        own, form = around.scope.get("self"), form_of(self.probe, around.scope)
        subjects = around.subjects.find(own if own and self.node == "self" else render(self.node, around.scope))
        # A service's name, in its `ready` or under its `of`, means the instance in question.
        subjects = [each for each in subjects if each.view is own] or subjects
        values = []
        await asyncio.gather(*(subject.catch_up() for subject in subjects))
        for subject in subjects:
            start = around.subjects.log_start(subject.name, self.probe.get("since"))
            start = max(start, subject.log_start) if subject is around.starting else start
            if subject.log.exists():
                values.append(await self._one(subject.log, start, form, growing=subject.running))
        if not values:
            raise Unreadable("the service has not been started, so it has no log")
        return Reading(_together(values, form, several=len(subjects) > 1))

    async def _one(self, path: Path, start: int, form: Form, *, growing: bool) -> object:
        if isinstance(form, Mapping):
            return await self._matches.setdefault(path, Matches(path, start, form)).read(growing=growing)
        with path.open("rb") as file:
            file.seek(start)
            data = file.read(MAX_REPLY_BYTES + 1)
        if len(data) > MAX_REPLY_BYTES:
            raise TooLarge(path.name, f"use `since`, or {_ADVICE}")
        if growing and form != "text":
            data = _whole_lines(data)
        return parse(without_colours(data.decode("utf-8-sig", errors="replace"), form), form)
