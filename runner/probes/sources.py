"""The probes that come with the runner."""

from typing import Any

from runner.probes.source import Source
from runner.spec.extension import ExtensionKind
from runner.spec.registry import Registry

SOURCES = Registry[Source[Any]](
    ExtensionKind.PROBE,
    "runner.probes",
    {
        "http": "http:HttpSource",
        "tcp": "tcp:TcpSource",
        "log": "files:LogSource",
        "file": "files:FileSource",
        "command": "command:CommandSource",
        "process": "usage:ProcessSource",
        "grpc": "grpc:GrpcSource",
        "s3": "s3:S3Source",
        "sql": "sql:SqlSource",
    },
)
