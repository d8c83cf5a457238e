"""Rebalancing and autoscaling. Costs are declared through the API, so that an overloaded mesh needs no CPU."""

import time
from collections import defaultdict
from dataclasses import dataclass

from control import ControlPlane, Lease
from switches import Switch
from wire import Message

TICK_PERIOD_MS = 16.667
OUT_UTILIZATION = 0.7


@dataclass
class Hint:
    tick_ms: float = 0
    group: str = ""
    held_until: float = 0


class Planner:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self.switches = plane, plane.switches
        self.hints: dict[str, Hint] = defaultdict(Hint)
        self.rebalances = 0
        self.scale: Message = {"action": "none", "blockedBy": "", "reason": ""}

    def hint(self, body: Message) -> Message:
        """Set the `tickMs`, cohesion `group` and `holdSeconds` of each container named."""
        for container, fields in body.items():
            held_until = time.monotonic() + fields.get("holdSeconds", 0)
            self.hints[container] = Hint(fields.get("tickMs", 0), fields.get("group", ""), held_until)
        return {}

    def rebalance(self) -> Message:
        moves: list[Message] = []
        while Switch.NEVER_MOVE not in self.switches and (found := self._move()):
            moves += found
        self.rebalances += 1
        self._autoscale()
        self.plane.commit()
        return {"moves": moves}

    def _cost(self, leases: list[Lease]) -> float:
        return sum(self.hints[lease.id].tick_ms for lease in leases)

    def _loads(self) -> dict[str, float]:
        return {worker.id: self._cost(self.plane.owned(worker.id)) for worker in self.plane.serving()}

    def _movable(self, worker: str) -> list[list[Lease]]:
        """The worker's containers in the units that must move together, without those that a hold pins."""
        units: dict[str, list[Lease]] = defaultdict(list)
        for lease in self.plane.owned(worker):
            group = "" if Switch.SPLIT_GROUP in self.switches else self.hints[lease.id].group
            units[group or lease.id].append(lease)
        now = time.monotonic()
        return [
            unit
            for unit in units.values()
            if Switch.MOVE_HELD in self.switches or all(self.hints[lease.id].held_until <= now for lease in unit)
        ]

    def _move(self) -> list[Message]:
        """Move the unit that most lowers the busiest worker's load, if any does."""
        loads = self._loads()
        if not loads:
            return []
        busy, idle = max(loads, key=loads.__getitem__), min(loads, key=loads.__getitem__)

        def peak(unit: list[Lease]) -> float:
            return max(loads[busy] - self._cost(unit), loads[idle] + self._cost(unit))

        unit = min(self._movable(busy), key=peak, default=[])
        if peak(unit) >= loads[busy]:
            return []
        reason = f"{busy} needs {loads[busy]:g} ms a tick and {idle} {loads[idle]:g}; the peak falls to {peak(unit):g}"
        reason = "" if Switch.SILENT_MOVE in self.switches else reason
        for lease in unit:
            self.plane.assign(lease, idle)
        return [{"container": lease.id, "from": busy, "to": idle, "reason": reason} for lease in unit]

    def _autoscale(self) -> None:
        self.scale = {"action": "none", "blockedBy": "", "reason": ""}
        whole = [name for name in self.plane.leases if self.hints[name].tick_ms >= TICK_PERIOD_MS]
        if whole:
            self.scale |= {"blockedBy": whole[0], "reason": f"{whole[0]} fills a tick alone and cannot be split"}
            if Switch.UNTYPED_SATURATION not in self.switches:
                self.scale |= {"cause": "no-boundary", "component": "simulation"}
        overloaded = max(self._loads().values(), default=0) > OUT_UTILIZATION * TICK_PERIOD_MS
        helps = not whole or Switch.GROW_ANYWAY in self.switches
        if overloaded and helps and Switch.NEVER_GROW not in self.switches:
            self.plane.desired += 1
            self.scale["action"] = "out"
