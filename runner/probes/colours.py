"""Programs' output as a terminal shows it, so that a line matches whether or not it was written in colour."""

import re
from collections.abc import Mapping

# A control sequence, such as a colour or "erase the line", or the choice of character set that `tput sgr0` writes.
_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\(B")
_ESCAPE = re.compile(r"\x1b|\\(x1b|033|u001b)", re.IGNORECASE)


def without_colours(text: str, form: object) -> str:
    """`form` is the `parse` that will read the text. A regex that spells out the codes is given them."""
    if isinstance(form, Mapping) and _ESCAPE.search(str(form["regex"])):
        return text
    return _CODES.sub("", text)
