"""How a cell is going: each thing that went wrong, and the status and reason that follow."""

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

    @property
    def endings(self) -> list[Trouble]:
        """A failed check fails the cell; everything else also ends it."""
        return [trouble for trouble in self.troubles if trouble.status != "failed"]

    def has(self, status: CellStatus) -> bool:
        return any(trouble.status == status for trouble in self.troubles)

    @property
    def status(self) -> CellStatus:
        return next((status for status in CELL_STATUSES if self.has(status)), "passed")

    def fields(self) -> dict[str, Any]:
        """For the `cell_ended` event. The first reason stands, and later errors are kept beside it."""
        reasons = [trouble.reason for trouble in self.endings or self.troubles[:1]]
        return {
            "status": self.status,
            "reason": reasons[0] if reasons else None,
            "log_tail": next((trouble.log_tail for trouble in self.troubles if trouble.log_tail), ""),
            "later_errors": reasons[1:],
            "dnf_allowed": bool(self.troubles) and all(trouble.allowed for trouble in self.troubles),
            "setup_failed": self.status == "error" and self.troubles[0].at_setup,
        }
