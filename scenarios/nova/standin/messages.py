"""The message classes of stream.proto, compiled at start so that no generated code is checked in."""

import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from grpc_tools import protoc

PACKAGE = "runner.stream.v1"


def _compile() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "stream.pb"
        if protoc.main(["protoc", f"-I{Path(__file__).resolve().parent}", f"-o{out}", "stream.proto"]):
            raise SystemExit("stream.proto does not compile")
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file
    return {name.removeprefix(f"{PACKAGE}."): kind for name, kind in message_factory.GetMessages(files).items()}


MESSAGES = _compile()
