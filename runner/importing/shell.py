"""Pasted commands as lists of words, quoted for bash or for Windows's cmd. What a shell would expand is refused."""

import re

from runner.spec.problems import BadInput

Commands = list[list[str]]

_IS_FOR_CMD = re.compile(r"""(?:[^'"]|"[^"]*")*?\s\^["\n]""")
_BASH = re.compile(
    r"""(?P<joined> \\[ \t]*\n | \\\Z )
      | (?P<space> [ \t\xa0]+ )
      | (?P<end> \n | ; | && | &(?=\s|\Z) )
      | '(?P<single> [^']* )'
      | \$'(?P<ansi> (?:[^'\\]|\\.)*+ )'
      | "(?P<double> (?:[^"\\]|\\.)*+ )"
      | \\(?P<escaped> . )
      | (?P<plain> [^\s\xa0'"\\$`;&|<>()]+ | \$(?![\w{(@*#?!$'"-]) )""",
    re.VERBOSE | re.DOTALL,
)
_AFTER_THE_COMMAND = re.compile(r"(?:#|\||\d?>)[^\n]*")  # a comment, or where the output goes
_EXPANSION = re.compile(r"`|\$[\w{(@*#?!$-]")
_ANSI_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{1,2}|u[0-9A-Fa-f]{1,4}|U[0-9A-Fa-f]{1,8}|[0-7]{1,3}|.)", re.DOTALL)
_ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_SURROGATE_PAIR = re.compile(r"\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|\\.", re.IGNORECASE | re.DOTALL)


def commands_in(text: str) -> Commands:
    """Raises BadInput. A message gives a line's number and not its text, which may hold a credential."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    commands = _for_cmd(text) if _IS_FOR_CMD.match(text) else _for_bash(text)
    return [words for words in commands if words]


def _for_bash(text: str) -> Commands:
    commands: Commands = [[]]
    at, in_word = 0, False
    while at < len(text):
        if not in_word and (rest := _AFTER_THE_COMMAND.match(text, at)):
            at = rest.end()
            continue
        token = _BASH.match(text, at)
        if not token or (token["double"] and _EXPANSION.search(re.sub(r"(?s)\\.", " ", token["double"]))):
            raise BadInput(f"line {text.count(chr(10), 0, at) + 1} of the command {_complaint(text[at:], bool(token))}")
        at, kind = token.end(), token.lastgroup or ""
        if kind == "end":
            commands.append([])
        if kind in ("end", "space"):
            in_word = False
        elif kind != "joined":
            if not in_word:
                commands[-1].append("")
            commands[-1][-1] += _unquoted(kind, token[kind])
            in_word = True
    return commands


def _complaint(rest: str, is_closed: bool) -> str:
    if not is_closed and rest.startswith(("'", '"', "$'")):
        return "has a quote that is not closed. To paste a command as it is, use --from-curl -"
    if rest[0] in '"$`':
        return (
            "has a variable, $(…) or a backtick, and nothing is evaluated here: write the value, or put it in "
            "single quotes to send those characters"
        )
    return f"has {rest[0]!r} outside quotes, where a shell would act on it: put the word in single quotes"


def _unquoted(kind: str, text: str) -> str:
    if kind == "double":
        return re.sub(r'\\([$`"\\])|\\\n', r"\1", text)
    if kind != "ansi":
        return text
    spelled = _ANSI_ESCAPE.sub(_ansi_character, _SURROGATE_PAIR.sub(_as_one_escape, text))
    return spelled.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _as_one_escape(found: re.Match[str]) -> str:
    """Firefox and Safari write an emoji as its two halves in UTF-16."""
    return f"\\U{ord(bytes.fromhex(found[1] + found[2]).decode('utf-16-be')):08x}" if found[1] else found[0]


def _ansi_character(found: re.Match[str]) -> str:
    kind, digits = found[1][0], found[1][1:]
    if kind in "uU" and digits:
        if (code := int(digits, 16)) > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            raise BadInput(f"the command has {found[0]}, which is no character")
        return chr(code)
    if kind in "01234567" or digits:
        byte = int(digits, 16) if kind == "x" else int(found[1], 8) & 0xFF
        return bytes([byte]).decode(errors="surrogateescape")
    if kind == "c":
        raise BadInput("the command has the escape \\c: write the character like \\x01")
    return _ANSI_LETTERS.get(kind, found[0])


def _for_cmd(text: str) -> Commands:
    """cmd takes out the carets, and then the program splits what is left. Browsers double every backslash."""
    text = re.sub(r'(?s)("[^"\n]*"?)|\^\n?(.?)', lambda found: found[1] or found[2], text)
    commands: Commands = [[]]
    in_word = in_quotes = False
    for token in re.findall(r'(?s)\\[\\"$`]|""|[^\\"\s&]+|.', text):
        if not in_quotes and (token.isspace() or token == "&"):
            in_word = False
            if token in "&\n":
                commands.append([])
            continue
        if not in_word:
            commands[-1].append("")
        in_word = True
        if token == '"':
            in_quotes = not in_quotes
        elif token != '""' or in_quotes:
            commands[-1][-1] += token[-1] if token[0] in '\\"' else token
    if in_quotes:
        raise BadInput("the command has a quote that is not closed")
    return commands
