"""A probe: a source, `parse` and `select`, in the one form that `ready`, `scrape`, `wait` and `meter` share."""

import asyncio
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast

from runner.expr import ExprError, NeverRan, NoData, Scope, bare, render, seconds, to_text
from runner.expr.errors import suggest
from runner.expr.item_filters import BROKEN_ITEMS
from runner.expr.library.parsers import ParseError, parse, regex
from runner.expr.shapes import ANY, TEXT, Shape, either
from runner.expr.values import brief
from runner.probes.source import Reading, Source, Subject, Surroundings, Unreadable
from runner.probes.sources import SOURCES
from runner.results.failures import Failure
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, key_of
from runner.spec.schema.checking import conform

REQUEST_TIMEOUT = "10s"
EVERY = "50ms"

Form = str | Mapping[str, object]  # a `parse`: the name of a format, or a regex


def form_of(keys: Mapping[str, object], scope: Scope) -> Form:
    """The evaluated `parse`."""
    conform(form := render(keys.get("parse", "text"), scope), "parse")
    return cast(Form, form)


def check_parse(keys: Mapping[str, object], names: Names) -> Shape:
    node = keys.get("parse", "text")
    names.text(node)
    form = names.known(node)
    if isinstance(form, Mapping) and "regex" in form:
        with names.reporting(node):
            regex(to_text(form["regex"]))
    return TEXT if form == "text" else ANY


def duration(keys: Mapping[str, object], key: str, default: str, scope: Scope) -> float:
    try:
        conform(value := render(keys.get(key, default), scope), "positive_duration")
    except ExprError as error:
        raise error.at(keys.get(key)) from None
    return seconds(value)


def source_for(probe: Mapping[str, Any], folder: Path) -> Source[Any] | None:
    """Its paths are relative to the file that has the source, which for a named probe may not be the step's."""
    key = next((key for key in probe if key in SOURCES), None)
    return SOURCES[key](str(key), probe, folder_of(key, folder)) if key else None


def _check_since(step_id: str, source: Source[Any] | None, names: Names) -> None:
    if not (source and source.takes_since):
        takers = " or ".join(f"`{key}`" for key in SOURCES.own if SOURCES[key].takes_since)
        names.problem(step_id, f"`since` is for a {takers}")
    elif step_id not in names.steps and step_id not in names.shapes:
        names.problem(step_id, f"no earlier step has the id '{step_id}'{suggest(step_id, names.steps)}")


class Probe:
    def __init__(self, node: Mapping[str, Any], folder: Path) -> None:
        self.node, self.folder = node, folder
        self.sources = [str(key) for key in node if key in SOURCES]

    def describe(self) -> str:
        source = source_for(self.node, self.folder)
        return f"{source.key} {source.describe()}" if source else ""

    def input_files(self) -> Iterable[str]:
        source = source_for(self.node, self.folder)
        return source.input_files() if source else ()

    @property
    def bare_keys(self) -> tuple[str, ...]:
        return ("select", "until", *(key for name in self.sources for key in SOURCES[name].bare_keys))

    def check(self, names: Names, *, optional: bool = False) -> Shape:
        """Report what is wrong, also with an `until`, and give the shape of one reading's value."""
        node = self.node
        if "probe" in node:  # the name could not be replaced by its keys, which has been reported
            return ANY
        names.text([node.get(key) for key in ("request_timeout", "every", "timeout", "within")])
        if "of" in node:
            names.service(node["of"])
            names = names.plus(self=self.instance_shape(names))
        if len(self.sources) > 1:
            first, second = self.sources[:2]
            names.problem(key_of(dict(node), second), f"a probe has one source, not both `{first}` and `{second}`")
        source = source_for(node, self.folder)
        shape = ANY
        if source is None:
            is_bare_condition = "until" in node and not node.keys() & {"parse", "select"}
            if not (optional and is_bare_condition):
                names.problem(node, f"a probe needs one of {', '.join(SOURCES.own)}")
        else:
            source.check_expressions(names)
            shape = source.check(names) or source.result_shape()
            if source.takes_parse():
                shape = check_parse(node, names)
            elif "parse" in node:
                names.problem(key_of(dict(node), "parse"), f"`{source.key}` gives data, so it takes no `parse`")
            if "select" in node:
                shape = names.plus(value=shape).bare(node["select"])
        if "since" in node:
            _check_since(node["since"], source, names)
        if "until" in node:
            (names.plus(value=shape) if source else names).condition(node["until"])
        return shape

    def instance_shape(self, names: Names) -> Shape:
        services = names.shapes["services"].keys or {}
        target = names.known(self.node["of"])
        shape = services.get(target, ANY) if isinstance(target, str) and target is not UNKNOWN else ANY
        return either([shape.item or shape])

    def subjects(self, around: Surroundings) -> list[Subject | None]:
        """The instances under `of`, running or not, or else None alone."""
        return list(around.subjects.find(render(self.node["of"], around.scope))) if "of" in self.node else [None]


