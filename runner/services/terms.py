"""A service's `user`, `limits`, `image` and `container`, evaluated."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.expr import ExprError, Scope, render, render_text, size, to_text
from runner.process.limits import Limits
from runner.services.definition import ServiceDefinition
from runner.services.places.terms import ContainerTerms, Terms
from runner.spec.nodes import listed
from runner.spec.schema.checking import conform

NOTHING_TO_RUN = "without an `image`, a service needs `command` or `shell`"
NO_OWN_NETWORK = (
    "a run that has a service with `network: own` leaves the machine's network, which containers are on: "
    "leave out `image` or `network`"
)
_IMAGE = re.compile(r"\w[\w.:/@+-]*")
_OURS = {  # the engine's options that would take the container out of the runner's hands
    **dict.fromkeys(("--rm", "--restart", "--name", "--detach", "-d"), "the runner starts and removes the container"),
    **dict.fromkeys(("--network", "--net", "--publish", "-p", "--pod"), "it is on the machine's network"),
    **dict.fromkeys(("--memory", "-m", "--cpus"), "use `limits`"),
    **dict.fromkeys(("--user", "-u"), "use `user`"),
}


def evaluated(written: object, key: str, scope: Scope) -> Any:
    """The value of a service's `key`, which the schema has then accepted."""
    try:
        conform(value := render(written, scope), "service", key)
    except ExprError as error:
        raise error.at(written) from None
    return value


def terms_of(service: ServiceDefinition, scope: Scope, folder: Path) -> Terms:
    """`folder` is what the source of a mount is relative to."""
    return Terms(render_text(service.user, scope), limits_of(service, scope), container_of(service, scope, folder))


def limits_of(service: ServiceDefinition, scope: Scope) -> Limits:
    given = {key: value for key, value in evaluated(service.limits, "limits", scope).items() if value != ""}
    return Limits(float(given["cpu"]) if "cpu" in given else None, size(given["memory"]) if "memory" in given else None)


def image_of(service: ServiceDefinition, scope: Scope) -> str:
    """Empty for a bare process."""
    image = to_text(evaluated(service.image, "image", scope)).strip()
    if not image and not service.is_proxy and not service.launch.keys() & {"command", "shell"}:
        raise ExprError(NOTHING_TO_RUN).at(service.keys["image"])
    if image and not _IMAGE.fullmatch(image):
        raise ExprError(f"'{image}' is no image's name: write one like redis:7").at(service.image)
    return image


def engine_of(service: ServiceDefinition, scope: Scope) -> str:
    """Its other keys may read `self`, and so are not known as early."""
    written = service.container
    only = {"engine": written.get("engine", "")} if isinstance(written, Mapping) else written
    return to_text(evaluated(only, "container", scope).get("engine", ""))


def container_of(service: ServiceDefinition, scope: Scope, folder: Path) -> ContainerTerms | None:
    if not (image := image_of(service, scope)):
        return None
    keys = evaluated(service.container, "container", scope)
    try:
        mounts = [mount(text, folder) for text in map(to_text, listed(keys.get("mounts", []))) if text]
        return ContainerTerms(image, engine_of(service, scope), tuple(mounts), options(keys.get("options", [])))
    except ExprError as error:
        raise error.at(service.container) from None


def mount(text: str, folder: Path) -> str:
    source, *rest = text.split(":")
    source = os.path.abspath(folder / os.path.expanduser(source))
    if ":" in source or len(rest) > 2 or (rest and not os.path.isabs(rest[0])):
        raise ExprError(f"'{text}' is no mount: write a path, `path:/in/the/container`, or that with `:ro`")
    return ":".join([source, *(rest or [source])])


def options(written: list[object]) -> tuple[str, ...]:
    """Without a `--network=host`, which the runner gives too, and an engine takes only once."""
    words = (word for word in map(to_text, written) if word)
    kept = []
    for word in words:
        name, _, value = word.partition("=")
        if name in ("--network", "--net") and (value or next(words, "")) == "host":
            continue
        if name in _OURS:
            raise ExprError(f"`options` cannot have {name}: {_OURS[name]}")
        kept.append(word)
    return tuple(kept)
