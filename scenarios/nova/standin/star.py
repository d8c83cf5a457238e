"""A stand-in for a Nova star: a stream store that speaks stream.proto. It is not Nova, and its numbers are not Nova's.

Each stream has one owner among `--stars`, and the others redirect to it. A standard stream gathers appends for
`--linger-ms` and then flushes them as one segment. An express stream flushes at once, and also sends the segment to
every other star. With `--s3` an append is acknowledged only when its segment is in the bucket.
"""

import argparse
import asyncio
import contextlib
import re
import signal
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from typing import Any

import grpc
import uvloop
from log import Deleted, Log, Storage
from messages import MESSAGES, PACKAGE
from prometheus_client import Counter, Gauge, start_http_server

REDIRECTS = Counter("star_redirects", "Calls sent on to a stream's owner.")
COPIED = Counter("star_fanout_received_bytes", "Bytes of express segments received from other stars.")
UNCOPIED = Counter("star_fanout_failures", "Express segments that another star did not take.")
READS = Counter("star_reads", "Read calls answered.")
READ_RECORDS = Counter("star_read_records", "Records returned by read calls.")
STREAMS = Gauge("star_streams", "Streams that this star owns.")

CLASSES = ("standard", "express")
OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0), ("grpc.enable_http_proxy", 0)]
RECONNECT = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 100)]


class Star:
    def __init__(self, args: argparse.Namespace) -> None:
        self._me: str = args.advertise or args.listen
        self._stars: list[str] = args.stars.split(",") if args.stars else [self._me]
        if self._me not in self._stars:
            raise SystemExit(f"--stars must include this star, {self._me}")
        self._memory: float = args.memory_mib * 2**20
        self._peers = [grpc.aio.insecure_channel(star, OPTIONS + RECONNECT) for star in self._stars if star != self._me]
        self._logs: dict[str, Log] = {}
        STREAMS.set_function(lambda: len(self._logs))
        bucket = None
        if args.s3:
            from bucket import Bucket  # boto3 takes longer to import than all the rest

            bucket = Bucket(args.s3, args.bucket)
        self._storage = Storage(bucket, args.backlog_mib * 2**20, args.linger_ms / 1000, self._fan_out, self._evict)

    async def recover(self) -> None:
        if bucket := self._storage.bucket:
            found = defaultdict(list)
            for key in await bucket.keys():
                name, _, rest = key.partition("/")
                found[name].append(rest)
            for name, keys in found.items():
                if self._owner(name) == self._me and "stream" in keys:
                    self._logs[name] = Log(name, await bucket.get(f"{name}/stream") == b"express", self._storage)
                    await self._logs[name].recover(bucket, [key for key in keys if key != "stream"])

    async def create(self, request: Any, context: Any) -> Any:
        await self._redirect(request.stream, context)
        if request.storage_class not in CLASSES or not re.fullmatch(r"[\w.-]{1,200}", request.stream):
            problem = f"the class must be {' or '.join(CLASSES)}, and the name only letters, digits, _, . and -"
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, problem)
        if self._storage.bucket and request.stream not in self._logs:
            await self._storage.bucket.put(f"{request.stream}/stream", request.storage_class.encode())
        if request.stream not in self._logs:
            self._logs[request.stream] = Log(request.stream, request.storage_class == "express", self._storage)
        return MESSAGES["CreateResponse"]()

    async def append(self, _requests: Any, context: Any) -> None:
        request = await context.read()
        if request is grpc.aio.EOF:
            return
        log = await self._log(request.stream, context)
        accepted: deque[tuple[int, int]] = deque()  # a sequence, and the end that makes it durable
        arrived = asyncio.Event()

        async def accept(request: Any) -> None:
            try:
                while request is not grpc.aio.EOF:
                    end = await log.accept(request.producer, request.sequence, request.records)
                    accepted.append((request.sequence, end))
                    arrived.set()
                    request = await context.read()
            finally:
                arrived.set()

        accepting = asyncio.create_task(accept(request))
        try:
            while accepted or not accepting.done():
                if not accepted:
                    arrived.clear()
                    await arrived.wait()
                    continue
                await log.reaches(accepted[0][1])
                while accepted and accepted[0][1] <= log.end:
                    sequence, _ = accepted.popleft()
                await context.write(MESSAGES["AppendResponse"](sequence=sequence))
            await accepting
        except Deleted:
            await context.abort(grpc.StatusCode.NOT_FOUND, "the stream was deleted")
        finally:
            accepting.cancel()

    async def describe(self, request: Any, context: Any) -> Any:
        log = await self._log(request.stream, context)
        return MESSAGES["DescribeResponse"](first=log.first, end=log.end)

    async def read(self, request: Any, context: Any) -> Any:
        log = await self._log(request.stream, context)
        reply = await log.read(request.position, request.limit)
        READS.inc()
        READ_RECORDS.inc(len(reply.records))
        return reply

    async def subscribe(self, request: Any, context: Any) -> AsyncIterator[Any]:
        log, position = await self._log(request.stream, context), request.position
        with contextlib.suppress(Deleted):
            while True:
                await log.reaches(max(position, log.first) + 1)
                reply = await log.read(position, 1000)
                if reply.records:
                    position = reply.records[-1].position + 1
                    yield reply
        await context.abort(grpc.StatusCode.NOT_FOUND, "the stream was deleted")

    async def delete(self, request: Any, context: Any) -> Any:
        log = await self._log(request.stream, context)
        del self._logs[log.name]
        await log.close()
        if self._storage.bucket:
            await self._storage.bucket.delete(f"{log.name}/")
        return MESSAGES["DeleteResponse"]()

    async def copy(self, segment: bytes, _context: Any) -> bytes:
        """A copy is counted and dropped: it stands for the traffic of express, and recovery uses only the bucket."""
        COPIED.inc(len(segment))
        return b""

    def handlers(self) -> list[Any]:
        def handler(kind: Any, name: str) -> Any:
            parse = MESSAGES[f"{name}Request"].FromString
            return kind(getattr(self, name.lower()), parse, lambda reply: reply.SerializeToString())

        unary = grpc.unary_unary_rpc_method_handler
        methods = {name: handler(unary, name) for name in ("Create", "Describe", "Read", "Delete")}
        methods["Append"] = handler(grpc.stream_stream_rpc_method_handler, "Append")
        methods["Subscribe"] = handler(grpc.unary_stream_rpc_method_handler, "Subscribe")
        return [
            grpc.method_handlers_generic_handler(f"{PACKAGE}.Streams", methods),
            grpc.method_handlers_generic_handler("star.Peer", {"Copy": unary(self.copy)}),
        ]

    def _owner(self, name: str) -> str:
        """Names that count up go round the stars, so that a load's streams are spread alike in every run."""
        return self._stars[sum(name.encode()) % len(self._stars)]

    async def _redirect(self, name: str, context: Any) -> None:
        if (owner := self._owner(name)) != self._me:
            REDIRECTS.inc()
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"{owner} owns it", (("stream-owner", owner),))

    async def _log(self, name: str, context: Any) -> Log:
        await self._redirect(name, context)
        if name not in self._logs:
            await context.abort(grpc.StatusCode.NOT_FOUND, "there is no such stream")
        return self._logs[name]

    async def _fan_out(self, segment: bytes) -> None:
        calls = [peer.unary_unary("/star.Peer/Copy")(segment, timeout=5) for peer in self._peers]
        UNCOPIED.inc(sum(reply != b"" for reply in await asyncio.gather(*calls, return_exceptions=True)))

    def _evict(self) -> None:
        while sum(log.memory for log in self._logs.values()) > self._memory:
            max(self._logs.values(), key=lambda log: log.memory).evict()


