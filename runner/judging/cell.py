"""A cell's status and reason, from each thing that went wrong in it."""

from dataclasses import dataclass, field
from typing import Any

from runner.results.records import CELL_STATUSES, CellStatus


@dataclass(frozen=True)
class Trouble:
    status: CellStatus
    reason: str
    log_tail: str = ""
    allowed: bool = False  # a DNF under `allow_dnf`
    at_setup: bool = False


@dataclass
class Outcome:
    troubles: list[Trouble] = field(default_factory=list)

    def has(self, status: CellStatus) -> bool:
        return any(trouble.status == status for trouble in self.troubles)

    @property
    def status(self) -> CellStatus:
        return next((status for status in CELL_STATUSES if self.has(status)), "passed")

    def fields(self) -> dict[str, Any]:
        """For the `cell_ended` event. One reason stands, and the others are kept beside it."""
        reasons = [trouble.reason for trouble in self._by_weight()]
        return {
            "status": self.status,
            "reason": reasons[0] if reasons else None,
            "log_tail": next((trouble.log_tail for trouble in self.troubles if trouble.log_tail), ""),
            "later_errors": reasons[1:],
            "dnf_allowed": bool(self.troubles) and all(trouble.allowed for trouble in self.troubles),
            "setup_failed": self.status == "error" and self.troubles[0].at_setup,
        }

    def _by_weight(self) -> list[Trouble]:
        """What ended the cell, then the first failure that did not, and last a DNF that is no reason to fail."""
        endings = [each for each in self.troubles if each.status != "failed" and not each.allowed]
        failures = [each for each in self.troubles if each.status == "failed"]
        allowed = [each for each in self.troubles if each.allowed]
        return endings + failures[:1] + allowed
