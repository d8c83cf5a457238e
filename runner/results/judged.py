"""What a folder that `runner judge` wrote says of where it came from."""

from typing import Annotated, TypedDict


class ThresholdChange(TypedDict):
    """A threshold that `--threshold` changed."""

    before: Annotated[object, "Its value in the earlier folder."]
    after: Annotated[object, "Its value here."]


class Judgment(TypedDict):
    """One use of `runner judge`."""

    run: Annotated[str, "The id of the run that was judged."]
    folder: Annotated[str, "That run's folder, as it was named."]
    status: Annotated[str, "That run's verdict."]
    at: Annotated[str, "When it was judged, in ISO 8601."]
    thresholds: Annotated[dict[str, ThresholdChange], "The changed thresholds, by name."]
    asserts: Annotated[list[str], "The checks that were added to each cell."]
    records: Annotated[dict[str, str], "The values that were added to each cell, with their expressions."]
    changed_checks: Annotated[int, "How many of that run's checks have another verdict here."]
