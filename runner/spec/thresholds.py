"""`--threshold NAME=VALUE`: a limit from the command line, which `run` and `judge` read alike."""

import json
from collections.abc import Collection

from runner.expr import number, to_text
from runner.expr.errors import suggest
from runner.expr.values import brief, is_list, is_number, kind
from runner.spec.problems import BadInput, Problem


def require_thresholds(given: Collection[str], known: Collection[str]) -> None:
    hints = {name: suggest(name, known) or ("" if known else ": there are none") for name in given if name not in known}
    if hints:
        raise BadInput([Problem(None, f"there is no threshold '{name}'{hint}") for name, hint in hints.items()])


def converted(name: str, text: str, old: object) -> object:
    """The value that `text` spells. It must be of the kind that the threshold has."""
    text = text.strip()
    if not text:
        raise BadInput(f"--threshold {name} was given an empty value")
    if isinstance(old, str):
        return text
    value: object = number(text)
    if value is None:
        value = _from_json(text)
    if old is not None and kind(value) != kind(old):
        form = "" if is_number(old) or isinstance(old, bool) else ", written as JSON"
        raise BadInput(f"--threshold {name} takes {kind(old)}{form}, not {brief(text)}")
    return value


def _from_json(text: str) -> object:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return value if is_list(value) or isinstance(value, bool | dict) else text


def replaced_basis(old: object, basis: str) -> str:
    """The basis explained the old value, and must not seem to vouch for the new one."""
    return f"Given with --threshold, in place of {'null' if old is None else to_text(old)} ({basis.strip()})"
