"""The orchestrator's HTTP API. /api/state and /api/cost use Nebula's field names, and add `scenery`."""

import time

from control import WORKER_TIMEOUT_S, ControlPlane, Member
from planner import OUT_UTILIZATION, TICK_PERIOD_MS, Planner
from wire import Message, Routes

LINK_BYTES_PER_S = 12_500_000
_COUNTS = ("entities", "authoritative", "players", "bots", "serverDriven")


class Dashboard:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self.planner = plane, Planner(plane)
        self.routes: Routes = {
            "GET /api/state": lambda _: self._state(),
            "GET /api/cost": lambda _: self._cost(),
            "POST /api/rebalance": lambda _: self.planner.rebalance(),
            "POST /api/desired": self._desire,
            "POST /api/gateways/drain": self._drain,
            "POST /api/hints": self.planner.hint,
        }

    def _desire(self, body: Message) -> Message:
        self.plane.desired = int(body["desired"])
        self.plane.admit()
        return {}

    def _drain(self, body: Message) -> Message:
        self.plane.members[body["id"]].drain = bool(body["draining"])
        self.plane.commit()
        return {}

    def _worker(self, row: Member) -> Message:
        tick_ms = row.report.get("tickMs", 0)
        return {
            "id": row.id,
            "index": row.index,
            "alive": row.link is not None,
            "parked": row.index > self.plane.desired,
            "pid": row.pid,
            "address": row.address,
            "heartbeatAgeSeconds": round(time.monotonic() - row.heard, 3),
            "tickMs": tick_ms,
            "utilization": round(tick_ms / TICK_PERIOD_MS, 3),
            "containers": [lease.id for lease in self.plane.owned(row.id)],
        } | {name: row.report.get(name, 0) for name in _COUNTS}

    def _gateway(self, row: Member) -> Message:
        return {
            "id": row.id,
            "incarnation": row.incarnation,
            "address": row.address,
            "heartbeatAgeSeconds": round(time.monotonic() - row.heard, 3),
            "drainRequested": row.drain,
            "ready": row.link is not None,
        } | {name: row.report.get(name, 0) for name in ("activeClients", "workerConnections")}

    def _state(self) -> Message:
        plane = self.plane
        workers = [self._worker(row) for row in plane.rows("worker")]
        return {
            "desiredWorkers": plane.desired,
            "rebalances": self.planner.rebalances,
            "workerTimeoutSeconds": WORKER_TIMEOUT_S,
            "scale": self.planner.scale | {"outUtilization": OUT_UTILIZATION, "tickPeriodMs": TICK_PERIOD_MS},
            "workers": workers,
            "containers": [
                {"id": lease.id, "worker": lease.worker, "epoch": lease.epoch, "state": lease.state}
                | {"hintGroup": self.planner.hints[lease.id].group}
                for lease in plane.leases.values()
            ],
            "gateways": [self._gateway(row) for row in plane.rows("gateway")],
            "scenery": sorted(name for row in plane.rows("worker") for name in row.report.get("scenery", [])),
            "totals": {
                "liveWorkers": len(plane.serving()),
                "parkedWorkers": sum(worker["alive"] and worker["parked"] for worker in workers),
                "containers": len(plane.leases),
            }
            | {name: sum(worker[name] for worker in workers) for name in _COUNTS},
        }

    def _cost(self) -> Message:
        rows: list[Message] = []
        for lease in self.plane.leases.values():
            owner = self.plane.members.get(lease.worker)
            used = (owner.report.get("containers", {}) if owner else {}).get(lease.id, {"tickMs": 0, "bytesOut": 0})
            tick_ms = used["tickMs"] + self.planner.hints[lease.id].tick_ms
            shares = {"simulation": tick_ms / TICK_PERIOD_MS, "replication": used["bytesOut"] / LINK_BYTES_PER_S}
            rows.append(
                {"id": lease.id, "scope": lease.scope, "worker": lease.worker, "bytesOut": used["bytesOut"]}
                | {"tickMs": round(tick_ms, 3), "tickShare": round(shares["simulation"], 3)}
                | {"dominant": max(shares, key=shares.__getitem__), "saturation": round(max(shares.values()), 3)}
            )
        rows.sort(key=lambda row: -row["saturation"])
        return {"tickPeriodMs": TICK_PERIOD_MS, "linkBytesPerSec": LINK_BYTES_PER_S, "containers": rows}
