"""Values as they may be written down: plain JSON, with secrets masked."""

import json
import math
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from runner.expr import Missing
from runner.expr.values import is_list

MASK = "***"


class Secrets:
    """The texts to keep out of everything that the runner writes."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        self.add(texts)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            for part in {text, text.strip(), *(line for line in text.splitlines() if len(line) > 7)}:
                if part.strip():  # also as it is spelled once quoted in a message, a command or a URL
                    self._texts |= {part, json.dumps(part)[1:-1], repr(part)[1:-1], shlex.quote(part)}
                    self._texts |= {quote(part, safe="", errors="replace"), quote_plus(part, errors="replace")}
        if self._texts:
            self._pattern = re.compile("|".join(map(re.escape, sorted(self._texts, key=len, reverse=True))))

    def mask(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._pattern else str(text)

    def plain(self, value: Any) -> Any:
        """`value` as JSON data. NaN and infinity become null.

        Bulk data offers `stored()`, the name of its file, and a step's result `written()`, the part that is no secret.
        """
        if isinstance(value, str | Path):
            return self.mask(str(value))
        if value is None or isinstance(value, Missing):
            return None
        if isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            if getattr(value, "text", str(value)) in self._texts:
                return MASK
            return value if isinstance(value, int) else float(value) if math.isfinite(value) else None
        if hasattr(value, "stored"):
            return value.stored()
        if isinstance(value, Mapping):
            value = value.written() if hasattr(value, "written") else value
            return {self._key(str(key)): self.plain(item) for key, item in value.items()}
        if is_list(value):
            return [self.plain(item) for item in value]
        return f"<{len(value)} bytes>" if isinstance(value, bytes) else self.mask(str(value))

    def _key(self, key: str) -> str:
        """A short secret such as `ok` must not rename the keys that scripts read."""
        return self.mask(key) if len(key) > 20 or (len(key) > 7 and key in self._texts) else key
