"""The control plane: who is in the mesh, who owns each container, and which gateway holds each session."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from switches import Switch
from wire import Link, Message

WORKER_TIMEOUT_S = 5


@dataclass
class Lease:
    id: str
    scope: str
    span: list[float]  # the stretch of the world, a ring from 0 to 1, that the container covers
    home: int  # the index of the worker that takes it when nobody owns it
    worker: str = ""
    state: str = "unassigned"
    epoch: int = 0


@dataclass
class Member:
    """A worker's or a gateway's row."""

    role: str
    id: str
    index: int
    incarnation: str
    address: str
    pid: int
    link: Link | None = None
    heard: float = field(default_factory=time.monotonic)
    report: Message = field(default_factory=dict)
    drain: bool = False

    @property
    def identity(self) -> Message:
        return {key: getattr(self, key) for key in ("role", "id", "index", "incarnation", "address", "pid")}


class Storage:
    """A JSON file for each table, replaced whole so that a kill never tears one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def load(self, name: str, default: Any) -> Any:
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else default

    def save(self, name: str, value: Any) -> None:
        draft = self.folder / f"{name}.tmp"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / f"{name}.json")


class ControlPlane:
    def __init__(self, storage: Storage, world: list[Lease], desired: int, switches: frozenset[Switch]) -> None:
        self.storage, self.desired, self.switches = storage, desired, switches
        saved = storage.load("snapshot", {"leases": [], "members": []})
        self.leases = {lease.id: lease for lease in [Lease(**row) for row in saved["leases"]] or world}
        self.members = {row["id"]: Member(**row) for row in saved["members"]}
        self.claims: dict[str, Message | None] = storage.load("claims", {})
        self._lose_one = Switch.LOSE_LEASE in switches
        for lease in list(self.leases.values()) if saved["leases"] else []:
            lease.epoch += Switch.BUMP_EPOCHS in switches
            self._lost(lease)

    def rows(self, role: str) -> list[Member]:
        return sorted((row for row in self.members.values() if row.role == role), key=lambda row: row.index)

    def serving(self) -> list[Member]:
        """The live workers that may own containers. Those beyond the desired number are parked."""
        return [worker for worker in self.rows("worker") if worker.link and worker.index <= self.desired]

    def owned(self, worker: str) -> list[Lease]:
        return [lease for lease in self.leases.values() if lease.worker == worker]

    def view(self) -> Message:
        return {
            "leases": [asdict(lease) for lease in self.leases.values()],
            "members": {row.id: row.identity | {"drain": row.drain} for row in self.members.values()},
        }

    def commit(self) -> None:
        """Store the tables, and only then tell the mesh."""
        view = self.view()
        members = [row.identity for row in self.members.values()]
        self.storage.save("snapshot", {"leases": view["leases"], "members": members})
        for row in self.members.values():
            if row.link:
                row.link.send("view", **view)

    def register(self, member: Member) -> None:
        if member.id in self.members:
            self.remove(self.members[member.id])
        self.members[member.id] = member
        self.admit()

    def admit(self) -> None:
        """Give each container that nobody owns to its home worker, if that one is serving."""
        serving = {worker.index: worker.id for worker in self.serving()}
        first = next(iter(self.leases.values()))
        for lease in self.leases.values():
            if not lease.worker and lease.home in serving:
                self.assign(lease, serving[lease.home])
                if Switch.FLAP_LEASE in self.switches:
                    self.assign(first, first.worker)
        self.commit()

    def assign(self, lease: Lease, worker: str) -> None:
        lease.worker, lease.state, lease.epoch = worker, "restoring" if worker else "unassigned", lease.epoch + 1

    def activate(self, container: str, epoch: int) -> None:
        lease = self.leases.get(container)
        if lease and lease.epoch == epoch and lease.state == "restoring":
            lease.state = "active"
            self.commit()

    def remove(self, member: Member) -> None:
        """Forget a member that has gone. A worker's containers go to the survivors that own the fewest."""
        del self.members[member.id]
        if member.link:
            member.link.close()
        for lease in self.owned(member.id):
            if not self._lost(lease):
                heirs = [worker.id for worker in self.serving()]
                heir = min(heirs, key=lambda heir: len(self.owned(heir)), default="")
                self.assign(self._strand(lease) if Switch.STRAND_LEASES in self.switches else lease, heir)
        self.commit()

    def expire(self) -> None:
        for member in list(self.members.values()):
            if time.monotonic() - member.heard > WORKER_TIMEOUT_S:
                self.remove(member)

    def claim(self, session: str, claim: Message) -> Message:
        """Known gap: only a release frees a claim, so one held by a dead gateway stands for ever."""
        known, holder = session in self.claims, self.claims.get(session)
        if holder and holder != claim:
            alive = any(row.incarnation == holder["gateway"] for row in self.rows("gateway"))
            if alive or Switch.EVICT_DEAD_CLAIMS not in self.switches:
                return {"granted": False}
        self.claims[session] = claim
        self.storage.save("claims", self.claims)
        return {"granted": True, "reclaimed": known}

    def release(self, session: str, claim: Message) -> None:
        if self.claims.get(session) == claim:
            self.claims[session] = None
            self.storage.save("claims", self.claims)

    def _lost(self, lease: Lease) -> bool:
        lose, self._lose_one = self._lose_one, False
        if lose:
            del self.leases[lease.id]
        return lose

    def _strand(self, lease: Lease) -> Lease:
        """Leave it without an owner for good, and give the new container that takes its place."""
        newcomer = self.leases[f"rt_{lease.id}"] = Lease(f"rt_{lease.id}", lease.scope, lease.span, lease.home)
        lease.home = 0
        self.assign(lease, "")
        return newcomer
