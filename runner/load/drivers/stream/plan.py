"""The runner's half of the `stream` driver: it checks the keys, and creates, validates and deletes streams."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from runner.expr import ExprError, Scope, render, to_text
from runner.expr.shapes import TEXT, Shape, list_of, record
from runner.expr.units import seconds, size
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.drivers.stream.address import StoreAddress, without_credentials
from runner.load.drivers.stream.backend import Backend, NoSuchStream, StreamError
from runner.load.drivers.stream.driver import StreamSettings
from runner.load.drivers.stream.ledger import Appended
from runner.load.drivers.stream.owned import OwnedStreams
from runner.load.drivers.stream.store import Store, backend_file
from runner.load.plan import Lanes, Work
from runner.results.failures import SetupFailure
from runner.results.load import SubscriberKeys
from runner.spec.names import UNKNOWN, Names
from runner.spec.nodes import folder_of, key_of, listed, texts_under

DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "append": {
        "streams": 1,
        "window": 32,
        "size": "4KiB",
        "batch": 1,
        "class": "standard",
        "keep": False,
        "discard": False,
    },
    "read": {"ids": None, "pattern": "seq", "limit": 100, "window": 1},
    "subscribe": {"ids": None, "from": "start"},
}
PACING = ("rate_per_stream", "spread")  # they may stand with the driver's keys, or beside `duration`
_DESCRIBED = ("streams", "window", "size", "batch", "rate_per_stream")
REQUEST_TIMEOUT = "10s"
MAX_APPEND_BYTES = 256 << 20
MAX_IN_FLIGHT = 100_000
NAMED_STREAMS = 64  # in a progress line
DRIVER_CLASSES = {"append": "Appender", "read": "StreamReader", "subscribe": "Subscriber"}


class StreamLoadResult(SubscriberKeys):
    streams: Annotated[list[str], "The streams' ids."]


class StreamPlanner(Planner[StreamLoadResult]):
    schema = """
        doc: Append to, read or subscribe to the streams of a stream store.
        is: load_stream
        literal: true
    """
    definitions = """
        load:
          properties:
            rate_per_stream:
              doc: "For a `stream` load, in place of `rate`; it may also stand under `stream`."
              is: stream_rate
            spread:
              doc: "For a `stream` load, with `rate_per_stream`; it may also stand under `stream`."
              type: boolean

        stream_rate: {doc: Operations per second for each stream., type: number, minimum: 0, maximum: 100000000}

        load_stream:
          doc: One verb on a stream store. In flight are at most `window` operations for each stream.
          required: [addr, verb]
          properties:
            addr:
              doc: >
                The store, as a list of seeds or with commas: `host:port` or `grpc://` for stream.proto, `redis://`, `nats://`,
                or `path.py:Class` for your own backend. Options follow a `?`.
              forms: {string: {}, array: {minItems: 1, items: {type: string}}}
            verb: {doc: What to measure., enum: [append, read, subscribe]}
            tls: {doc: Connect with TLS., is: tls}
            streams:
              doc: "`append`: how many fresh streams to create."
              type: integer
              minimum: 1
              maximum: 10000
              default: 1
            window:
              doc: "For each stream, the appends in flight (default 32) or the readers (default 1)."
              type: integer
              minimum: 1
              maximum: 100000
            size: {doc: "`append`: the size of one record. An audit needs at least 12 bytes.", is: size, default: 4KiB}
            batch:
              doc: "`append`: the records in one operation."
              type: integer
              minimum: 1
              maximum: 100000
              default: 1
            class:
              doc: "`append`: the streams' storage class, such as `express`. Redis and NATS have none."
              type: string
              minLength: 1
              default: standard
            keep: {doc: "`append`: leave the streams. Otherwise they are deleted at the cell's end.", type: boolean}
            discard:
              doc: "`append`: delete the streams as soon as the load ends, so that they do not burden later loads."
              type: boolean
            ids: {doc: "`read` and `subscribe`: the streams, such as the `streams` of an append load.", is: texts}
            pattern:
              doc: "`read`: from the start to the end and over again, or each time from a random position."
              enum: [seq, random]
              default: seq
            limit:
              doc: "`read`: the most records in one operation."
              type: integer
              minimum: 1
              maximum: 100000
              default: 100
            from:
              doc: "`subscribe`: take the backlog first, or only new records."
              enum: [start, tail]
              default: start
            rate_per_stream:
              doc: >
                In place of `rate`: operations per second for each stream, all at the same instants. 0 is the closed
                loop.
              is: stream_rate
            spread: {doc: Give each stream's schedule a random phase within its interval., type: boolean}
    """
    early_keys = ("streams",)
    has_lanes = True
    places = ("load",)

    def __init__(self, node: Any, load: Mapping[str, Any], folder: Path) -> None:
        super().__init__(node, load, folder)
        self._settings: StreamSettings | None = None
        self._discard: OwnedStreams | None = None

    def check(self, names: Names) -> Shape | None:
        if not isinstance(self.node, Mapping):
            return None
        names.text([self.load[key] for key in PACING if key in self.load])
        if names.certain and (addr := names.known(self.node["addr"])) is not UNKNOWN:
            with names.reporting(self.node["addr"]):
                if (address := StoreAddress.parse(addr)).kind == "python" and "${{" not in str(self.node["addr"]):
                    backend_file(address, folder_of(self.node, self.folder))
        if (verb := names.known(self.node["verb"])) not in list(DEFAULTS):
            return None
        for node, problem in self._misplaced(verb, self.node):
            names.problem(node, problem)
        return None if verb == "subscribe" else record(streams=list_of(TEXT))

    def input_files(self) -> Iterable[str]:
        return texts_under(self.node, "addr")

    def describe(self) -> str:
        if not isinstance(self.node, Mapping):
            return to_text(self.node)
        where = ",".join(map(to_text, listed(self.node["addr"])))
        try:
            where = without_credentials(where).partition("?")[0] if "${{" in where else str(StoreAddress.parse(where))
        except ExprError:
            where = "?"
        verb = self.node["verb"]
        action = f"{verb} to {where}" if verb in ("append", "subscribe") else f"{verb} from {where}"
        given = ", ".join(f"{key}: {to_text(self.node[key])}" for key in _DESCRIBED if key in self.node)
        return f"{action} ({given})" if given else action

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        verb = value["verb"]
        for node, problem in self._misplaced(verb, value):
            raise ExprError(problem).at(node)
        value = {**DEFAULTS[verb], **render({k: self.load[k] for k in PACING if k in self.load}, ctx.scope), **value}
        budget_s = seconds(render(self.load.get("request_timeout", REQUEST_TIMEOUT), ctx.scope))
        try:
            store = Store.read(value, folder_of(self.node, self.folder), budget_s)
        except ExprError as error:
            raise error.at(self.node) from None
        store = replace(store, proxied=_is_proxied(store.address, ctx.scope))
        self.preload = (store.backend_module,)
        lanes = self._lanes(value)
        if lanes.rate and ("search" in self.load or render(self.load.get("rate"), ctx.scope)):
            raise ExprError("`rate_per_stream` stands in place of `rate` or `search`: keep one").at(self.node)
        if "concurrency" in self.load:
            ctx.warn("`concurrency` has no effect on a stream load, which has `streams` times `window` in flight")
        self.driver = f"runner.load.drivers.stream.driver:{DRIVER_CLASSES[verb]}"
        try:
            async with store.opened() as backend:
                if verb == "append":
                    self._settings = await self._create(store, backend, value, ctx)
                else:
                    self._settings = await _validate(store, backend, value)
        except StreamError as error:
            raise SetupFailure(f"cannot use the stream store at {store.address}: {error}") from None
        ctx.result["streams"] = list(self._settings.streams)
        return Work(self._settings, (str(store.address),), lanes)

    async def finish(self, summaries: Sequence[Any], ctx: PlannerContext) -> None:
        settings = self._settings
        assert settings
        if self._discard:
            await self._discard.delete()
        elif settings.verb == "append":
            appended = Appended(settings.store, settings.size, settings.seed, {name: {} for name in settings.streams})
            for summary in filter(None, summaries):
                for stream, (producer, written) in summary.items():
                    appended.streams[stream][producer] = written
            ctx.keep(appended)
        elif settings.verb == "subscribe" and not ctx.result.get("records"):
            ctx.warn(
                "no record arrived in the measured window: run a writer beside the subscriber, "
                "or to measure catching up with a backlog use no warmup"
            )

    def _misplaced(self, verb: str, keys: Mapping[str, object]) -> list[tuple[object, str]]:
        allowed = {"addr", "verb", "tls", *DEFAULTS[verb]}
        if verb != "subscribe":
            allowed.update(PACING)
        found: list[tuple[object, str]] = [
            (key, f"`{key}` does not go with `verb: {verb}`, which takes {', '.join(DEFAULTS[verb])}")
            for key in keys
            if key not in allowed
        ]
        if "ids" in allowed and "ids" not in keys:
            found.append((self.node, f"`verb: {verb}` needs `ids`, such as the `streams` of an append load"))
        if keys.get("keep") is True and keys.get("discard") is True:
            found.append((self.node, "`keep` and `discard` contradict each other: drop one"))
        for key in self.load:
            if verb == "subscribe" and key in ("rate", "search", "count", "stages", "arrivals", *PACING):
                found.append((key, f"a subscriber takes what comes, so it has no `{key}`"))
            elif key in PACING and key in keys:
                found.append((key_of(dict(self.load), key), f"`{key}` is given twice: keep one"))
        return found

    def _lanes(self, value: Mapping[str, Any]) -> Lanes:
        count = value["streams"] if value["verb"] == "append" else len(stream_ids(value["ids"]))
        rate, spread, window = value.get("rate_per_stream") or 0, value.get("spread", False), value.get("window", 1)
        problem = None
        if not count:
            problem = "`ids` is empty: give the streams to use"
        elif not isinstance(rate, int | float) or rate < 0 or not isinstance(spread, bool):
            problem = "`rate_per_stream` must be a number of 0 or more, and `spread` true or false"
        elif count * window > MAX_IN_FLIGHT:
            problem = (
                f"{count:,} streams with a `window` of {window:,} is over the limit of {MAX_IN_FLIGHT:,} in flight"
            )
        elif value["verb"] == "append" and size(value["size"]) * value["batch"] > MAX_APPEND_BYTES:
            problem = f"`size` times `batch` is over the limit of {MAX_APPEND_BYTES >> 20} MiB for one append"
        if problem:
            raise ExprError(problem).at(self.node)
        return Lanes(int(count), int(window), rate or None, spread, pushed=value["verb"] == "subscribe")

    async def _create(
        self, store: Store, backend: Backend, value: Mapping[str, Any], ctx: PlannerContext
    ) -> StreamSettings:
        owned = OwnedStreams(store, ctx.warn)
        ctx.own(owned.delete)
        storage_class = to_text(value["class"])
        if storage_class != "standard" and not backend.has_classes:
            ctx.warn(
                f"a {store.address.kind} store has no storage classes, so `class: {storage_class}` changes nothing"
            )
        streams = await owned.create(backend, int(value["streams"]), storage_class)
        named = " ".join(streams[:NAMED_STREAMS])
        if len(streams) > NAMED_STREAMS:
            named += f" and {len(streams) - NAMED_STREAMS:,} more"
        ctx.note(f"streams: {named}")
        if value["keep"]:
            owned.release()
        elif value["discard"]:
            self._discard = owned
        settings = StreamSettings(store, "append", streams)
        return replace(settings, size=size(value["size"]), batch=int(value["batch"]), seed=secrets.randbits(32))


def _is_proxied(address: StoreAddress, scope: Scope) -> bool:
    """By port, since loopback has several names."""
    instances = [each for service in scope.get("services", {}).values() for each in listed(service)]
    ports = {str(each["ports"]["proxy"]) for each in instances if "proxy" in each.get("ports", {})}
    return any(seed.rpartition(":")[2] in ports for seed in address.seeds)


def stream_ids(value: object) -> tuple[str, ...]:
    return tuple(to_text(item) for item in listed(value))


async def _validate(store: Store, backend: Backend, value: Mapping[str, Any]) -> StreamSettings:
    streams, bounds = stream_ids(value["ids"]), []
    for stream in streams:
        try:
            bounds.append(await store.once(backend.bounds(stream)))
        except NoSuchStream:
            raise SetupFailure(
                f"there is no stream '{stream}' at {store.address}: give the id of one that an append has kept"
            ) from None
        if value["verb"] == "read" and bounds[-1][0] >= bounds[-1][1]:
            raise SetupFailure(f"the stream '{stream}' at {store.address} is empty: append to it first")
    settings = StreamSettings(store, value["verb"], streams, tuple(bounds))
    if value["verb"] == "read":
        return replace(settings, random=value["pattern"] == "random", limit=int(value["limit"]))
    return replace(settings, from_tail=value["from"] == "tail")
