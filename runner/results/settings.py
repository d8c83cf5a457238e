"""What a scenario asked for, as results.json holds it: its rows, its thresholds and its `report`."""

from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired, TypedDict

from runner.results.comparisons import Direction, Labels

FailOn = Literal["never", "worse", "unproven"]


class PlannedRow(TypedDict):
    """A matrix combination that was to run."""

    matrix: Annotated[Labels, "By axis: the value, or a mapping's `name`."]
    repetitions: Annotated[int, "How many times."]


class Threshold(TypedDict):
    """A named limit."""

    value: Annotated[object, "The limit."]
    basis: Annotated[str, "Where it comes from."]
    read: Annotated[NotRequired[bool], "Whether anything reads it."]
    used_at: Annotated[NotRequired[list[str]], "Where anything but a check reads it. `runner judge` then keeps it."]


class RepetitionRange(TypedDict):
    """`repetitions`, where the run stops once its comparisons are settled."""

    min: Annotated[int, "The fewest."]
    max: Annotated[int, "The most."]


def cut_short(planned: Sequence[PlannedRow], repetitions: int) -> list[PlannedRow]:
    """The plan of a run that ends after this repetition."""
    return [{"matrix": row["matrix"], "repetitions": min(row["repetitions"], repetitions)} for row in planned]


class CompareSettings(TypedDict, total=False):
    """`report.compare`, which has either `axis` or `run`."""

    axis: Annotated[str, "The matrix axis whose values are compared."]
    baseline: Annotated[str, "The value on `axis` that the others are compared with."]
    run: Annotated[str, "The earlier run, or empty text if there is none yet."]
    values: Annotated[list[str], "The values to compare, or none for every number."]
    better: Annotated[dict[str, Direction], "The better direction, by value."]
    tolerance: Annotated[float, "The relative change that counts as no difference."]
    fail_on: Annotated[FailOn, "Which comparisons fail the run."]
    repetitions: Annotated[RepetitionRange, "If the run could stop early. The intervals then allow for that."]


class RowAssertion(TypedDict):
    """An item of `report.assert`, as it was written."""

    that: Annotated[object, "Its expression."]
    name: Annotated[NotRequired[object], "Its name."]
    known_gap: Annotated[NotRequired[object], "Why it is expected to be false."]
    where: Annotated[NotRequired[str | None], "Its file and line."]


# These two have a key that Python reserves, and so cannot be written as classes.
TableSettings = TypedDict(
    "TableSettings",
    {
        "title": Annotated[str, "Its heading."],
        "columns": Annotated[dict[str, str], "Headings, each with the name of a value."],
        "from": Annotated[str, "The `name` of the `table` steps whose rows it shows."],
    },
    total=False,
)
ReportSettings = TypedDict(
    "ReportSettings",
    {
        "notes": Annotated[list[str], "Text printed with the numbers."],
        "tables": Annotated[list[TableSettings], "The tables of results."],
        "compare": Annotated[CompareSettings, "The baseline, and how differences from it are judged."],
        "assert": Annotated[list[RowAssertion], "The checks on medians."],
        "template": Annotated[str, "The run folder's copy of the scenario's template."],
    },
    total=False,
)
