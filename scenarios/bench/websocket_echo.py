"""Echoes WebSocket messages at the port given. A plain GET tells how many it has echoed."""

import sys

import uvloop
from picows import (
    WSCloseCode,
    WSFrame,
    WSListener,
    WSMsgType,
    WSTransport,
    WSUpgradeRequest,
    WSUpgradeResponse,
    WSUpgradeResponseWithListener,
    ws_create_server,
)


class Echo(WSListener):
    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        if frame.msg_type == WSMsgType.CLOSE:
            transport.send_close(WSCloseCode.OK)
            transport.disconnect()
        else:
            transport.send(frame.msg_type, frame.get_payload_as_memoryview())
            counts[0] += 1


def route(request: WSUpgradeRequest) -> WSListener | WSUpgradeResponseWithListener:
    if request.path == b"/echoed":
        return WSUpgradeResponseWithListener(WSUpgradeResponse.create_ok_response(b"%d" % counts[0]), None)
    return Echo()


async def serve() -> None:
    server = await ws_create_server(route, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


counts = [0]
uvloop.run(serve())
