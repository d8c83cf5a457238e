"""`meter`: how much each Prometheus counter rose while a step ran."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from runner.expr import render, to_text
from runner.expr.library.parsers import ParseError
from runner.expr.shapes import ANY, BOOLEAN, Shape, list_of, record
from runner.probes.probe import Probe, Reader
from runner.probes.source import Subject, Unreadable
from runner.results.failures import Failure
from runner.services.instance import Instance
from runner.services.registry import Action
from runner.spec.names import Names
from runner.steps.base import Context
from runner.steps.targets import surroundings

_Series = tuple[str, tuple[tuple[str, str], ...]]
_STARTED: _Series = ("process_start_time_seconds", ())


class Increases:
    """The counters of one source, over any number of its lives."""

    def __init__(self) -> None:
        self.totals: dict[_Series, float] = {}
        self.lower_bound = False
        self._last: dict[_Series, float] = {}
        self._started: float | None = None
        self._gauges: set[_Series] = set()

    def begin(self, samples: Sequence[Mapping[str, Any]]) -> None:
        self.add(samples)
        self.totals = dict.fromkeys(self.totals, 0.0)

    def add(self, samples: Sequence[Mapping[str, Any]]) -> None:
        read = {(each["name"], tuple(sorted(each["labels"].items()))): each for each in samples}
        started = read[_STARTED]["value"] if _STARTED in read else None
        if started is not None and self._started is not None and abs(started - self._started) > 1:
            self.restarted(unread=True)
        self._started = started
        self.lower_bound = self.lower_bound or bool(self._last.keys() - read.keys())
        for series, sample in read.items():
            if sample["type"] not in ("counter", "untyped") or series in self._gauges:
                continue
            value, last = sample["value"], self._last.get(series, 0.0)
            if value < last and sample["type"] == "untyped" and not series[0].endswith("_total"):
                self._gauges.add(series)  # it does not say what it is, and a counter would not fall
                self.totals.pop(series, None)
                continue
            self.lower_bound = self.lower_bound or value < last
            self.totals[series] = self.totals.get(series, 0.0) + (value if value < last else value - last)
            self._last[series] = value

    def restarted(self, *, unread: bool) -> None:
        """The next reading counts from zero. `unread` says that the last life may have counted more than was seen."""
        self._last, self._started = {}, None
        self.lower_bound = self.lower_bound or unread


class Meter:
    def __init__(self, node: Mapping[str, Any], folder: Path) -> None:
        self._node = node
        self._probe = Probe({**node, "parse": "prometheus"}, folder)

    def check(self, names: Names) -> Shape:
        if self._node.get("parse", "prometheus") != "prometheus":
            names.problem(self._node["parse"], "a meter reads Prometheus text: remove `parse`")
        self._probe.check(names.at(self._node))
        return record(samples=list_of(ANY), lower_bound=BOOLEAN)

    async def start(self, ctx: Context[object]) -> None:
        self._ctx, self._around = ctx, surroundings(ctx)
        self._subjects = self._probe.subjects(self._around)
        self._counts = [Increases() for _ in self._subjects]
        self._ended: dict[int, Instance] = {}  # by the source's place: the instance that served it, and has ended
        for subject, counts in zip(self._subjects, self._counts, strict=True):
            if not self._down(subject):
                counts.begin(await self._read(subject))
        ctx.services.hooks.append(self._before)

    async def finish(self) -> dict[str, Any]:
        self._ctx.services.hooks.remove(self._before)
        totals: Counter[_Series] = Counter()
        for place, (subject, counts) in enumerate(zip(self._subjects, self._counts, strict=True)):
            ended = self._ended.get(place)
            if not (ended and (ended.ending or not ended.running)):
                if self._down(subject):  # it never ran, or ended by itself
                    counts.lower_bound = counts.lower_bound or bool(counts.totals)
                else:
                    counts.add(await self._read(subject))
            totals.update(counts.totals)
        if not totals:
            raise Failure("the meter read no counter")
        if lower_bound := any(counts.lower_bound for counts in self._counts):
            self._ctx.warn("a meter's source ended or may have reset its counters, so its figures are lower bounds")
        samples = [{"name": name, "labels": dict(labels), "value": value} for (name, labels), value in totals.items()]
        return {"samples": samples, "lower_bound": lower_bound}

    async def _read(self, subject: Subject | None) -> Any:
        async with Reader(self._probe, self._around, subject) as reader:
            try:
                return (await reader.read()).value
            except Unreadable as error:
                raise Unreadable(f"the meter cannot be read: {error}") from None

    async def _before(self, instances: Sequence[Instance], action: Action) -> None:
        """Read what would be lost with an instance."""
        for place, (subject, counts) in enumerate(zip(self._subjects, self._counts, strict=True)):
            owner = self._owner(subject, instances)
            if owner and not owner.ending:
                unread = True
                with suppress(Unreadable, ParseError):
                    if not owner.paused:
                        counts.add(await self._read(subject))
                        unread = action != "stop"
                if action == "signal":  # whether a reload resets the counters cannot be known
                    counts.lower_bound = True
                else:
                    counts.restarted(unread=unread)
                    self._ended[place] = owner

    def _down(self, subject: Subject | None) -> bool:
        owner = self._owner(subject, self._ctx.services.known())
        return owner is not None and not owner.running

    def _owner(self, subject: Subject | None, instances: Sequence[Instance]) -> Instance | None:
        """The one of `instances` whose counters these are: the one under `of`, or the one on the URL's port."""
        if subject:
            return next((instance for instance in instances if instance is subject), None)
        source = to_text(render(self._node[self._probe.sources[0]], self._around.scope))
        ports = {int(port) for port in re.findall(r":([0-9]{2,5})\b", source)}
        return next((each for each in instances if not each.link and ports & _ports_of(each)), None)


def _ports_of(instance: Instance) -> set[int]:
    ports = set(instance.ports.values())
    for member in instance.tree().members:
        with suppress(psutil.Error):
            listening = psutil.Process(member.pid).net_connections("tcp")
            ports |= {each.laddr.port for each in listening if each.status == psutil.CONN_LISTEN}
    return ports
