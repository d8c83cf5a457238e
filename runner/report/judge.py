"""`report.compare` and `report.assert`, applied to a finished run and the baseline that its folder keeps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runner.judging.assertions import Matrix, check_pairs, check_rows
from runner.judging.compare import Rules, compare
from runner.judging.pairs import Pair, pairs_across, pairs_along
from runner.judging.rows import label, rows_of
from runner.report.stored import BASELINE, read_stored, require_one_layer
from runner.results.folder import RunFolder
from runner.results.records import Check, Results
from runner.spec.problems import BadInput

Only = Mapping[str, Sequence[str]]


def judge(
    results: Results, run: RunFolder, whole: Callable[[Matrix], Matrix] = dict, only: Only | None = None
) -> tuple[list[Check], list[dict[str, Any]]]:
    """The checks of `report.assert`, and the comparisons.

    `whole` gives a row's matrix values from their labels. `only` is `--only`: the rows that it left out are not missed.
    """
    settings = results.report.get("compare")
    if not settings or settings.get("run") == "":
        return check_rows(results, whole), []
    try:
        pairs = _pairs(results, settings, run)
    except BadInput as error:
        return [Check("report.compare", "report.compare", "no_data", reason=str(error))], []
    pairs = [pair for pair in pairs if pair.row.repetitions or _is_wanted(pair.row.matrix, only or {})]
    return check_pairs(results, pairs, whole), [vars(comparison) for comparison in compare(pairs, Rules.of(settings))]


def _is_wanted(matrix: Matrix, only: Only) -> bool:
    return all(label(value) in only[axis] for axis, value in matrix.items() if axis in only)


def _pairs(results: Results, settings: Mapping[str, Any], run: RunFolder) -> list[Pair]:
    if "axis" in settings:
        return pairs_along(rows_of(results), settings["axis"], settings.get("baseline"))
    earlier = read_stored(run.path / BASELINE)
    require_one_layer(earlier, results.layer)
    return pairs_across(rows_of(results), earlier)