async def serve(args: argparse.Namespace) -> None:
    star = Star(args)
    await star.recover()
    server = grpc.aio.server(handlers=star.handlers(), options=OPTIONS)
    server.add_insecure_port(args.listen)
    await server.start()
    if args.metrics:
        host, _, port = args.metrics.rpartition(":")
        start_http_server(int(port), host)
    print(f"serving on {args.listen}", flush=True)
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    await stopping.wait()
    await server.stop(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listen", default="127.0.0.1:7780", metavar="HOST:PORT")
    parser.add_argument("--advertise", metavar="HOST:PORT", help="this star's entry in --stars, if not --listen")
    parser.add_argument("--stars", metavar="HOST:PORT,…", help="every star, in the same order for each")
    parser.add_argument("--metrics", metavar="HOST:PORT", help="serve /metrics here")
    parser.add_argument("--s3", metavar="URL", help="the S3 endpoint; keys come from the AWS_* variables")
    parser.add_argument("--bucket", default="nova")
    parser.add_argument("--memory-mib", type=float, default=512, help="older records are only in the bucket, or lost")
    parser.add_argument("--backlog-mib", type=float, default=4, help="unflushed data of a stream before appends stall")
    parser.add_argument("--linger-ms", type=float, default=2)
    uvloop.run(serve(parser.parse_args()))


if __name__ == "__main__":
    main()
