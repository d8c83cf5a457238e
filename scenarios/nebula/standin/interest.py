"""A gateway's copy of the world, and the part of it that each client is told about."""

from collections import defaultdict
from dataclasses import dataclass, field

from switches import Switch
from wire import Link, Message

CELLS = 32
REACH = 3  # cells on each side of a client's pawn


@dataclass
class Viewer:
    link: Link
    session: str
    hello: Message
    cell: int | None = None  # stays where the pawn was last seen
    held: set[str] = field(default_factory=set)


@dataclass
class Copy:
    """One container, as its worker last published it."""

    source: Link
    epoch: int
    entities: dict[str, Message]


class Interest:
    def __init__(self, switches: frozenset[Switch]) -> None:
        self.switches = switches
        self.copies: dict[str, Copy] = {}
        self.moved: dict[str, float] = {}

    def apply(self, source: Link, message: Message) -> None:
        """The highest epoch wins, so a container is never shown from two workers."""
        name, epoch = message["container"], message["epoch"]
        copy = self.copies.get(name)
        if message["kind"] == "entities" and (copy is None or copy.source is source or copy.epoch <= epoch):
            self.copies[name] = Copy(source, epoch, {entity["id"]: entity for entity in message["entities"]})
        elif copy and copy.source is source and copy.epoch == epoch:
            if message["kind"] == "unload":
                del self.copies[name]
            for net_id, x in message.get("moves", {}).items():
                copy.entities[net_id]["x"] = self.moved[net_id] = x

    def drop(self, source: Link) -> None:
        for name in [name for name, copy in self.copies.items() if copy.source is source]:
            copy = self.copies.pop(name)
            if Switch.KEEP_ORPHANS in self.switches:
                self.copies[f"orphaned {name}"] = copy

    def flush(self, viewers: list[Viewer]) -> list[Viewer]:
        """Send each client a frame, and return those that have no pawn."""
        entities = {net_id: entity for copy in self.copies.values() for net_id, entity in copy.entities.items()}
        pawns = {entity["session"]: entity for entity in entities.values() if "session" in entity}
        grid: dict[tuple[str, int], set[str]] = defaultdict(set)
        for net_id, entity in entities.items():
            grid[self._scope(entity), int(entity["x"] * CELLS) % CELLS].add(net_id)
        for viewer in viewers:
            if viewer.session in pawns:
                viewer.cell = int(pawns[viewer.session]["x"] * CELLS)
            cells = [] if viewer.cell is None else range(viewer.cell - REACH, viewer.cell + REACH + 1)
            scope = self._scope(viewer.hello)
            self._send(viewer, set[str]().union(*(grid[scope, cell % CELLS] for cell in cells)), entities)
        self.moved.clear()
        return [viewer for viewer in viewers if viewer.session not in pawns]

    def _scope(self, thing: Message) -> str:
        return "" if Switch.LEAK_SCOPES in self.switches else thing["scope"]

    def _send(self, viewer: Viewer, visible: set[str], entities: dict[str, Message]) -> None:
        spawn = visible - viewer.held
        if Switch.DOUBLE_VIEW in self.switches:
            spawn.update(sorted(visible)[:1])
        told = self.moved.keys() if Switch.STRAY_STATE in self.switches else self.moved.keys() & visible
        flooded = Switch.FLOOD in self.switches and viewer.hello["slot"] == 0
        viewer.link.send(
            "frame",
            despawn=list(viewer.held - visible),
            spawn=[entities[net_id] for net_id in spawn],
            state={net_id: self.moved[net_id] for net_id in told},
            **({"padding": "x" * 2**19} if flooded else {}),
        )
        viewer.held = visible