class Reader:
    """Reads a probe, for one instance if it is given one. `value` is the latest reading's, and `obstacle` why not."""

    def __init__(
        self, probe: Probe, around: Surroundings, subject: Subject | None = None, *, bounded: bool = True
    ) -> None:
        self.node, self.subject = probe.node, subject
        self.around = replace(around, scope={**around.scope, "self": subject.view}) if subject else around
        self.source = source_for(probe.node, probe.folder)
        self.value: object = None
        self.was_read = False
        self.obstacle = "it gave no answer"
        bounded = bounded or "request_timeout" in self.node
        self._limit = duration(self.node, "request_timeout", REQUEST_TIMEOUT, around.scope) if bounded else None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.source:
            await self.source.close()

    async def read(self, *, refusals: bool = False) -> Reading[Any]:
        """Raises Unreadable, or ParseError or NoData for what was read. `refusals` lets an error status pass."""
        assert self.source
        try:
            async with asyncio.timeout(self._limit):
                reading = await self.source.read(self.around)
        except TimeoutError:
            raise Unreadable(f"no answer in {self._limit:g} s; `request_timeout` sets that limit") from None
        except ConnectionError as error:
            raise Unreadable(f"{self.source.key}: {str(error) or type(error).__name__}") from None
        if not isinstance(reading, Reading):
            raise Failure(f"the probe `{self.source.key}` must return Reading(value), not {type(reading).__name__}")
        if inspect.isawaitable(reading.value):
            raise Failure(f"the probe `{self.source.key}` gave a value that it has not awaited")
        if reading.refusal and not refusals:
            raise Unreadable(reading.refusal)
        value = reading.value
        try:
            if self.source.gives_text:
                value = parse(value, form_of(self.node, self.around.scope))
            if "select" in self.node:
                value = bare(self.node["select"]).evaluate({**self.around.scope, "value": value})
        except ExprError as error:
            if not reading.refusal:
                raise error.at(self.node.get("parse" if isinstance(error, ParseError) else "select")) from None
            value = None  # an error page is seldom in the form of the answer
        return replace(reading, value=value)

    async def met(self) -> bool:
        """Read once, and say whether `until` holds. What cannot be read or computed yet does not."""
        observed: dict[str, object] = {}
        scope = self.around.scope
        try:
            if self.source:
                self.value = (await self.read()).value
                scope = {**scope, "value": self.value}
            self.was_read = True
            if "until" not in self.node or bare(self.node["until"]).holds(scope, observed):
                return True
            read = [f"{name} = {to_text(value)}" for name, value in observed.items() if isinstance(value, int | float)]
            read += [f"{name} = {brief(value)}" for name, value in observed.items() if name.startswith(BROKEN_ITEMS)]
            self.obstacle = f"`{bare(self.node['until']).source}` was false"
            if read:
                self.obstacle += f" ({', '.join(read)})"
        except NeverRan:
            raise
        except (Unreadable, ParseError, NoData) as error:
            self.obstacle = str(error)
        except ExprError as error:
            raise error.at(self.node.get("until")) from None
        return False
