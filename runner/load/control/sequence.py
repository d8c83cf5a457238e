"""Whether a generator's reports are whole and in the order that protocol.py describes."""

import math

from runner.load import codec
from runner.load.protocol import Failed, Finished, Ready, Report, SecondTally
from runner.load.tally import Tally
from runner.results.failures import Failure


class BadReport(Exception):
    """With a report left out or counted twice, the totals would be wrong and nothing else would show it."""


class ReportSequence:
    """One for each generator."""

    def __init__(self, warmup_s: float) -> None:
        self.ended = False
        self._ready = False
        self._next_second = math.floor(-warmup_s)

    def take(self, data: bytes) -> Report:
        """The report in `data`, if it is the one that is due. Raises BadReport."""
        try:
            report = codec.decode(data)
        except Exception as error:
            raise BadReport(f"a report could not be read ({type(error).__name__}: {error})") from None
        match report:
            case _ if self.ended:
                raise BadReport("a report came after the final one")
            case Failed(failure=Failure()):
                self.ended = True
            case Ready() if not self._ready:
                self._ready = True
            case SecondTally(tally=Tally()) if self._ready:
                if report.second != self._next_second:
                    raise BadReport(f"the report of second {report.second} came when {self._next_second} was due")
                self._next_second += 1
            case Finished() if self._ready:
                # A load that is stopped in its warmup gives 0, and has no second of the window to report.
                if report.drained_s > max(self._next_second, 0):
                    raise BadReport(f"the final report came without that of second {self._next_second}")
                self.ended = True
            case _:
                raise BadReport(f"an unexpected report came ({type(report).__name__})")
        return report
