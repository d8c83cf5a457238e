"""The tokens and cookies that a user has picked up, which the runner has never seen and so cannot mask."""

import re
from collections.abc import Collection, Iterator, Mapping

from runner.load.drivers.flow.nodes import is_secret_key
from runner.load.op import Op
from runner.masking.credentials import parts_of_header
from runner.masking.secrets import Secrets

SHORTEST_WORD = 16  # in a text that holds a token somewhere, any word this long may be it
_LONG_WORD = re.compile(rf"[\w.~+/=-]{{{SHORTEST_WORD},}}")
_SECRET_MEMBER = re.compile(r'"([^"\\]{1,64})"\s*:\s*"([^"\\]+)')  # in JSON that was not parsed, or was cut short


def secrets_of(request: Op, secret_names: Collection[str], reply: object, *, reply_is_secret: bool) -> Secrets:
    """`secret_names` are the steps and variables whose values are sent as a credential, or come from `open`."""
    texts = [*_texts(request.row, is_secret=False), *_texts(reply, is_secret=reply_is_secret)]
    for name, value in request.values.items():
        texts += _texts(value, is_secret=name in secret_names or is_secret_key(name))
    if request.browser:
        texts += request.browser.credentials()
    secrets = Secrets()
    secrets.learn(texts)
    return secrets


def _texts(value: object, *, is_secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            if key == "headers" and isinstance(item, Mapping):  # most of them hide nothing, whoever reads the reply
                yield from _texts(item, is_secret=False)
                yield from _LONG_WORD.findall(" ".join(map(str, item.values())) if is_secret else "")
            else:
                yield from _texts(item, is_secret=is_secret or is_secret_key(key))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, is_secret=is_secret)
    elif isinstance(value, str) and is_secret:
        yield from (value, *parts_of_header(value), *_LONG_WORD.findall(value))
    elif isinstance(value, str):
        yield from (text for key, text in _SECRET_MEMBER.findall(value) if is_secret_key(key))
