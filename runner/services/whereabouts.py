"""Where each service runs, for the report's conditions."""

from collections.abc import Iterable

from runner.process.limits import Limits
from runner.results.journal import Journal
from runner.results.records import place_condition

PLAIN = "this machine"
_BETWEEN = "; "


def described(to: str, image: str, limits: Limits) -> str:
    parts = [to or PLAIN, image and f"image {image}"]
    if limits.cpu is not None:
        parts.append(f"cpu {limits.cpu:g}")
    if limits.memory is not None:
        parts.append(f"memory {limits.memory / 2**20:.10g} MiB")
    return ", ".join(filter(None, parts))


class Whereabouts:
    """A service has one condition, with all its places. One that only ever runs plainly here has none."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._places: dict[str, set[str]] = {}

    def note(self, service: str, places: Iterable[str]) -> None:
        name = place_condition(service)
        written = self._journal.history.results.conditions.get(name, "")  # perhaps before the run was resumed
        known = self._places.setdefault(service, set(filter(None, str(written).split(_BETWEEN))))
        known.update(map(self._journal.secrets.mask, places))
        if known - {PLAIN} and (text := _BETWEEN.join(sorted(known))) != written:
            self._journal.write("conditions", conditions={name: text})
