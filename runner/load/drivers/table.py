"""The drivers that come with the runner."""

from typing import Any

from runner.load.drivers.base import Planner
from runner.spec.extension import ExtensionKind
from runner.spec.registry import Registry

DRIVERS = Registry[Planner[Any]](
    ExtensionKind.DRIVER,
    "runner.load.drivers",
    {
        "http": "http.plan:HttpPlanner",
        "python": "python.plan:PythonPlanner",
        "grpc": "grpc.plan:GrpcPlanner",
        "websocket": "websocket.plan:WebSocketPlanner",
        "s3": "s3:S3Planner",
        "sql": "sql.plan:SqlPlanner",
        "flow": "flow.plan:FlowPlanner",
        "mix": "flow.plan:MixPlanner",
        "stream": "stream.plan:StreamPlanner",
    },
)
