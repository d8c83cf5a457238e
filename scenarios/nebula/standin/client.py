"""One synthetic player. It keeps the replicas that it is sent and counts what it sees; it judges nothing."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from wire import RETRY_S, Link, Message, dial

REFUSED_RETRY_S = 30
_COUNTED = (
    *("reconnects", "reclaims", "sessionChanges", "pawnLosses", "rejections"),
    *("orphanUpdates", "duplicateViews", "duplicateEntities", "leaks"),
    *("packetsIn", "packetsOut", "bytesIn", "bytesOut"),
)


@dataclass
class Client:
    name: str
    hello: Message
    gateways: list[str]
    started: float
    sightings: dict[str, tuple[int, float]]  # shared: each container's newest epoch, and when any client first saw it
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_COUNTED, 0))
    link: Link | None = None
    gateway: str = ""  # set while joined
    session: str = ""
    refusal: str = ""
    replicas: dict[str, Message] = field(default_factory=dict)
    names: Counter[str] = field(default_factory=Counter)
    lost_t: float = 0
    frame_t: float = 0
    longest_reclaim_s: float = 0
    peak_bytes_per_s: float = 0
    rtt_ms: float | None = None

    def now(self) -> float:
        return round(time.monotonic() - self.started, 3)

    def send(self, kind: str, **fields: object) -> None:
        if self.link:
            self.counts["bytesOut"] += self.link.send(kind, **fields)
            self.counts["packetsOut"] += 1

    async def play(self, delay_s: float) -> None:
        """Stay in the mesh, going on to the next gateway whenever one is lost."""
        await asyncio.sleep(delay_s)
        turn = self.hello["slot"]
        while True:
            self.refusal = ""
            if link := await dial(self.gateways[turn % len(self.gateways)]):
                await self._visit(link)
            turn += 1
            await asyncio.sleep(REFUSED_RETRY_S if self.refusal else RETRY_S)

    async def _visit(self, link: Link) -> None:
        self.link, earlier = link, self.counts["bytesIn"]
        self.send("hello", session=self.session, **self.hello)
        async for message in link:
            self.counts["bytesIn"] = earlier + link.bytes_in
            self.counts["packetsIn"] += 1
            match message["kind"]:
                case "frame":
                    self._frame(message)
                case "pong":
                    self.rtt_ms = (time.monotonic() - message["sent"]) * 1000
                case "welcome":
                    self._welcome(message)
                case "refused":
                    self.counts["rejections"] += 1
                    self.refusal = message["reason"]
        link.close()
        if self.gateway:
            self.counts["reconnects"] += 1
            self.lost_t = self.now()
        self.link, self.gateway = None, ""
        self.replicas.clear()
        self.names.clear()

    def _welcome(self, message: Message) -> None:
        if self.session:
            self.counts["sessionChanges"] += message["session"] != self.session
            self.counts["reclaims" if message["reclaimed"] else "pawnLosses"] += 1
            self.longest_reclaim_s = max(self.longest_reclaim_s, round(self.now() - self.lost_t, 3))
        self.session, self.gateway = message["session"], message["gateway"]

    def _frame(self, frame: Message) -> None:
        self.frame_t = self.now()
        for net_id in frame["despawn"]:
            self.names[self.replicas.pop(net_id)["name"]] -= 1
        for entity in frame["spawn"]:
            self.counts["leaks"] += entity["scope"] != self.hello["scope"]
            if entity["id"] in self.replicas:
                self.counts["duplicateViews"] += 1
                continue
            self.replicas[entity["id"]] = entity
            self.names[entity["name"]] += 1
            self.counts["duplicateEntities"] += self.names[entity["name"]] > 1
            if entity["epoch"] > self.sightings.get(entity["container"], (0, 0))[0]:
                self.sightings[entity["container"]] = entity["epoch"], self.frame_t
        self.counts["orphanUpdates"] += len(frame["state"].keys() - self.replicas.keys())

    @property
    def pawns(self) -> int:
        return self.names[f"pawn/{self.session}"]

    def row(self) -> Message:
        return {
            "name": self.name,
            "scope": self.hello["scope"],
            "protocol": self.hello["protocol"],
            "joined": bool(self.gateway),
            "gateway": self.gateway,
            "session": self.session,
            "refusal": self.refusal,
            "pawns": self.pawns,
            "replicas": len(self.replicas),
            "peakBytesPerSec": round(self.peak_bytes_per_s),
            "reclaimSeconds": self.longest_reclaim_s,
        } | self.counts
