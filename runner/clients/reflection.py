"""A description fetched from the server itself."""

from collections.abc import Iterable

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from runner.clients.descriptors import description_of, no_service, well_known_files
from runner.clients.exchange import Metadata
from runner.expr import ExprError

_VERSIONS = ("v1", "v1alpha")  # their messages are the same on the wire


class Reflection:
    """Gathers files from one server. `grpc.RpcError` says that it could not be asked, ExprError that it said no."""

    def __init__(self, channel: grpc.aio.Channel, metadata: Metadata, timeout_s: float) -> None:
        self._channel = channel
        self._metadata = tuple(metadata)
        self._timeout_s = timeout_s
        self._versions = list(_VERSIONS)
        self._files: dict[str, FileDescriptorProto] = {}

    @property
    def description(self) -> bytes:
        return description_of(self._files.values())

    async def add_service(self, service: str, types: Iterable[str] = ()) -> None:
        """`types` are those that a request packs in an Any, whose files the service need not import."""
        if not await self.add_symbol(service):
            listed = (await self._ask(list_services="*")).list_services_response.service
            names = [one.name for one in listed if not one.name.startswith("grpc.reflection.")]
            if service in names:
                raise ExprError(f"the server lists {service} but cannot describe it: give `proto` or `protoset`")
            raise ExprError(no_service(service, names))
        for name in types:
            await self.add_symbol(name)

    async def add_symbol(self, symbol: str) -> bool:
        """Whether the server knows the service or message."""
        if not await self._fetch(file_containing_symbol=symbol):
            return False
        # A server may send a file alone, or with everything that it imports.
        while missing := {name for file in self._files.values() for name in file.dependency} - self._files.keys():
            name = min(missing)
            await self._fetch(file_by_filename=name)
            if name not in self._files:
                if name not in well_known_files():
                    raise ExprError(f"the server cannot describe {name}, which is imported: give `proto` or `protoset`")
                self._files[name] = well_known_files()[name]
        return True

    async def _fetch(self, **question: str) -> bool:
        answer = await self._ask(**question)
        files = [FileDescriptorProto.FromString(one) for one in answer.file_descriptor_response.file_descriptor_proto]
        self._files |= {file.name: file for file in files}
        return bool(files)

    async def _ask(self, **question: str) -> ServerReflectionResponse:
        while self._versions:
            call = self._channel.unary_stream(  # one question a stream, which on the wire is a short two-way stream
                f"/grpc.reflection.{self._versions[0]}.ServerReflection/ServerReflectionInfo",
                ServerReflectionRequest.SerializeToString,
                ServerReflectionResponse.FromString,
            )(ServerReflectionRequest(**question), metadata=self._metadata, timeout=self._timeout_s)
            try:
                answer = await call.read()
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNIMPLEMENTED:
                    raise
                answer = None
            finally:
                call.cancel()
            if isinstance(answer, ServerReflectionResponse):
                return answer
            del self._versions[0]
        raise ExprError("the server has no gRPC reflection: describe the call with `proto` or `protoset`")
