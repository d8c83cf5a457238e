"""A cell's status and reason, from each thing that went wrong in it, and what is withheld of an INVALID one."""

from dataclasses import dataclass, field, replace
from typing import TypedDict

from runner.results.records import CELL_STATUSES, Cell, CellStatus, Check, Results

_COMPLAINTS = {"fail": "failed", "no_data": "had no data", "gap_closed": "holds, so its known gap is closed"}


@dataclass(frozen=True)
class Trouble:
    status: CellStatus
    reason: str
    log_tail: str = ""
    allowed: bool = False  # a DNF under `allow_dnf`
    at_setup: bool = False
    is_check: bool = False
    aborted: bool = False

    @classmethod
    def of_check(cls, check: Check) -> "Trouble":
        """What a failed check does to its cell."""
        complaint = _COMPLAINTS[check.verdict]
        if check.gate:
            return cls("invalid", f"the gate `{check.name}` {complaint}", is_check=True)
        return cls("failed", f"the check `{check.name}` {complaint}", is_check=True)


class CellVerdict(TypedDict):
    """The fields of a Cell that say how it ended."""

    status: CellStatus
    reason: str | None
    reason_is_check: bool
    log_tail: str
    later_errors: list[str]
    dnf_allowed: bool
    setup_failed: bool
    aborted: bool


@dataclass
class Outcome:
    troubles: list[Trouble] = field(default_factory=list)

    def has(self, status: CellStatus) -> bool:
        return any(trouble.status == status for trouble in self.troubles)

    @property
    def status(self) -> CellStatus:
        return next((status for status in CELL_STATUSES if self.has(status)), "passed")

    def fields(self) -> CellVerdict:
        """For the `cell_ended` event. One reason stands, and the others are kept beside it."""
        ranked = self._by_weight()
        return {
            "status": self.status,
            "reason": ranked[0].reason if ranked else None,
            "reason_is_check": bool(ranked) and ranked[0].is_check,
            "log_tail": next((trouble.log_tail for trouble in self.troubles if trouble.log_tail), ""),
            "later_errors": [trouble.reason for trouble in ranked[1:]],
            "dnf_allowed": bool(self.troubles) and all(trouble.allowed for trouble in self.troubles),
            "setup_failed": self.status == "error" and self.troubles[0].at_setup,
            "aborted": any(trouble.aborted for trouble in self.troubles),
        }

    def written(self) -> list[dict[str, object]]:
        """Every trouble, for the journal. `runner judge` must know what is left when a check no longer fails."""
        return [{key: value for key, value in vars(each).items() if key != "log_tail"} for each in self.troubles]

    def _by_weight(self) -> list[Trouble]:
        """What ended the cell, then the first failure that did not and any abort, and last an allowed DNF."""
        endings = [each for each in self.troubles if each.status != "failed" and not each.allowed]
        failures = [each for each in self.troubles if each.status == "failed"]
        allowed = [each for each in self.troubles if each.allowed]
        return endings + failures[:1] + [each for each in failures[1:] if each.aborted] + allowed


def without_invalid_numbers(results: Results) -> Results:
    """The results as every report sees them."""
    return replace(results, cells=[_withheld(cell) if cell.status == "invalid" else cell for cell in results.cells])


def _withheld(cell: Cell) -> Cell:
    """Only why the cell is INVALID, and its checks' verdicts. What is kept is listed, so a new field is withheld."""
    return Cell(
        cell.key,
        cell.matrix,
        cell.repetition,
        cell.status,
        cell.reason,
        reason_is_check=cell.reason_is_check,
        attachments=cell.attachments,
        checks=[check if check.gate and check.failed else replace(check, observed={}) for check in cell.checks],
        history=[replace(ran, started_s=None, ended_s=None) for ran in cell.history],
        log_tail=cell.log_tail,
        later_errors=cell.later_errors,
    )
