"""A load's `abort`: whether its last seconds are reason to stop it."""

from dataclasses import dataclass

from runner.expr import Expression, NoData, Scope, to_text
from runner.results.load import LoadResult, RecentFigures


@dataclass
class AbortRule:
    """For one run of generators. `condition` is its `if`."""

    condition: Expression
    over_s: int
    last_read: RecentFigures | None = None

    def why_abort(self, recent: RecentFigures, elapsed_s: int, scope: Scope) -> str | None:
        """With no operation there is no data, whatever the condition reads. Raises ExprError if that is wrong."""
        self.last_read = recent
        observed: dict[str, object] = {}
        try:
            if not (recent["ops"] and self.condition.holds({**scope, **recent}, observed)):
                return None
        except NoData:
            return None
        read = ", ".join(f"{name} = {to_text(value)}" for name, value in observed.items() if value is not None)
        held = f"`{self.condition.source}` held over the last {self.over_s} s"
        return f"aborted after {elapsed_s} s, since {held}" + (f" ({read})" if read else "")

    def why_stalled(self, result: LoadResult) -> str | None:
        """A stall gives `abort` nothing to read, and its few errors may be within `allow_errors`. It must not pass."""
        if self.last_read and not self.last_read["ops"] and result["gap_open"] and result["errors"]:
            return f"it ended in a stall: no operation ended in its last {self.over_s} s, so `abort` had no data"
        return None

    def warning(self) -> str | None:
        if self.last_read:
            return None
        return f"The load was shorter than the {self.over_s} s of its `abort`, so that was never evaluated."
