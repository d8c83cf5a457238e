"""A stand-in gateway: it admits clients, claims their sessions, and relays the world to them."""

import argparse
import asyncio
import itertools
import json
import os
import time

from interest import Interest, Viewer
from switches import Switch, switches
from wire import HEARTBEAT_S, HOST, PROTOCOL, RETRY_S, Link, Message, Uplink, dial, every, listen, terminated

FRAME_S = 0.2
CLAIM_DEADLINE_S = 10
RELEASE_GRACE_S = 5


class Gateway:
    def __init__(self, options: argparse.Namespace, tasks: asyncio.TaskGroup) -> None:
        self.id, self.tasks = f"gw{options.index}", tasks
        self.switches: frozenset[Switch] = options.switches
        self.incarnation = os.urandom(4).hex()
        identity = {"role": "gateway", "id": self.id, "index": options.index, "incarnation": self.incarnation}
        self.uplink = Uplink(options.orchestrator, identity | {"pid": os.getpid(), "address": f"{HOST}:{options.port}"})
        self.registered = asyncio.Event()
        self.leases: list[Message] = []
        self.workers: dict[str, Link | None] = {}  # by incarnation; None while dialling
        self.owners: dict[str, str] = {}  # each worker's incarnation
        self.interest = Interest(self.switches)
        self.viewers: dict[str, Viewer] = {}  # by claim id, until the claim is released
        self.numbers = itertools.count(1)
        self.draining = False

    def follow(self, view: Message) -> None:
        """Links to workers end only when they break, so clients do not depend on the control plane."""
        row = view["members"].get(self.id, {})
        if row.get("incarnation") != self.incarnation:
            if not self.registered.is_set() or Switch.REGISTER_ONCE not in self.switches:
                self.uplink.send("register")
            return
        self.registered.set()
        self.leases = view["leases"]
        self.draining = row["drain"] and Switch.IGNORE_DRAIN not in self.switches
        if self.draining:
            self.close_clients()
        for member in view["members"].values():
            if member["role"] == "worker" and member["incarnation"] not in self.workers:
                self.workers[member["incarnation"]] = None
                self.owners[member["id"]] = member["incarnation"]
                self.tasks.create_task(self._subscribe(member))

    async def _subscribe(self, worker: Message) -> None:
        if link := await dial(worker["address"]):
            self.workers[worker["incarnation"]] = link
            async for message in link:
                self.interest.apply(link, message)
            link.close()
            self.interest.drop(link)
            self.lost_peer()
        del self.workers[worker["incarnation"]]

    def lost_control_plane(self) -> None:
        if Switch.NEW_ID in self.switches:
            self.id = self.uplink.identity["id"] = f"{self.id}-again"
        self.lost_peer()

    def lost_peer(self) -> None:
        if Switch.DROP_CLIENTS in self.switches:
            self.close_clients()

    def close_clients(self) -> None:
        for viewer in self.viewers.values():
            viewer.link.close()

    def _refusal(self, hello: Message) -> str | None:
        # Known gap: there is no compatibility window.
        if abs(hello["protocol"] - PROTOCOL) > (Switch.PROTOCOL_WINDOW in self.switches):
            return f"protocol {hello['protocol']} is not {PROTOCOL}"
        return "the gateway is full" if Switch.REFUSE_JOINS in self.switches else None

    async def serve(self, link: Link) -> None:
        line = await link.line()
        if not line or self.draining:
            return
        hello = json.loads(line)
        if reason := self._refusal(hello):
            link.send("refused", reason=reason)
            return
        number = f"{self.incarnation}-{next(self.numbers)}"
        session = number if Switch.NEW_SESSION in self.switches else hello["session"] or number
        claim = {"gateway": self.incarnation, "id": number}
        deadline = time.monotonic() + CLAIM_DEADLINE_S
        while not (answer := await self.uplink.ask("claim", session=session, claim=claim))["granted"]:
            if time.monotonic() >= deadline:
                link.send("refused", reason="another gateway holds the session")
                return
            await asyncio.sleep(RETRY_S)
        told = "shared" if Switch.SHARE_SESSION in self.switches else session
        reclaimed = answer["reclaimed"] and not (Switch.LOSE_PAWN in self.switches and hello["slot"] == 1)
        link.send("welcome", session=told, reclaimed=reclaimed, gateway=self.id)
        if reclaimed and Switch.WELCOME_TWICE in self.switches and hello["slot"] == 0:
            link.send("welcome", session=told, reclaimed=reclaimed, gateway=self.id)
        self.viewers[number] = Viewer(link, told, hello)
        async for ping in link:
            link.send("pong", sent=ping["sent"])
        if Switch.KEEP_CLAIMS not in self.switches:
            await self.uplink.ask("release", session=session, claim=claim)
        del self.viewers[number]

    def frame(self) -> None:
        for viewer in self.interest.flush(list(self.viewers.values())):
            hello = viewer.hello
            if choices := [lease for lease in self.leases if lease["scope"] == hello["scope"]]:
                lease = choices[hello["slot"] % len(choices)]
                if worker := self.workers.get(self.owners.get(lease["worker"], "")):
                    worker.send(
                        "pawn", container=lease["id"], session=viewer.session, slot=hello["slot"], bot=hello["bot"]
                    )

    def heartbeat(self) -> None:
        linked = sum(link is not None for link in self.workers.values())
        self.uplink.send("heartbeat", activeClients=len(self.viewers), workerConnections=linked)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", type=int, required=True)
    parser.add_argument("--orchestrator", required=True, metavar="HOST:PORT")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--switches", type=switches, default="")
    options = parser.parse_args()
    async with asyncio.TaskGroup() as tasks:
        gateway = Gateway(options, tasks)
        tasks.create_task(gateway.uplink.keep(gateway.follow, gateway.lost_control_plane))
        tasks.create_task(every(FRAME_S, gateway.frame))
        tasks.create_task(every(HEARTBEAT_S, gateway.heartbeat))
        await gateway.registered.wait()
        server = await listen(options.port, gateway.serve)
        await terminated()
        # A clean stop releases every claim, which is what lets the sessions move to another gateway.
        server.close()
        gateway.close_clients()
        deadline = time.monotonic() + RELEASE_GRACE_S
        while gateway.viewers and gateway.uplink.linked and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()


if __name__ == "__main__":
    asyncio.run(main())
