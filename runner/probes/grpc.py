"""The `grpc` source: the standard health check, or one call."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from runner.clients.calls import (
    accepted_in,
    authority_in,
    check_call,
    description_in,
    metadata_of,
    requests_of,
    targets_of,
)
from runner.clients.channels import CONNECT_TIMEOUT_S, explain, open_channel, status_name
from runner.clients.tls import Tls
from runner.probes.source import MAX_REPLY_BYTES, Reading, Source, Surroundings, TooLarge, Unreadable
from runner.results.failures import Failure
from runner.spec.names import Names
from runner.spec.nodes import key_of, texts_under

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from runner.clients.descriptors import Api, Method
    from runner.clients.reflection import Reflection

_CALL_KEYS = ("proto", "protoset", "message", "ok")


class GrpcSource(Source[object]):
    schema = """
        doc: >
          An address, for the standard health check, or one call. The value is the reply as data, or a list of them if
          the method streams its replies.
        forms: {string: {}, object: {is: probe_grpc}}
    """
    definitions = """
        probe_grpc:
          doc: One gRPC call, or without `call` the health check.
          required: [target]
          extends: grpc_call
          properties:
            service: {doc: The service whose health is asked for. The default is the whole server., type: string}
    """
    can_be_requested = True
    described_by = ("target", "call")
    _channel: Any = None
    _api: "Api | None" = None
    _reflection: "Reflection | None" = None
    _opened_for: object = None

    def check(self, names: Names) -> None:
        call = _long_form(self.node)
        if "call" in call and "service" in call:
            names.problem(key_of(call, "service"), "`service` is for the health check, so it cannot go with `call`")
        for key in _CALL_KEYS:
            if key in call and "call" not in call:
                names.problem(key_of(call, key), f"`{key}` needs a `call`")
        if isinstance(self.node, Mapping) or not isinstance(names.known(self.node), Mapping):
            check_call(call, names)

    def input_files(self) -> Iterable[str]:
        return texts_under(self.node, "proto", "protoset")

    async def read(self, around: Surroundings) -> Reading[object]:
        import grpc

        from runner.clients.exchange import NoReply

        call = _long_form(self.evaluated(around))
        (target,) = targets_of(call["target"], self.folder)
        what = f"{call.get('call', 'the gRPC health check')} at {target}"
        try:
            await self._open(target, call)
            return await (self._call(call) if "call" in call else self._health(call, what))
        except grpc.RpcError as error:
            if status_name(error) == "RESOURCE_EXHAUSTED" and f"vs. {MAX_REPLY_BYTES})" in error.details():
                raise TooLarge(f"the reply of {what}") from None
            lacks_health = status_name(error) == "UNIMPLEMENTED" and "call" not in call
            hint = "; the server has no health service, so give a `call`, or use `tcp`" if lacks_health else ""
            raise Unreadable(f"{what}: {explain(error)}{hint}") from None
        except (OSError, NoReply) as error:
            raise Unreadable(f"{what}: {str(error) or 'no answer'}") from None

    async def close(self) -> None:
        channel, self._channel = self._channel, None
        self._api = self._reflection = self._opened_for = None
        if channel:
            await channel.close()

    async def _open(self, target: str, call: Mapping[str, object]) -> None:
        wanted = (target, *map(call.get, ("tls", "authority", "call", "proto", "protoset", "import_paths")))
        if wanted != self._opened_for:
            await self.close()
            tls = Tls.read(call.get("tls"), self.folder)
            self._channel = await open_channel(
                target, tls, max_reply_bytes=MAX_REPLY_BYTES, move=True, authority=authority_in(call)
            )
            self._opened_for = wanted

    async def _health(self, call: Mapping[str, Any], what: str) -> Reading[object]:
        from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

        from runner.clients.exchange import HEALTH_CHECK, Exchange, headers_of

        request = HealthCheckRequest(service=call.get("service", "")).SerializeToString()
        replies: list[bytes] = []
        exchange = Exchange(self._channel, HEALTH_CHECK)
        done = await exchange([request], replies.append, metadata_of(call.get("metadata")), None)
        value = _decoded(HealthCheckResponse, replies[0], set())
        if value["status"] != "SERVING":
            raise Unreadable(f"{what}: {value['status']}")
        return Reading(value, 0, headers_of(await done.initial_metadata(), await done.trailing_metadata()))

    async def _call(self, call: Mapping[str, Any]) -> Reading[object]:
        import grpc

        from runner.clients.exchange import Exchange, headers_of
        from runner.clients.messages import serialise

        method = await self._method(call)
        messages = requests_of(call.get("message"), client_streams=method.client_streams)
        requests = [serialise(method.request, message) for message in messages]
        exchange = Exchange(
            self._channel, method.path, client_streams=method.client_streams, server_streams=method.server_streams
        )
        replies = _Replies(call["call"])
        try:
            done = await exchange(requests, replies.take, metadata_of(call.get("metadata")), None)
            code, headers = 0, headers_of(await done.initial_metadata(), await done.trailing_metadata())
            if "OK" not in accepted_in(call):
                raise Unreadable(f"{call['call']} at {call['target']}: OK, which is not in `ok`")
        except grpc.RpcError as error:
            if status_name(error) not in accepted_in(call):
                raise
            code, headers = error.code().value[0], headers_of(error.initial_metadata(), error.trailing_metadata())
        values = await self._values(call["call"], replies.taken)
        return Reading(values if method.server_streams else next(iter(values), None), code, headers)

    async def _method(self, call: Mapping[str, Any]) -> "Method":
        from runner.clients.descriptors import Api, split_call
        from runner.clients.messages import packed_types
        from runner.clients.reflection import Reflection

        if self._api is None:
            description = await asyncio.to_thread(description_in, call, self.folder)
            if description is None:
                self._reflection = Reflection(self._channel, metadata_of(call.get("metadata")), CONNECT_TIMEOUT_S)
                await self._reflection.add_service(split_call(call["call"])[0], packed_types(call.get("message")))
                description = self._reflection.description
            self._api = Api(description)
        return self._api.method(call["call"])

    async def _values(self, call: str, replies: Sequence[bytes]) -> list[object]:
        """The replies as data. The type in an Any is known only now, and may hold another."""
        from runner.clients.descriptors import Api

        asked: set[str] = set()
        while True:
            assert self._api
            unknown: set[str] = set()
            reply_class = self._api.method(call).reply
            values = [_decoded(reply_class, reply, unknown) for reply in replies]
            if self._reflection is None or unknown <= asked:
                return values
            for name in unknown - asked:
                await self._reflection.add_symbol(name)
            asked |= unknown
            self._api = Api(self._reflection.description)


class _Replies:
    def __init__(self, call: str) -> None:
        self.taken: list[bytes] = []
        self._call, self._size = call, 0

    def take(self, reply: bytes) -> None:
        self._size += len(reply) + 5  # with its prefix, or endless empty replies would never reach the limit
        if self._size > MAX_REPLY_BYTES:
            raise TooLarge(f"the reply of {self._call}")
        self.taken.append(reply)


def _long_form(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"target": value}


def _decoded(reply_class: "type[Message]", reply: bytes, unknown: set[str]) -> Any:
    from google.protobuf.message import DecodeError

    from runner.clients.messages import plain

    try:
        return plain(reply_class.FromString(reply), unknown)
    except DecodeError:
        name = reply_class.DESCRIPTOR.full_name
        raise Failure(f"the gRPC reply is not a {name}: check that the description is this server's") from None
