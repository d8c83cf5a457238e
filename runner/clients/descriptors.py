"""What a gRPC server offers, from .proto files or a protoset. A description is a serialised FileDescriptorSet."""

import functools
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError, Message

from runner.expr import ExprError
from runner.expr.errors import suggest
from runner.expr.values import brief

_WELL_KNOWN = ("any", "descriptor", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers")


@dataclass(frozen=True)
class Method:
    path: str
    request: type[Message]
    reply: type[Message]
    client_streams: bool
    server_streams: bool


class Api:
    """The services and messages of one description, apart from any other's. Mistakes raise ExprError."""

    def __init__(self, description: bytes) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        self._files = well_known_files() | {file.name: file for file in files_in(description)}
        for name in self._files:
            self._add(name)

    def method(self, call: str) -> Method:
        service, name = split_call(call)
        services = {
            found.full_name: found
            for file in self._files
            for found in self._pool.FindFileByName(file).services_by_name.values()
        }
        if service not in services:
            raise ExprError(no_service(service, services)).at(call)
        methods = services[service].methods_by_name
        if name not in methods:
            raise ExprError(f"{service} has no method '{name}'{suggest(name, methods)}").at(call)
        found = methods[name]
        request, reply = map(message_factory.GetMessageClass, (found.input_type, found.output_type))
        return Method(f"/{service}/{name}", request, reply, found.client_streaming, found.server_streaming)

    def message(self, name: str) -> type[Message]:
        """The class of the message with this full name."""
        try:
            return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(name))
        except KeyError:
            raise ExprError(f"there is no message type '{name}'") from None

    def _add(self, name: str) -> None:
        if name in self._added:
            return
        self._added.add(name)
        for needed in self._files[name].dependency:
            if needed not in self._files:
                raise ExprError(f"{name} imports {needed}, which is missing: build a protoset with --include_imports")
            self._add(needed)
        try:
            self._pool.AddSerializedFile(self._files[name].SerializeToString())
        except TypeError as error:
            raise ExprError(f"the description of {name} cannot be used: {error}") from None


def split_call(call: str) -> tuple[str, str]:
    """The service and the method of `package.Service/Method`, or of the same with a dot."""
    text = call.strip().removeprefix("/")
    service, _, name = text.rpartition("/" if "/" in text else ".")
    if not (service and name):
        raise ExprError(f"`call` must be package.Service/Method, not {brief(call)}").at(call)
    return service, name


def no_service(service: str, known: Iterable[str]) -> str:
    names = list(known)
    whole = [name for name in names if name.endswith(f".{service}")]
    hint = f"; write it with its package, '{whole[0]}'" if whole else suggest(service, names)
    return f"there is no gRPC service '{service}'{hint}"


def files_in(description: bytes) -> list[FileDescriptorProto]:
    return list(descriptor_pb2.FileDescriptorSet.FromString(description).file)


def description_of(files: Iterable[FileDescriptorProto]) -> bytes:
    return descriptor_pb2.FileDescriptorSet(file=files).SerializeToString()


def well_known_files() -> dict[str, FileDescriptorProto]:
    """Always at hand, since an Any may hold one of their types without an import."""
    files = [importlib.import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR for name in _WELL_KNOWN]
    return {file.name: FileDescriptorProto.FromString(file.serialized_pb) for file in files}


def read_protoset(path: Path) -> bytes:
    try:
        description = path.read_bytes()
        if files_in(description):
            return description
    except OSError as error:
        raise ExprError(f"cannot read the protoset {path}: {error.strerror}") from None
    except DecodeError:
        pass
    raise ExprError(f"{path} is not a protoset: make one with `protoc --include_imports -o FILE`, or use `proto`")


def compile_protos(protos: Sequence[Path], import_paths: Sequence[Path] = ()) -> bytes:
    """The description of `protos` and all that they import. A file outside `import_paths` imports from its folder."""
    files, roots = ([Path(os.path.abspath(path)) for path in paths] for paths in (protos, import_paths))
    for root in roots:
        if not root.is_dir():
            raise ExprError(f"the import path {root} is not a folder")
    for file in files:
        if not file.is_file():
            raise ExprError(f"there is no proto file {file}")
        if not any(file.is_relative_to(root) for root in roots):
            roots.append(file.parent)
    return _compile(tuple(files), tuple(roots), tuple(file.stat().st_mtime_ns for file in files))


@functools.lru_cache(maxsize=64)
def _compile(files: tuple[Path, ...], roots: tuple[Path, ...], _versions: tuple[int, ...]) -> bytes:
    """protoc gets its own process, since it writes its complaints straight to the descriptor of stderr."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "protoset")
        argv = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--include_imports", f"--descriptor_set_out={out}"]
        done = subprocess.run(
            [*argv, *(f"--proto_path={root}" for root in roots), *files],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            lines = [line for line in done.stderr.splitlines() if "warning:" not in line]
            hint = "; list the folders to import from in `import_paths`" if "File not found" in done.stderr else ""
            raise ExprError(f"cannot compile {files[0].name}: {' '.join(lines[:3]).rstrip('.')}{hint}")
        return out.read_bytes()
