"""The probes that come with the runner."""

from typing import Any

from runner.probes.source import Source
from runner.spec.extension import ExtensionKind
from runner.spec.registry import Registry

SOURCES = Registry[Source[Any]](
    ExtensionKind.PROBE,
    "runner.probes",
    {
        "http": "http:Http",
        "tcp": "tcp:Tcp",
        "log": "files:Log",
        "file": "files:File",
        "command": "command:Output",
        "process": "usage:ProcessSource",
        "grpc": "grpc:Grpc",
        "s3": "s3:S3Source",
    },
)
