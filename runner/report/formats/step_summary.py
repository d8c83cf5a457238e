"""GitHub's step summary. It is dropped whole if it is over 1 MiB, so the reports in it must share that room."""

import re
from pathlib import Path

from runner.spec.problems import BadInput

MAX_BYTES = 1_000_000
_KEPT_FOR_EACH = 20_000  # bytes, for a report that is still to come
_CUT = "\n\nThe rest is in results.md.\n\n"


def append(file: Path, report: str, to_come: int) -> None:
    """Add as much of `report` as leaves room for `to_come` more, and for later commands of the same step."""
    left = MAX_BYTES - (file.stat().st_size if file.exists() else 0)
    share = max(left // (to_come + 1), left - to_come * _KEPT_FOR_EACH)
    room = share * 3 // 4  # the rest is for later commands
    text = f"{report}\n".encode(errors="replace")
    if len(text) > room:
        start = _whole_blocks(text[: max(room - len(_CUT), 0)].decode(errors="ignore"))
        if not start:
            raise BadInput("it is full")
        text = (start + _CUT).encode()
    with file.open("ab") as summary:
        summary.write(text)


def _whole_blocks(markdown: str) -> str:
    """Up to the last line that leaves no code block or <details> open, which would swallow the next report."""
    lines = markdown.split("\n")[:-1]
    fence, depth, safe = "", 0, 0
    for count, line in enumerate(lines, 1):
        if fence:
            fence = "" if line.strip() == fence else fence
        elif opening := re.match(r"\s*(```+)[^`]*$", line):
            fence = opening[1]
        elif line.lstrip().startswith("<details"):
            depth += 1
        elif line.lstrip().startswith("</details"):
            depth -= 1
        if not fence and depth <= 0:
            safe = count
    return "\n".join(lines[:safe]).rstrip()
