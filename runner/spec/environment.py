"""The variables that a scenario sees: the runner's own, and those of its `env_file`."""

import io
import os
import re
from pathlib import Path

# python-dotenv does not say how a value was quoted, so that is read from the statement as it was written.
_SINGLE_QUOTED = re.compile(r"\s*(?:export\s+)?(?:'[^']+'|[^=]+?)\s*=\s*'")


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
