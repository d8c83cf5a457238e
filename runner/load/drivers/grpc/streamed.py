"""Calls of a method that streams its replies, each of which is a message of a reply in parts."""

import asyncio

import grpc

from runner.clients.channels import status_name
from runner.clients.exchange import headers_of
from runner.load.drivers.grpc.general import GrpcioDriver
from runner.load.drivers.grpc.rules import kind_and_detail
from runner.load.drivers.parts import PartedReply, reply_to, timeout_detail
from runner.load.drivers.simple import OpFailed, fail_with
from runner.load.op import Op
from runner.load.statuses import GRPC_NAMES, GRPC_STATUSES


class StreamedDriver(GrpcioDriver):
    async def _run(self, op: Op) -> None:
        task, reply = op.state, reply_to(op, self.generator)
        try:
            status = await self._receive(op, reply)
        except (Exception, asyncio.CancelledError) as error:
            if op.state is task:  # or it was aborted
                fail_with(op, error, self.generator)
            return
        if op.state is not task:
            return
        if reply.records or reply.is_spoiled or reply.is_checked or reply.is_watch or "value" in self.settings.reads:
            reply.ended(GRPC_STATUSES[status])
        else:  # an empty list is an answer, if no message was needed
            op.reply = {"value": None, "status_code": GRPC_NAMES.index(status), "headers": reply.headers}
            op.ok(reply.size, 0, GRPC_STATUSES[status])

    async def _receive(self, op: Op, reply: PartedReply) -> str:
        """Gives the status, which is OK if no more messages were wanted. Raises OpFailed."""
        target, sent, requests = op.target, op.sent, self._requests(op)
        metadata = self._metadata + self._more_metadata(op) if self._more_metadata else self._metadata
        if target not in self._exchanges:
            raise OpFailed("UNAVAILABLE", self._roster.reason(target) or "", unreachable=True)
        outflow, reads, is_watch = self._outflows.get(target), self.settings.reads, reply.is_watch
        keeps_nothing = not (reads or is_watch or reply.is_checked)  # so it may be a download of any size
        headers: dict[str, str] = {}
        reply.headers = headers  # it gains the trailers, for later steps
        status, detail, unreachable, unlimited = "OK", "", False, 0
        starting = self._exchanges[target].started(
            requests, metadata, None if is_watch else self._timeout_s, stays_open=is_watch
        )
        try:
            with starting as call:
                if "headers" in reads:
                    headers |= headers_of(await call.initial_metadata())
                while (data := await call.read()) is not grpc.aio.EOF:
                    unlimited += len(data) if keeps_nothing else 0
                    if not reply.message(self._value(data), 0 if keeps_nothing else len(data)):
                        break
                else:
                    if "headers" in reads:
                        headers |= headers_of(await call.initial_metadata(), await call.trailing_metadata())
        except grpc.RpcError as error:
            headers |= headers_of(error.initial_metadata(), error.trailing_metadata())
            status, detail = status_name(error), error.details() or ""
            unreachable = self._is_unreachable(status, target)
            if not is_watch:
                status, detail = kind_and_detail(status, detail, sent, self._timeout_s)
            if status == "timeout":
                detail = timeout_detail(op, self._timeout_s)
        self._require_accepted(status, detail, unreachable)
        reply.size += unlimited + self._sent(requests, target, outflow)[0]
        return status
