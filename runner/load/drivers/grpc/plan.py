"""The runner's half of the `grpc` driver: find the method, and choose the engine."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

from runner.clients.calls import accepted_in, authority_in, check_call, description_in, requests_of, targets_of
from runner.clients.channels import CONNECT_TIMEOUT_S, explain, is_unix, open_channel
from runner.clients.tls import Tls
from runner.expr import ExprError, to_text
from runner.load.drivers.base import Planner, PlannerContext
from runner.load.plan import Work
from runner.load.template import Varying, unbound, varies
from runner.results.failures import SetupFailure
from runner.spec.names import Names
from runner.spec.nodes import listed, texts_under

ENGINES = {
    "fast": "runner.load.drivers.grpc.fast:FastDriver",
    "grpcio": "runner.load.drivers.grpc.general:GrpcioDriver",
}
STREAMED = "runner.load.drivers.grpc.streamed:StreamedDriver"


@dataclass(frozen=True)
class GrpcSettings:
    """`message` and `metadata` are bound documents."""

    targets: tuple[str, ...]
    tls: Tls | None
    description: bytes
    call: str
    message: object
    metadata: Mapping[str | Varying, object]
    accepted: frozenset[str]
    reads: frozenset[str] = frozenset()  # of the reply
    authority: str | None = None


class GrpcLoadResult(TypedDict):
    engine: Annotated[str, "The engine that ran: `fast` or `grpcio`."]


class GrpcPlanner(Planner[GrpcLoadResult]):
    schema = """
        doc: >
          gRPC calls of any of the four shapes; one call is one operation. `message` and `metadata` may read `op`.
          Status names are the `error_kinds`. A method that streams replies gives a reply in parts.
        required: [target, call]
        extends: grpc_call
        properties:
          target:
            doc: >
              `host:port` or `unix:PATH`, or a list of them. Each generator has one connection for each entry, and
              rotates over them, skipping one that is down.
            forms: {string: {}, array: {minItems: 1, items: {type: string}}}
          engine:
            doc: >
              `auto` is `fast`, the runner's own HTTP/2 client, for unary calls over TCP whose replies nothing reads,
              and `grpcio` for the rest.
            enum: [auto, fast, grpcio]
            default: auto
    """

    places = ("load", "mix_entry", "flow_step")
    reply_keys = ("value", "status_code", "headers")
    preload = ("runner.clients.descriptors:well_known_files",)

    _streams_replies: bool | None = None

    @property
    def in_parts(self) -> bool | None:
        """Only the method's description tells, which may have to come from the server."""
        return self._streams_replies

    def check(self, names: Names) -> None:
        if isinstance(self.node, Mapping):
            method = check_call(self.node, names)
            self._streams_replies = method.server_streams if method else None
            if method and names.known(self.node.get("engine")) == "fast":
                with names.reporting(self.node["engine"]):
                    _engine("fast", method.client_streams or method.server_streams, ())

    def input_files(self) -> Iterable[str]:
        return texts_under(self.node, "proto", "protoset")

    def describe(self) -> str:
        if not isinstance(self.node, Mapping):
            return f"gRPC {to_text(self.node)}"
        first, *others = map(to_text, listed(self.node["target"]))
        call = f"gRPC {to_text(self.node['call'])} at {first}"
        return f"{call} and {len(others)} more" if others else call

    def per_operation(self) -> Sequence[str]:
        return ("message", "metadata")

    async def prepare(self, value: Any, ctx: PlannerContext) -> Work:
        from runner.clients import descriptors, messages

        targets, tls = tuple(targets_of(value["target"], self.folder)), Tls.read(value.get("tls"), self.folder)
        message, metadata = value.get("message"), value.get("metadata") or {}
        if isinstance(metadata, Varying):
            raise ExprError("`metadata` must be a mapping as written: only its keys and values may read `op`").at(
                self.node
            )
        description = await asyncio.to_thread(description_in, value, self.folder) or await _reflect(targets, tls, value)
        method = descriptors.Api(description).method(value["call"])
        for one in requests_of(message, client_streams=method.client_streams):
            if varies(one):
                messages.check(method.request, unbound(one))
            else:
                messages.serialise(method.request, one)
        streams, reads = method.client_streams or method.server_streams, self.use.reads
        engine = _engine(value.get("engine", "auto"), streams, targets, reads_reply=bool(reads))
        ctx.result["engine"] = engine
        self.driver = STREAMED if method.server_streams else ENGINES[engine]
        settings = GrpcSettings(
            targets, tls, description, value["call"], message, metadata, accepted_in(value), reads, authority_in(value)
        )
        return Work(settings, targets, in_parts=method.server_streams)


def _engine(wanted: str, streams: bool, targets: Sequence[str], *, reads_reply: bool = False) -> str:
    if streams:
        obstacle = "this method streams"
    elif reads_reply:
        obstacle = "it keeps no reply for an `expect` or a flow to read"
    elif any(map(is_unix, targets)):
        obstacle = "a target is a Unix socket"
    else:
        return "grpcio" if wanted == "grpcio" else "fast"
    if wanted == "fast":
        raise ExprError(f"the fast engine makes unary calls over TCP, and {obstacle}: leave `engine` out")
    return "grpcio"


async def _reflect(targets: Sequence[str], tls: Tls | None, call: Mapping[str, Any]) -> bytes:
    """The description from the first target that can be reached."""
    import grpc

    from runner.clients.descriptors import split_call
    from runner.clients.messages import packed_types
    from runner.clients.reflection import Reflection
    from runner.load.drivers.grpc.requests import constant_metadata

    metadata = constant_metadata(call.get("metadata") or {})
    reasons = []
    for target in dict.fromkeys(targets):
        try:
            async with await open_channel(target, tls, move=True, authority=authority_in(call)) as channel:
                reflection = Reflection(channel, metadata, CONNECT_TIMEOUT_S)
                await reflection.add_service(split_call(call["call"])[0], packed_types(call.get("message")))
                return reflection.description
        except grpc.RpcError as error:
            reasons.append(f"{target}: {explain(error)}")
        except OSError as error:
            reasons.append(f"{target}: {str(error) or 'no answer'}")
    raise SetupFailure(f"cannot ask for the description of {call['call']}: {'; '.join(reasons)}")
