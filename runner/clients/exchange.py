"""One call through grpcio, of any shape, on serialised messages."""

import asyncio
import base64
import contextlib
from collections.abc import Callable, Iterator, Sequence

import grpc

Metadata = Sequence[tuple[str, str | bytes]]

HEALTH_CHECK = "/grpc.health.v1.Health/Check"


class NoReply(Exception):
    """The status was OK, and the one reply that the method promises did not come. grpcio lets that pass."""


class Exchange:
    """A method on a channel."""

    def __init__(
        self, channel: grpc.aio.Channel, path: str, *, client_streams: bool = False, server_streams: bool = False
    ) -> None:
        self._client_streams, self._server_streams = client_streams, server_streams
        shape = "_".join("stream" if streams else "unary" for streams in (client_streams, server_streams))
        self._start = getattr(channel, shape)(path)

    async def __call__(
        self, requests: Sequence[bytes], take: Callable[[bytes], None], metadata: Metadata, timeout_s: float | None
    ) -> grpc.aio.Call:
        """Give each reply to `take`, and return the finished call. Raises `grpc.RpcError` or NoReply."""
        with self.started(requests, metadata, timeout_s) as call:
            if self._server_streams:
                while (reply := await call.read()) is not grpc.aio.EOF:
                    take(reply)
            elif (reply := await call) is not None:
                take(reply)
            else:
                raise NoReply("the status was OK, but there was no reply message")
        return call

    @contextlib.contextmanager
    def started(
        self, requests: Sequence[bytes], metadata: Metadata, timeout_s: float | None, *, stays_open: bool = False
    ) -> Iterator[grpc.aio.Call]:
        """The call, which is cancelled afterwards. With `stays_open`, a stream of requests is never ended."""
        if self._client_streams:
            call = self._start(metadata=metadata, timeout=timeout_s)
            writing = asyncio.create_task(_write(call, requests, stays_open))
        else:
            call, writing = self._start(requests[0], metadata=metadata, timeout=timeout_s), None
        try:
            yield call
        finally:
            call.cancel()
            if writing:
                writing.cancel()


async def _write(
    call: grpc.aio.StreamUnaryCall | grpc.aio.StreamStreamCall, requests: Sequence[bytes], stays_open: bool
) -> None:
    """A server may end the call before it has read everything: its status is the outcome, not the failed write."""
    with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
        for request in requests:
            await call.write(request)
        if not stays_open:
            await call.done_writing()


def headers_of(*groups: grpc.aio.Metadata | None) -> dict[str, str]:
    headers: dict[str, str] = {}
    for key, value in (pair for group in groups for pair in group or ()):
        text = base64.b64encode(value).decode() if isinstance(value, bytes) else value
        headers[key] = f"{headers[key]}, {text}" if key in headers else text
    return headers
