"""The generator's half of the `grpc` driver. Only the engine that runs is imported."""

from runner.load.drivers.base import Driver, Generator
from runner.load.drivers.grpc.plan import Settings


def grpc_driver(settings: Settings, generator: Generator) -> Driver:
    if settings.engine == "fast":
        from runner.load.drivers.grpc.fast import FastDriver

        return FastDriver(settings, generator)
    from runner.load.drivers.grpc.general import GrpcioDriver

    return GrpcioDriver(settings, generator)
