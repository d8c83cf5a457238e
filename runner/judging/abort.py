"""A load's `abort`: whether its last seconds are reason to stop it."""

from dataclasses import dataclass, field

from jinja2 import nodes

from runner.expr import Expression, NoData, Scope, bare, to_text
from runner.expr.syntax import unparse
from runner.results.load import LoadResult, RecentFigures


@dataclass
class AbortRule:
    """For one run of generators. `condition` is its `if`."""

    condition: Expression
    over_s: int
    last_read: RecentFigures | None = None
    _lacking: dict[str, str | None] = field(default_factory=dict)  # by alternative: why it has never had data

    def why_abort(self, recent: RecentFigures, elapsed_s: int, scope: Scope) -> str | None:
        """With no operation there is no data, whatever the condition reads. Raises ExprError if that is wrong."""
        self.last_read = recent
        for alternative in _alternatives(self.condition) if recent["ops"] else ():
            observed: dict[str, object] = {}
            try:
                holds = alternative.holds({**scope, **recent}, observed)
            except NoData as error:
                self._lacking.setdefault(alternative.source, str(error))
                continue
            self._lacking[alternative.source] = None
            if holds:
                read = ", ".join(f"{name} = {to_text(value)}" for name, value in observed.items() if value is not None)
                held = f"`{self.condition.source}` held over the last {self.over_s} s"
                return f"aborted after {elapsed_s} s, since {held}" + (f" ({read})" if read else "")
        return None

    def why_stalled(self, result: LoadResult) -> str | None:
        """A stall gives `abort` nothing to read, and its few errors may be within `allow_errors`. It must not pass."""
        if self.last_read and not self.last_read["ops"] and result["gap_open"] and result["errors"]:
            return f"it ended in a stall: no operation ended in its last {self.over_s} s, so `abort` had no data"
        return None

    def warning(self) -> str | None:
        if not self.last_read:
            return f"The load was shorter than the {self.over_s} s of its `abort`, so that was never evaluated."
        for source, why in self._lacking.items():
            if why:
                advice = "A count that may be absent needs `| default(0)`."
                return f"In its `abort`, `{source}` never had data ({why}). {advice}"
        return None


def _alternatives(condition: Expression) -> list[Expression]:
    """The sides of its `or`s, so that one with no data does not silence the others."""
    tree = condition.tree
    if not isinstance(tree, nodes.Or):
        return [condition]
    return [each for side in (tree.left, tree.right) for each in _alternatives(bare(unparse(side)))]
