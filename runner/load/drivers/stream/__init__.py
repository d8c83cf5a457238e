"""The `stream` driver. A user's backend may raise the errors that are exported here."""

from runner.load.drivers.stream.backend import Broken, NoSuchStream, StreamError

__all__ = ["Broken", "NoSuchStream", "StreamError"]
