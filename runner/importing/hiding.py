"""Taking credentials out of text. A marker of letters and digits holds each one's place until the text is written."""

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from runner.importing.fields import Spelling, credentials_in, fields_in, is_credential, spelling_of
from runner.masking.credentials import SHORTEST

ENV_PREFIX = "SCENARIO_"  # or a recorded field could name a variable that holds some other credential


@dataclass(frozen=True)
class Secret:
    param: str
    about: str

    @property
    def env(self) -> str:
        return ENV_PREFIX + self.param.upper()


class Hider:
    """`carried` gives the expression that reads a value from an earlier reply, if one does."""

    def __init__(self, carried: Callable[[str], str | None], taken: set[str]) -> None:
        self.secrets: dict[str, Secret] = {}  # by value
        self._carried, self._taken = carried, taken
        self._known: dict[str, tuple[str, re.Pattern[str]]] = {}  # by value: its name, and its spellings
        self._sources: list[str] = []
        self._nonce = f"Z{uuid.uuid4().hex}"
        self._marker = re.compile(rf"{self._nonce}(\d+)([puj])")

    def learn(self, name: str, value: str) -> None:
        """Look for it everywhere, if it is too long to be there by chance."""
        if len(value) >= SHORTEST and value not in self._known:
            self._known[value] = name, re.compile("".join(map(_spellings, value)))

    def whole(self, name: str, value: str, about: str, spelling: Spelling = Spelling.PLAIN) -> str:
        """The marker for a value."""
        source = self._carried(value)
        if not source:
            if value not in self.secrets:
                self.secrets[value] = Secret(self._new_param(name), about)
            source = f"params.{self.secrets[value].param}"
        self._sources.append(source)
        return f"{self._nonce}{len(self._sources) - 1}{spelling.value}"

    def within(self, text: str) -> str:
        """The text with a marker for each credential in it."""
        hidden, done = [], 0
        for field in fields_in(text):
            if is_credential(field.name, field.value) or any(credentials_in(field.value)):
                marker = self.whole(field.name, field.value, f"the field {_label(field.name)}", field.spelling)
                hidden += [text[done : field.span[0]], marker]
                done = field.span[1]
        return self._without_known("".join([*hidden, text[done:]]), spelling_of(text))

    def words_of(self, text: str) -> str:
        return self._marker.sub("", text)

    def template(self, text: str, escaped: Spelling = Spelling.PLAIN, *, in_url: bool = False) -> str:
        """The text as a scenario says it. `escaped` is the spelling that the runner will give it by itself."""

        def expression(marker: re.Match[str]) -> str:
            source, spelling = self._sources[int(marker[1])], Spelling(marker[2])
            is_from_a_reply = not source.startswith("params.")
            if spelling in (Spelling.PLAIN, escaped) or (in_url and is_from_a_reply):
                return f"${{{{ {source} }}}}"
            if spelling is Spelling.URL:
                return f"${{{{ {source} | urlencode | replace('/', '%2F') }}}}"
            return f"${{{{ ({source} | tojson)[1:-1] }}}}"

        return self._marker.sub(expression, literal(text))

    def _without_known(self, text: str, spelling: Spelling) -> str:
        for value in sorted(self._known, key=len, reverse=True):
            name, pattern = self._known[value]
            for spelled in dict.fromkeys(pattern.findall(text)):
                about = f"the value of {_label(name)}"
                if spelling.read(spelled) == value:
                    marker = self.whole(name, value, about, spelling)
                else:
                    marker = self.whole(name, spelled, about if spelled == value else f"{about}, escaped as recorded")
                pieces = re.split(rf"({self._nonce}\d+[puj])", text)
                text = "".join(each if n % 2 else each.replace(spelled, marker) for n, each in enumerate(pieces))
        return text

    def _new_param(self, name: str) -> str:
        stem = "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:40]
        stem = stem if stem[:1].isalpha() else f"secret_{stem}"
        taken = {each.replace("_", "") for each in (*self._taken, *(secret.param for secret in self.secrets.values()))}
        param, n = stem, 1
        while param.replace("_", "") in taken or hasattr(dict, param):
            n += 1
            param = f"{stem}_{n}"
        return param


def literal(text: str) -> str:
    """What a scenario must say to mean this very text."""
    return text.replace("${{", "${{ '${{' }}")


def _label(name: str) -> str:
    return re.sub(r"[^\w.\[\]-]", "_", name)[:60]


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    in_url = "".join(f"%(?:25)*{byte:02x}" for byte in character.encode(errors="replace"))
    units = character.encode("utf-16-be", errors="replace").hex()
    in_json = "".join(rf"\\u{units[n : n + 4]}" for n in range(0, len(units), 4))
    plus = r"|\+" if character == " " else ""
    return rf"(?:(?i:{in_url}|{in_json})|\\?{re.escape(character)}{plus})"
