"""`runner stream`: one stream load from flags, as a scenario of one step."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from runner.cli.exits import FAILED, PASSED, SETUP_FAILED, exit_code
from runner.cli.output import say, tell
from runner.cli.stream_flags import DURATION, POSITIVE_DURATION, RATE, SIZE, GoCommand, as_typed, duration_text, flag
from runner.cli.stream_output import NOTHING_MEASURED, as_json, as_text, error_lines
from runner.expr import ExprError
from runner.load.drivers.stream.address import StoreAddress
from runner.load.drivers.stream.backend import NoSuchStream, StreamError
from runner.load.drivers.stream.plan import DEFAULTS, REQUEST_TIMEOUT
from runner.load.drivers.stream.store import Store, backend_file
from runner.results.failures import SetupFailure
from runner.spec.problems import BadInput

Flags = Mapping[str, Any]  # by name, as click has converted them

APPEND, READ = DEFAULTS["append"], DEFAULTS["read"]
COUNT = click.IntRange(min=1)
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)

STORE = [
    flag("-addr", "Seeds with commas: host:port, redis://…, nats://…; or path.py:Class.", str, required=True),
    flag("-json", "Print one JSON object in place of the summary."),
    flag("-retry-budget", "The limit on one operation, with its retries.", POSITIVE_DURATION, REQUEST_TIMEOUT),
    flag("-tls", "Connect with TLS. Each -tls-… flag implies it."),
    flag("-tls-ca", "The authority to trust, as PEM.", FILE),
    flag("-tls-cert", "The client's certificate, as PEM.", FILE),
    flag("-tls-key", "Its key.", FILE),
    flag("-tls-server-name", "The name to expect in the server's certificate.", str),
]
LOAD = [
    flag("-warmup", "Load flows for this long, and nothing counts.", DURATION, "10s"),
    flag("-duration", "The measured window.", POSITIVE_DURATION, "1m0s"),
    flag("-rate", "Operations per second for each stream; 0 is the closed loop.", RATE, 0),
    flag("-spread", "With -rate, give each stream a random phase."),
    flag("-drain", "The limit on finishing after the window.  [default: the retry budget + 5s]", DURATION),
    flag("-processes", "Generators on each machine. The streams are dealt among them.", COUNT, 1),
    flag("-cpus", "The CPUs for the generators, such as 0-3,6.", str),
    flag("-machines", "Machines of the cluster that share the streams.", click.IntRange(min=0)),
    flag("-cluster", "local, tcp://HOST:PORT, tls://HOST:PORT or k8s://NAMESPACE.", str, metavar="URL"),
    flag("-allow-saturated", "With -rate, print the numbers even if a generator used all of its core."),
    flag("-out", "Keep the run folder, with its reports and histograms, here.", click.Path(path_type=Path)),
]
IDS = click.argument("ids", metavar="STREAM_ID...", nargs=-1, required=True)


@click.group("stream")
def command() -> None:
    """Benchmark a stream store, with novabench's flags and JSON.

    The exit code is 1 if an operation failed or none was measured, and 3, with no numbers, if the load could not be
    set up.
    """


def _verb(*parameters: Any) -> Callable[[Callable[..., int]], click.Command]:
    def register(function: Callable[..., int]) -> click.Command:
        for parameter in reversed(parameters):
            function = parameter(function)
        return command.command(cls=GoCommand)(function)

    return register


@_verb(
    flag("-streams", "How many streams to create.", COUNT, APPEND["streams"]),
    flag("-window", "Appends in flight on each stream.", COUNT, APPEND["window"]),
    flag("-size", "The size of a record.", SIZE, APPEND["size"]),
    flag("-batch", "Records in one append.", COUNT, APPEND["batch"]),
    flag("-class", "The streams' storage class, such as express.", str, APPEND["class"]),
    flag("-keep", "Leave the streams, and print their ids."),
    *STORE,
    *LOAD,
)
def append(**flags: Any) -> int:
    """Create streams, write to them and delete them. Latency is from issue to durable ack."""
    return _measure("append", ("streams", "window", "size", "batch", "class", "keep"), flags)


@_verb(
    flag("-pattern", "From start to end and over again, or at random.", click.Choice(["seq", "random"]), "seq"),
    flag("-limit", "The most records in one read.", COUNT, READ["limit"]),
    flag("-window", "Reads in flight on each stream.", COUNT, READ["window"]),
    *STORE,
    *LOAD,
    IDS,
)
def read(**flags: Any) -> int:
    """Read ranges of streams that an `append -keep` left. Latency is for each read."""
    return _measure("read", ("ids", "pattern", "limit", "window"), flags)


@_verb(
    flag("-from", "Take the backlog first, or only new records.", click.Choice(["start", "tail"]), "start"),
    *STORE,
    *LOAD,
    IDS,
)
def subscribe(**flags: Any) -> int:
    """Follow streams. Latency is each record's lag, from its timestamp to its arrival."""
    if flags["rate"] or flags["spread"]:
        raise BadInput("a subscriber takes what comes, so -rate and -spread belong on the writer")
    return _measure("subscribe", ("ids", "from"), flags)


