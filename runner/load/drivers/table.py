"""The drivers that come with the runner."""

import pkgutil
from typing import Any

from runner.load.drivers.base import Driver, Planner
from runner.spec.extension import ExtensionKind
from runner.spec.registry import Registry

DRIVERS = Registry[Planner[Any]](
    ExtensionKind.DRIVER,
    "runner.load.drivers",
    {
        "http": "http.plan:HttpPlanner",
        "python": "python.plan:PythonPlanner",
        "grpc": "grpc.plan:GrpcPlanner",
        "stream": "stream.plan:StreamPlanner",
        "s3": "s3:S3Planner",
    },
)
_IN_GENERATOR = {
    "http": "http.driver:HttpDriver",
    "python": "python.driver:PythonDriver",
    "grpc": "grpc.engines:grpc_driver",
    "stream": "stream.driver:stream_driver",
    "s3": "s3:S3Driver",
}


def driver_class(name: str) -> type[Driver]:
    found: type[Driver] = pkgutil.resolve_name(f"runner.load.drivers.{_IN_GENERATOR[name]}")
    return found
