"""Which classes make each driver. A module is imported when it is needed, so that `validate` starts fast."""

import importlib
from typing import Any

from runner.load.drivers.base import Driver, Planner

# The key under `load`: its Planner, and its Driver (or a function with the same arguments that chooses one).
DRIVERS = {
    "http": ("http.plan:HttpPlanner", "http.driver:HttpDriver"),
    "python": ("python.plan:PythonPlanner", "python.driver:PythonDriver"),
    "grpc": ("grpc.plan:GrpcPlanner", "grpc.engines:grpc_driver"),
    "stream": ("stream.plan:StreamPlanner", "stream.driver:stream_driver"),
    "s3": ("s3:S3Planner", "s3:S3Driver"),
}


def planner_class(name: str) -> type[Planner]:
    found: type[Planner] = _load(DRIVERS[name][0])
    return found


def driver_class(name: str) -> type[Driver]:
    found: type[Driver] = _load(DRIVERS[name][1])
    return found


def _load(reference: str) -> Any:
    module, name = reference.split(":")
    return getattr(importlib.import_module(f"runner.load.drivers.{module}"), name)