@_verb(*STORE, IDS)
def delete(**flags: Any) -> int:
    """Delete streams. One that is not there is an error, and the rest are still deleted."""
    ids = list(dict.fromkeys(flags["ids"]))
    try:
        store = Store.read(_store_keys(flags), Path.cwd(), flags["retry_budget"])
        failures = asyncio.run(_delete(store, ids))
    except ExprError as error:
        raise BadInput(str(error)) from None
    except (StreamError, SetupFailure) as error:
        tell(f"cannot use the stream store at {StoreAddress.parse(flags['addr'])}: {error}")
        return SETUP_FAILED
    for stream, failure in failures.items():
        tell(f"{stream} was not deleted: {failure}")
    if flags["json"]:
        left = [stream for stream, failure in failures.items() if not isinstance(failure, NoSuchStream)]
        config = {"addr": str(store.address), "streams": len(ids)}
        say(as_json("delete", config, {**NOTHING_MEASURED, "errors": len(failures)}, left))
    else:
        say(f"deleted {len(ids) - len(failures):,} of {len(ids):,}")
    return FAILED if failures else PASSED


async def _delete(store: Store, ids: Sequence[str]) -> dict[str, StreamError]:
    failures = {}
    async with store.opened() as backend:
        for stream in ids:
            try:
                await store.once(backend.delete(stream))
            except StreamError as error:
                failures[stream] = error
    return failures


def _store_keys(flags: Flags) -> dict[str, object]:
    tls = {name: flags[f"tls_{name}"] for name in ("ca", "cert", "key", "server_name") if flags[f"tls_{name}"]}
    keys = {"addr": flags["addr"]}
    if tls or flags["tls"]:
        keys["tls"] = tls or True
    return keys


def _measure(verb: str, own: Sequence[str], flags: Flags) -> int:
    from runner.cli.display import display
    from runner.engine.in_memory import run_document
    from runner.engine.running.signals import Interrupts

    try:
        address = StoreAddress.parse(flags["addr"])
        if address.kind == "python":
            backend_file(address, Path.cwd())
    except ExprError as error:
        raise BadInput(str(error)) from None
    keys = {name: flags[name] for name in own}
    config = _config(address, keys, flags)
    if (generators := config["machines"] * config["processes"]) > config["streams"]:
        tell(
            f"warning: only {config['streams']:,} of {generators:,} generators will have a stream: "
            "the streams are shared among all machines and processes, and not repeated on each"
        )
    document = {"name": f"stream-{verb}", "steps": _steps(verb, keys, flags)}
    interrupts = Interrupts()
    with interrupts.handled(), ExitStack() as stack:
        out = flags["out"] or stack.enter_context(interrupts.temporary_folder()) / "run"
        with display() as observer:
            results = run_document(
                document, out=out, observer=observer, interrupts=interrupts, cluster=flags["cluster"]
            )
        cell = results.cells[0] if results.cells else None
        load = {key: _whole_field(value, out) for key, value in cell.steps.get(verb, {}).items()} if cell else {}
        kept = load.get("streams", []) if keys.get("keep") else []
        if cell and cell.completed:
            if flags["json"]:
                for line in error_lines(load):
                    tell(f"errors: {line}")
            text = (as_json if flags["json"] else as_text)(verb, config, load, kept)
            say(text, kept=f"the kept streams are {' '.join(kept)}" if kept else "")
        else:
            tell(f"no numbers: {results.reason}")
            if kept:
                tell(f"kept: {' '.join(kept)}")
    return exit_code(results.status, interrupts.received)


def _steps(verb: str, keys: Mapping[str, Any], flags: Flags) -> list[object]:
    """The checks stand in for the load's own, whose messages advise keys that only a scenario has."""
    checks = [{"name": "No operation failed", "that": f"{verb}.errors == 0"}]
    if verb == "subscribe":
        checks.append({"name": "Records arrived in the window", "that": "subscribe.records > 0"})
    return [{"id": verb, "load": as_typed(_load(verb, keys, flags))}, {"assert": checks}]


def _load(verb: str, keys: Mapping[str, Any], flags: Flags) -> dict[str, object]:
    pacing = {"rate_per_stream": flags["rate"], "spread": flags["spread"]} if flags["rate"] else {}
    times = {"warmup": "warmup", "duration": "duration", "request_timeout": "retry_budget", "drain": "drain"}
    machines = flags["machines"]
    if machines is None:
        machines = 1 if flags["cluster"] else 0
    return {
        "stream": {"verb": verb, **_store_keys(flags), **keys, **pacing},
        **{key: duration_text(flags[name]) for key, name in times.items() if flags[name] is not None},
        **{key: flags[key] for key in ("processes", "cpus", "allow_saturated") if flags[key]},
        "machines": machines,
        "allow_errors": True,
    }


def _config(address: StoreAddress, keys: Mapping[str, Any], flags: Flags) -> dict[str, Any]:
    return {
        "addr": str(address),
        "streams": keys.get("streams") or len(keys["ids"]),
        **keys,
        **{name: flags[name] for name in ("rate", "spread", "processes")},
        "machines": flags["machines"] or 1,
        **{f"{name}_s": flags[name] for name in ("warmup", "retry_budget")},
    }


def _whole_field(value: object, folder: Path) -> Any:
    """A long field of a result, such as a thousand ids, is in a file of its own."""
    if isinstance(value, Mapping) and value.keys() == {"file", "bytes"}:
        return json.loads((folder / value["file"]).read_text())
    return value
