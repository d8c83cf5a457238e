"""The values in a scenario that stand where the schema says `secret: true`, which it spells `writeOnly`."""

from collections.abc import Iterator, Mapping

from runner.spec.schema.forms import forms_under, root_forms
from runner.spec.schema.shorthand import Schema

_LOGIN_KEYS = ("user", "username", "access_key")


def secret_arguments(root: object) -> Iterator[str | float]:
    """Each text or number as it is written. `root` has been through the schema check, which loads its plugins."""
    return _search(root, root_forms())


def _search(node: object, forms: list[Schema]) -> Iterator[str | float]:
    if any(form.get("writeOnly") for form in forms):
        yield from _scalars(node)
    elif forms and isinstance(node, Mapping):
        # A password that is also the user's name, such as `minioadmin`, hides nothing.
        logins = [node[key] for key in _LOGIN_KEYS if key in node]
        for key, item in node.items():
            if key in _LOGIN_KEYS or item not in logins:
                yield from _search(item, forms_under(forms, str(key)))
    elif forms and isinstance(node, list):
        of_items = forms_under(forms, 0)
        for item in node:
            yield from _search(item, of_items)


def _scalars(node: object) -> Iterator[str | float]:
    if isinstance(node, Mapping | list):
        for item in node.values() if isinstance(node, Mapping) else node:
            yield from _scalars(item)
    elif isinstance(node, str | int | float) and not isinstance(node, bool):
        yield node
