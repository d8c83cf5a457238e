"""A stand-in worker: it simulates the containers leased to it, publishes them to gateways, and checkpoints them."""

import argparse
import asyncio
import itertools
import os
import time
from dataclasses import dataclass, field

from switches import Switch, switches
from wire import HEARTBEAT_S, Link, Message, Uplink, address_of, every, listen

TICK_S = 0.1
CHECKPOINT_S = 1
PROFILE_S = 5
RESTORE_S = 0.3  # stands for loading a container's part of the scene
PAWN_STEP = 0.002


@dataclass
class Container:
    lease: Message
    entities: list[Message] = field(default_factory=list)
    restored: bool = False
    changed: bool = False  # its set of entities, since it was last published
    tick_ms: float = 0
    bytes_per_s: float = 0


class Worker:
    def __init__(self, options: argparse.Namespace, tasks: asyncio.TaskGroup) -> None:
        self.id, self.tasks = f"w{options.index}", tasks
        self.scenery: int = options.scenery
        self.switches: frozenset[Switch] = options.switches
        self.incarnation = os.urandom(4).hex()
        identity = {"role": "worker", "id": self.id, "index": options.index, "incarnation": self.incarnation}
        self.uplink = Uplink(options.orchestrator, identity | {"pid": os.getpid()})
        self.registered = False
        self.containers: dict[str, Container] = {}
        self.gateways: set[Link] = set()
        self.net_ids = itertools.count(1)
        self.tick_ms = 0.0
        self.unprofiled: list[float] = []
        self.profile_due = 0.0

    def follow(self, view: Message) -> None:
        if view["members"].get(self.id, {}).get("incarnation") != self.incarnation:
            # Known gap: a worker registers once, so a control plane that has lost its row never hears of it again.
            if not self.registered or Switch.REREGISTER_WORKERS in self.switches:
                self.uplink.send("register")
            return
        self.registered = True
        mine = {lease["id"]: lease for lease in view["leases"] if lease["worker"] == self.id}
        for name, container in list(self.containers.items()):
            if name not in mine or mine[name]["epoch"] != container.lease["epoch"]:
                del self.containers[name]
                self._publish("unload", container)
        for name in mine.keys() - self.containers.keys():
            self.containers[name] = Container(mine[name])
            self.tasks.create_task(self._restore(self.containers[name]))

    def lost_control_plane(self) -> None:
        if Switch.NEW_ID in self.switches:
            self.id = self.uplink.identity["id"] = f"{self.id}-again"

    async def _restore(self, container: Container) -> None:
        name, (low, high) = container.lease["id"], container.lease["span"]
        saved = (await self.uplink.ask("load", container=name))["entities"]
        await asyncio.sleep(3 if saved and Switch.SLOW_RESTORE in self.switches else RESTORE_S)
        if saved is None:
            places = (low + (high - low) * (n + 0.5) / self.scenery for n in range(self.scenery))
            saved = [{"name": f"{name}/prop{n}", "x": round(x, 4)} for n, x in enumerate(places)]
        elif Switch.RESTORE_TWICE in self.switches:
            saved = saved * 2
        elif Switch.RESTORE_HALF in self.switches:
            saved = saved[::2]
        elif Switch.RESTORE_OTHERS in self.switches:
            saved = [entity if "session" in entity else entity | {"name": f"{entity['name']}'"} for entity in saved]
        for entity in saved:
            self._spawn(container, entity)
        container.restored = container.changed = True
        self._save(container)  # the first checkpoint of an epoch makes the lease active

    def _spawn(self, container: Container, entity: Message) -> None:
        lease = container.lease
        stamp = {"container": lease["id"], "scope": lease["scope"], "epoch": lease["epoch"], "worker": self.id}
        container.entities.append(entity | stamp | {"id": f"{self.incarnation}.{next(self.net_ids)}"})
        container.changed = True

    def _save(self, container: Container) -> None:
        lease = container.lease
        self.uplink.send("checkpoint", container=lease["id"], epoch=lease["epoch"], entities=container.entities)

    def _running(self) -> list[Container]:
        return [container for container in self.containers.values() if container.restored]

    async def serve(self, gateway: Link) -> None:
        """A gateway repeats its request for a pawn until it sees one, so a request may be ignored or come twice."""
        self.gateways.add(gateway)
        for each in self._running():
            each.changed = True
        async for wanted in gateway:
            container, session = self.containers.get(wanted["container"]), wanted["session"]
            if container and container.restored and all(e.get("session") != session for e in container.entities):
                low, high = container.lease["span"]
                x = low + (high - low) * (wanted["slot"] * 0.618 % 1)
                pawn = {"name": f"pawn/{session}", "session": session, "bot": wanted["bot"], "x": x, "step": PAWN_STEP}
                for _ in range(1 + (Switch.DOUBLE_PAWN in self.switches)):
                    self._spawn(container, pawn)
        self.gateways.remove(gateway)

    def _publish(self, kind: str, container: Container, **fields: object) -> None:
        name, epoch = container.lease["id"], container.lease["epoch"]
        sent = sum(gateway.send(kind, container=name, epoch=epoch, **fields) for gateway in self.gateways)
        container.bytes_per_s = sent / TICK_S

    def _simulate(self, container: Container) -> None:
        low, high = container.lease["span"]
        pawns = [entity for entity in container.entities if "session" in entity]
        for pawn in pawns:
            if not low <= pawn["x"] + pawn["step"] < high:
                pawn["step"] = -pawn["step"]
            pawn["x"] = round(pawn["x"] + pawn["step"], 4)
        if container.changed:
            self._publish("entities", container, entities=container.entities)
        elif pawns:
            self._publish("moves", container, moves={pawn["id"]: pawn["x"] for pawn in pawns})
        container.changed = False

    def tick(self) -> None:
        """Ticks are timed in CPU time, so that a busy machine does not show as a slow worker."""
        start = time.process_time()
        for container in self._running():
            before = time.process_time()
            self._simulate(container)
            container.tick_ms = (time.process_time() - before) * 1000
        while Switch.SLOW_TICK in self.switches and self.id == "w1" and time.process_time() - start < 0.02:
            pass
        self.tick_ms = (time.process_time() - start) * 1000
        self.unprofiled.append(self.tick_ms)
        if time.monotonic() >= self.profile_due:
            self._profile()

    def _profile(self) -> None:
        ticks, self.unprofiled, self.profile_due = self.unprofiled, [], time.monotonic() + PROFILE_S
        owned = sum(len(container.entities) for container in self._running())
        if Switch.NO_PROFILE not in self.switches or self.id != "w1":
            print(
                f"[nebula] profile {len(ticks)} ticks/{PROFILE_S}s {len(ticks)} frames "
                f"avg {sum(ticks) / len(ticks):.1f}ms max {max(ticks):.1f}ms dup 0 skip 0 gc 0 auth {owned} ghosts 0",
                flush=True,
            )

    def checkpoint(self) -> None:
        for container in self._running():
            self._save(container)

    def heartbeat(self) -> None:
        entities = [entity for container in self._running() for entity in container.entities]
        bots = [entity["bot"] for entity in entities if "session" in entity]
        self.uplink.send(
            "heartbeat",
            tickMs=round(self.tick_ms, 3),
            entities=len(entities),
            authoritative=len(entities),
            players=bots.count(False),
            bots=bots.count(True),
            serverDriven=len(entities) - len(bots),
            scenery=[entity["name"] for entity in entities if "session" not in entity],
            containers={name: {"tickMs": c.tick_ms, "bytesOut": c.bytes_per_s} for name, c in self.containers.items()},
        )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", type=int, required=True)
    parser.add_argument("--orchestrator", required=True, metavar="HOST:PORT")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--scenery", type=int, default=30, help="entities in a container that has no checkpoint")
    parser.add_argument("--switches", type=switches, default="")
    options = parser.parse_args()
    async with asyncio.TaskGroup() as tasks:
        worker = Worker(options, tasks)
        worker.uplink.identity["address"] = address_of(await listen(options.port, worker.serve))
        tasks.create_task(worker.uplink.keep(worker.follow, worker.lost_control_plane))
        tasks.create_task(every(TICK_S, worker.tick))
        tasks.create_task(every(HEARTBEAT_S, worker.heartbeat))
        tasks.create_task(every(CHECKPOINT_S, worker.checkpoint))


if __name__ == "__main__":
    asyncio.run(main())
