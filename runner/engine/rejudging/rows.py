"""`report.assert` and `report.compare` of a stored run, once its cells have been judged again."""

from collections.abc import Collection
from dataclasses import replace

from runner.engine.rejudging.attempts import check_in
from runner.engine.rejudging.limits import Changes, judge_event
from runner.engine.rejudging.stored_values import mapping, readable
from runner.expr import Scope, to_text
from runner.judging.across import Baseline, Only, judge_across
from runner.judging.assertions import Given
from runner.judging.checks import as_event
from runner.masking.secrets import current_secrets
from runner.results.history import Event
from runner.results.records import Check, Results
from runner.results.secrets import plain


def judge_rows(
    event: Event, before: Results, after: Results, changes: Changes, baseline: Baseline, only: Only | None
) -> None:
    """Bring the journal's `judged` event up to date."""
    given = Given.stored_in(after)
    lost_numbers = [c.gives_numbers for c in before.cells] != [c.gives_numbers for c in after.cells]
    if lost_numbers:
        # The medians are no longer those that the checks read. The run has failed already, whatever they now say.
        given = replace(given, params=_scope(given.params), thresholds=_scope(given.thresholds))
        kept = []
    else:
        # Only the evidence has the params and the matrix as the run saw them.
        kept = [each for each in event["checks"] if _is_on_rows(each, after)]
        for each in kept:
            judge_event(each, changes)
        given = replace(given, assertions=[])
    checks, comparisons = judge_across(after, given, baseline, only)
    added = {name for judgment in after.judged for name in judgment["records"]}
    if added and not any(check.failed for check in checks):
        # One more value widens every interval, which must not hide a regression that the run's own values show.
        own_checks, own_comparisons = judge_across(_without(after, added), given, baseline, only)
        if any(check.failed for check in own_checks):
            checks, comparisons = own_checks, own_comparisons
    names = {check.name for check in checks}
    if not lost_numbers:  # a failure that nothing has judged again stands
        others = (each for each in event["checks"] if not _is_on_rows(each, after))
        kept += [each for each in others if check_in(each).failed and each["name"] not in names]
    event["checks"] = kept + [written(check) for check in checks]
    event |= plain({"comparisons": comparisons}, current_secrets())


def written(check: Check) -> Event:
    event: Event = plain(as_event(check), current_secrets())
    return event


def _scope(stored: Scope) -> Scope:
    return mapping({name: readable(value) for name, value in stored.items()})


def _is_on_rows(check: Event, results: Results) -> bool:
    assertions = results.report.get("assert", [])
    return bool(check.get("evidence")) or any(
        check["where"] == each.get("where") if check.get("where") else check["that"] == to_text(each["that"])
        for each in assertions
    )


def _without(results: Results, names: Collection[str]) -> Results:
    cells = [
        replace(
            cell,
            values={name: value for name, value in cell.values.items() if name not in names},
            infinite={name: sign for name, sign in cell.infinite.items() if name not in names},
        )
        for cell in results.cells
    ]
    return replace(results, cells=cells)
