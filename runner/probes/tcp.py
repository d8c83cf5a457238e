"""The `tcp` source."""

import os
import re

from runner.clients.dial import dial
from runner.expr import ExprError, to_text
from runner.expr.values import brief
from runner.probes.source import Reading, Source, Surroundings, Unreadable
from runner.spec.names import Names


def host_and_port(address: object) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([^\]]+)\]|([^:/\s]+)):([0-9]{1,5})", to_text(address).strip())
    if not match or not 0 < int(match[3]) < 2**16:
        raise ExprError(f"{brief(address)} is not an address: write host:port")
    return match[1] or match[2], int(match[3])


class TcpSource(Source[bool]):
    schema = """
        doc: A `host:port` that accepts a connection. The value is true.
        type: string
    """

    def check(self, names: Names) -> None:
        if names.certain and isinstance(address := names.known(self.node), str):
            with names.reporting(self.node):
                host_and_port(address)

    async def read(self, around: Surroundings) -> Reading[bool]:
        address = self.evaluated(around)
        try:
            sock, _ = await dial(*host_and_port(address))
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise Unreadable(f"{address}: {why}") from None
        sock.close()
        return Reading(True)
