"""The stand-in load client, with the flags, CSV columns and exit code of Nebula's.

`--status-port` adds what the synthetic scenarios read while it runs: GET /totals and GET /clients.
"""

import argparse
import asyncio
import csv
import math
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import TextIO

from client import Client
from wire import PROTOCOL, Link, Message, answer_http, every, listen, terminated

COLUMNS = (
    "t,connected,joined,reconnects,sessionChanges,pawnLosses,rejections,packetsIn,packetsOut,bytesIn,bytesOut,"
    "rttP50,rttP95,replicasAvg,replicasMax,bytesPerClientAvg,bytesPerClientMax,gateways"
)
_PER_ROW = ("packetsIn", "packetsOut", "bytesIn", "bytesOut")


class Crowd:
    def __init__(self, options: argparse.Namespace, out: TextIO) -> None:
        self.started = self.reported = time.monotonic()
        self.sightings: dict[str, tuple[int, float]] = {}
        scopes, protocols, gateways = (text.split(",") for text in (options.scopes, options.protocols, options.gateway))
        self.clients = []
        for n in range(options.clients):
            scope, protocol = scopes[n % len(scopes)], int(protocols[n % len(protocols)])
            hello = {"slot": n, "bot": options.bot, "scope": scope, "protocol": protocol}
            self.clients.append(Client(f"{options.name_prefix}{n}", hello, gateways, self.started, self.sightings))
        self.earlier = [dict(client.counts) for client in self.clients]
        self.csv = csv.DictWriter(out, COLUMNS.split(","), extrasaction="ignore", lineterminator="\n")
        self.csv.writeheader()

    def counts(self) -> Message:
        clients = self.clients
        return {name: sum(client.counts[name] for client in clients) for name in clients[0].counts} | {
            "t": clients[0].now(),
            "connected": sum(client.link is not None for client in clients),
            "joined": sum(bool(client.gateway) for client in clients),
            "refused": sum(bool(client.refusal) for client in clients),
            "withPawn": sum(client.pawns > 0 for client in clients),
            "oldestFrameT": min(client.frame_t for client in clients),
        }

    def totals(self) -> Message:
        """With the workers and containers whose entities some client holds now."""
        held = {(entity["worker"], entity["container"]) for c in self.clients for entity in c.replicas.values()}
        return self.counts() | {
            "workers": sorted({worker for worker, _ in held}),
            "containers": [
                {"id": name, "epoch": self.sightings[name][0], "seenT": self.sightings[name][1]}
                for name in sorted({container for _, container in held})
            ],
        }

    def report(self) -> None:
        """A row of the CSV. A late row's bytes are spread over the time that it really covers."""
        now, clients = time.monotonic(), self.clients
        seconds, self.reported = max(now - self.reported, 1), now
        pairs = list(zip(clients, self.earlier, strict=True))
        self.earlier = [dict(client.counts) for client in clients]
        rates = [(client.counts["bytesIn"] - earlier["bytesIn"]) / seconds for client, earlier in pairs]
        for client, rate in zip(clients, rates, strict=True):
            client.peak_bytes_per_s = max(client.peak_bytes_per_s, rate)
            if client.gateway:
                client.send("ping", sent=now)
        rtts = sorted(client.rtt_ms for client in clients if client.rtt_ms is not None) or [0]
        replicas = [len(client.replicas) for client in clients]
        gateways = Counter(client.gateway for client in clients if client.gateway)
        self.csv.writerow(
            self.counts()
            | {name: sum(client.counts[name] - earlier[name] for client, earlier in pairs) for name in _PER_ROW}
            | {f"rttP{p}": round(rtts[math.ceil(len(rtts) * p / 100) - 1], 1) for p in (50, 95)}
            | {"replicasAvg": round(sum(replicas) / len(clients), 1), "replicasMax": max(replicas)}
            | {"bytesPerClientAvg": round(sum(rates) / len(clients)), "bytesPerClientMax": round(max(rates))}
            | {"t": round(now - self.started), "gateways": " ".join(f"{g}={n}" for g, n in sorted(gateways.items()))}
        )

    async def serve(self, link: Link) -> None:
        if line := await link.line():
            rows = {"GET /totals": lambda _: self.totals(), "GET /clients": lambda _: [c.row() for c in self.clients]}
            await answer_http(link, line, rows)


async def run(options: argparse.Namespace, out: TextIO) -> int:
    crowd = Crowd(options, out)
    if options.status_port:
        await listen(options.status_port, crowd.serve)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(c.play(options.ramp * n / options.clients)) for n, c in enumerate(crowd.clients)]
        tasks.append(group.create_task(every(1, crowd.report)))
        with suppress(TimeoutError):
            await asyncio.wait_for(terminated(), options.seconds or None)
        crowd.report()
        for task in tasks:
            task.cancel()
    counts = crowd.counts()
    print(f"done: {counts}")
    return 1 if counts["sessionChanges"] or counts["pawnLosses"] else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gateway", required=True, metavar="HOST:PORT", help="several, with commas, share the clients")
    parser.add_argument("--clients", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=60, help="0 runs until it is stopped")
    parser.add_argument("--ramp", type=float, default=5)
    parser.add_argument("--bot", action="store_true")
    parser.add_argument("--name-prefix", default="load")
    parser.add_argument("--csv", default=os.devnull)
    parser.add_argument("--scopes", default="public", help="dealt to the clients in turn")
    parser.add_argument("--protocols", default=str(PROTOCOL), help="dealt to the clients in turn")
    parser.add_argument("--status-port", type=int)
    options = parser.parse_args()
    if options.clients < 1:
        parser.error("--clients must be at least 1")
    with open(options.csv, "w", buffering=1) as out:
        return asyncio.run(run(options, out))


if __name__ == "__main__":
    sys.exit(main())
