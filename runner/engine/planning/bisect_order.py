"""What `runner bisect` adds to a plan, and what it needs of the scenario."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.expr import ExprError, Scope, render
from runner.expr.errors import suggest
from runner.judging.compare import Rules
from runner.judging.directions import direction
from runner.results.comparisons import Direction
from runner.spec.problems import BadInput
from runner.spec.step import StepTree


@dataclass(frozen=True)
class BisectOrder:
    good: str
    bad: str
    value: str | None = None
    better: Direction | None = None

    def require_fit(self, root: Mapping[str, Any], tree: StepTree, scope: Scope, rows: int) -> None:
        """`rows` is how many the matrix has for one build."""
        if "builds" not in root:
            raise BadInput(
                "the scenario has no `builds`, so there is nothing to bisect: say there how to build a commit"
            )
        if rows != 1:
            raise BadInput(f"the matrix has {rows} rows for each commit: choose one with --only AXIS=VALUE")
        if self.value is None:
            return
        recorded = [str(name) for step in tree.every_step() for name in step.contents.values]
        if self.value not in recorded:
            raise BadInput(f"--value: no `record` step gives '{self.value}'{suggest(self.value, recorded)}")
        if not self.rules(root, scope)[0]:
            raise BadInput(f"'{self.value}' does not say which way is better: add --better lower, or higher")

    def rules(self, root: Mapping[str, Any], scope: Scope) -> tuple[Direction | None, float]:
        """The value's better direction, and the change that is too small to look for."""
        compare = root.get("report", {}).get("compare", {})
        try:
            rules = Rules.of(render({key: compare[key] for key in ("better", "tolerance") if key in compare}, scope))
        except ExprError as error:
            raise BadInput(f"`report.compare`: {error}") from None
        better = self.value and (self.better or rules.better.get(self.value) or direction(self.value))
        return better or None, rules.tolerance
