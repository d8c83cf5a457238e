"""Where each value stands in a bash script, so that the variable put in its place expands to literal text."""

import re
from enum import Enum, auto
from itertools import pairwise

from runner.expr import ExprError

HOLE = "\0"  # stands for an expression; no script can hold one
_BREAKS = " \t\n;&|()<>"
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|()<>])+)""")
_CASE = re.compile(r"case\s+[^\n]+?\s+in\b|esac\b")
_SEPARATOR = re.compile(r"[\n;]|&&|\|\|")
_ANSI = re.compile(r"\$'(?:\\.|[^'\\])*'?", re.DOTALL)
_MAX_DEPTH = 100


class ValuePlace(Enum):
    WORD = auto()  # bare, and a whole word
    BARE = auto()
    SINGLE = auto()
    ANSI = auto()  # in $'…'
    EXPANDED = auto()  # in double quotes or a here-document
    ARITHMETIC = auto()
    COMMENT = auto()

    def around(self, variable: str) -> str:
        if self in (ValuePlace.EXPANDED, ValuePlace.ARITHMETIC):
            return variable
        quoted = f'"{variable}"'
        # Nothing expands in single quotes, so they are closed before the variable and opened again after it.
        if self is ValuePlace.SINGLE:
            return f"'{quoted}'"
        if self is ValuePlace.ANSI:
            return f"'{quoted}$'"
        return quoted


class BashScript:
    """`places` has an entry for each HOLE. In `text`, a `$` or `\\` before one is escaped, so it stays a character.

    `code` is the source with its comments blanked. `holes` and `commands` give the offsets in it of each HOLE and
    of each pipeline.

    This follows only bash's quoting. Other mistakes in the script are left for bash to report.
    """

    def __init__(self, source: str) -> None:
        self.places: list[ValuePlace] = []
        self.holes = [at for at, char in enumerate(source) if char == HOLE]
        self.commands: list[tuple[int, int]] = []
        self.code = self._source = source
        self._at = 0
        self._depth = 0
        self._escapes: list[int] = []
        self._heredocs: list[re.Match[str]] = []
        self._code("")
        cuts = [0, *self._escapes, len(source)]
        self.text = "\\".join(source[start:end] for start, end in pairwise(cuts))

    def commands_around(self, at: int) -> list[str]:
        """The pipeline at an offset, and those that it is nested in."""
        return [self.code[start:end] for start, end in self.commands if start <= at < end]

    def _take(self, text: str) -> bool:
        found = self._source.startswith(text, self._at)
        if found:
            self._at += len(text)
        return found

    def _skip_to(self, end: int, place: ValuePlace) -> None:
        self.places += [place] * self._source.count(HOLE, self._at, end)
        self._at = end

    def _find(self, text: str, start: int) -> int:
        found = self._source.find(text, start)
        return len(self._source) if found < 0 else found

    def _code(self, closer: str) -> None:
        """Commands, up to `closer`."""
        source, cases, start = self._source, 0, self._at
        while self._at < len(source):
            char = source[self._at]
            starts_word = self._at == 0 or source[self._at - 1] in _BREAKS
            if starts_word and (keyword := _CASE.match(source, self._at)):
                cases = max(0, cases + (-1 if keyword[0] == "esac" else 1))
            if char == closer and not (cases and closer == ")"):  # a pattern of `case` also ends in )
                self._at += 1
                break
            if char == "#" and starts_word:
                end = self._find("\n", self._at)
                self.code = self.code[: self._at].ljust(end) + self.code[end:]
                self._skip_to(end, ValuePlace.COMMENT)
            elif char == HOLE and starts_word and source[self._at + 1 : self._at + 2] in _BREAKS:
                self._skip_to(self._at + 1, ValuePlace.WORD)
            elif self._take("<<<"):
                pass
            elif heredoc := _HEREDOC.match(source, self._at):
                if HOLE in heredoc[0]:
                    raise ExprError("a here-document's delimiter cannot be an expression")
                self._heredocs.append(heredoc)
                self._at = heredoc.end()
            elif separator := _SEPARATOR.match(source, self._at):
                self._at = separator.end()
                while char == "\n" and self._heredocs:
                    self._heredoc(self._heredocs.pop(0))
                self.commands.append((start, self._at))
                start = self._at
            elif self._take("(("):
                self._nested("))")
            elif not cases and self._take("("):
                self._nested(")")
            elif not self._quotes():
                self._piece(ValuePlace.BARE)
        self.commands.append((start, self._at))

    def _quotes(self, *, single: bool = True) -> bool:
        """Pass over a quoted text, and give whether one starts here."""
        if single and self._source[self._at] == "'":
            self._skip_to(self._find("'", self._at + 1) + 1, ValuePlace.SINGLE)
        elif single and (ansi := _ANSI.match(self._source, self._at)):
            self._skip_to(ansi.end(), ValuePlace.ANSI)
        elif self._take('"'):
            while self._at < len(self._source) and not self._take('"'):
                self._piece(ValuePlace.EXPANDED)
        else:
            return False
        return True

    def _piece(self, place: ValuePlace) -> None:
        """One character, or one whole expansion."""
        if self._source[self._at : self._at + 2] in (f"\\{HOLE}", f"${HOLE}"):
            self._escapes.append(self._at)
            self._at += 1
        elif self._take("\\"):
            self._at += 1
        elif not self._take("$$"):
            for opener, closer in (("$((", "))"), ("$(", ")"), ("`", "`"), ("${", "}")):
                if self._take(opener):
                    self._nested(closer, place)
                    return
            self._skip_to(self._at + 1, place)

    def _nested(self, closer: str, outside: ValuePlace = ValuePlace.BARE) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise ExprError(f"the script nests beyond the limit of {_MAX_DEPTH} levels: move it to a file")
        if closer == "))":
            unclosed = 2
            while unclosed and self._at < len(self._source):
                unclosed += {"(": 1, ")": -1}.get(self._source[self._at], 0)
                self._piece(ValuePlace.ARITHMETIC)
        elif closer == "}":
            while self._at < len(self._source) and not self._take("}"):
                if not self._quotes(single=outside is ValuePlace.BARE):
                    self._piece(ValuePlace.ARITHMETIC if outside is ValuePlace.ARITHMETIC else ValuePlace.BARE)
        else:
            self._code(closer)
        self._depth -= 1

    def _heredoc(self, opening: re.Match[str]) -> None:
        delimiter = re.sub(r"""['"\\]""", "", opening[2])
        tabs = r"\t*" if opening[1] else ""
        last = re.compile(rf"^{tabs}{re.escape(delimiter)}$", re.MULTILINE).search(self._source, self._at)
        end = last.end() if last else len(self._source)
        if delimiter == opening[2]:
            while self._at < end:
                self._piece(ValuePlace.EXPANDED)
        elif HOLE in self._source[self._at : end]:
            raise ExprError(
                f"a value cannot be placed in the quoted here-document {opening[0]}: "
                f"write <<{delimiter} without quotes, or use a `file` step"
            )
        else:
            self._at = end
