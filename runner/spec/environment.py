"""The variables that a scenario sees: the runner's own, and those of its `env_file`."""

import io
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from runner.expr.marks import Mark, MarkedDict
from runner.masking.credentials import SHORTEST, is_secret_name, passwords_in

# python-dotenv does not say how a value was quoted, so that is read from the statement as it was written.
_SINGLE_QUOTED = re.compile(r"\s*(?:export\s+)?(?:'[^']+'|[^=]+?)\s*=\s*'")


class Variables(MarkedDict):
    """`env` in expressions. `asked` has each name that one looked for, which a resumed run must find unchanged."""

    def __init__(self, variables: Mapping[str, str], also_secret: Collection[str] = ()) -> None:
        super().__init__(variables)
        self.marks_by_key = {name: Mark.SECRET for name in variables if is_secret_name(name) or name in also_secret}
        self.asked: set[str] = set()

    def credentials(self) -> list[str]:
        """What a child might print, though no expression read it."""
        named = [text for name, text in dict.items(self) if name in self.marks_by_key and len(text) >= SHORTEST]
        return named + [password for text in dict.values(self) for password in passwords_in(text)]

    def __getitem__(self, key: str) -> str:
        self.asked.add(str(key))
        return str(super().__getitem__(key))

    def __contains__(self, key: object) -> bool:
        self.asked.add(str(key))
        return super().__contains__(key)


def environment(env_file: Path | None) -> dict[str, str]:
    """Ours, with what `env_file` adds to it if it exists. PWD is where the user stands, also when no shell set it."""
    ours = os.environ | {"PWD": os.getcwd()}
    if env_file is None or not (env_file.is_file() or env_file.is_fifo()):
        return ours
    return _variables(env_file.read_text(encoding="utf-8-sig")) | ours


def _variables(text: str) -> dict[str, str]:
    """`${NAME}` is filled in, except between single quotes, as in a shell."""
    from dotenv.main import with_warn_for_invalid_lines
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    if "\0" in text:
        raise UnicodeError("it has NUL bytes, as UTF-16 has")
    found: dict[str, str] = {}
    for statement in with_warn_for_invalid_lines(parse_stream(io.StringIO(text))):
        if statement.key is None or statement.value is None:
            continue
        if _SINGLE_QUOTED.match(statement.original.string):
            found[statement.key] = statement.value
        else:
            known = os.environ | found
            found[statement.key] = "".join(part.resolve(known) for part in parse_variables(statement.value))
    return found
