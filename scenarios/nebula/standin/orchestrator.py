"""The stand-in orchestrator. One port serves both the HTTP API and the links of workers and gateways."""

import argparse
import asyncio
import json
import time
from pathlib import Path

from control import ControlPlane, Lease, Member, Storage
from dashboard import Dashboard
from switches import Switch, switches
from wire import HEARTBEAT_S, Link, Message, answer_http, every, listen


class Orchestrator:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self.dashboard = plane, Dashboard(plane)

    async def serve(self, link: Link) -> None:
        first = await link.line()
        if first.startswith(b"{"):
            await self._follow(link, {key: value for key, value in json.loads(first).items() if key != "kind"})
        elif first:
            await answer_http(link, first, self.dashboard.routes)

    async def _follow(self, link: Link, identity: Message) -> None:
        """A link finds its row if there is one, and only `register` makes one. A closed link is a dead process."""
        plane = self.plane
        row = plane.members.get(identity["id"])
        if row is None or row.identity != identity:
            row = Member(**identity)
        row.link = link
        link.send("view", **plane.view())
        async for message in link:
            row.heard = time.monotonic()
            reply = self._handle(row, message)
            if "number" in message:
                link.send("reply", number=message["number"], **reply)
        if plane.members.get(row.id) is row:
            plane.remove(row)

    def _handle(self, row: Member, message: Message) -> Message:
        plane = self.plane
        match message["kind"]:
            case "register" if plane.members.get(row.id) is not row:
                plane.register(row)
            case "heartbeat":
                row.report = message
            case "load":
                return {"entities": plane.storage.load(f"checkpoint-{message['container']}", None)}
            case "checkpoint" if (lease := plane.leases.get(message["container"])) and lease.epoch == message["epoch"]:
                plane.storage.save(f"checkpoint-{lease.id}", message["entities"])
                plane.activate(lease.id, lease.epoch)
            case "claim":
                return plane.claim(message["session"], message["claim"])
            case "release":
                plane.release(message["session"], message["claim"])
        return {}


def world(containers: int, scopes: int, workers: int) -> list[Lease]:
    """Public containers share the ring out. Each keyed scope is one more container, laid over all of it."""
    shapes = [(f"c{n}", "public", [n / containers, (n + 1) / containers]) for n in range(containers)]
    shapes += [(f"s{n}", f"scope-{n}", [0.0, 1.0]) for n in range(1, scopes + 1)]
    return [Lease(name, scope, span, home=n % workers + 1) for n, (name, scope, span) in enumerate(shapes)]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--storage", type=Path, required=True, help="the folder for snapshots and checkpoints")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--containers", type=int, default=4)
    parser.add_argument("--scopes", type=int, default=0)
    parser.add_argument("--switches", type=switches, default="")
    options = parser.parse_args()
    storage = Storage(options.storage)
    if Switch.SLOW_IMPORT in options.switches and storage.load("snapshot", None):
        await asyncio.sleep(13)
    leases = world(options.containers, options.scopes, options.workers)
    plane = ControlPlane(storage, leases, options.workers, options.switches)
    await listen(options.port, Orchestrator(plane).serve)
    await every(HEARTBEAT_S, plane.expire)


if __name__ == "__main__":
    asyncio.run(main())
