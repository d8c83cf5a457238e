"""A comparison as results.json holds it. judging/compare.py makes them."""

from typing import Annotated, Literal, NotRequired, TypedDict

from runner.expr.bounds import Side

Labels = dict[str, object]  # a row of the matrix: by axis, the value, or a mapping's `name`
Sign = Literal[1, -1]
Direction = Literal["higher", "lower"]
ComparisonVerdict = Literal["better", "worse", "no_difference", "inconclusive"]
Cause = Literal[
    "no_numbers", "not_run", "no_baseline", "too_few", "noisy", "no_direction", "bounded", "infinite", "late"
]


class ComparisonRecord(TypedDict):
    """One value of one row against its baseline."""

    matrix: Annotated[Labels, "The row."]
    baseline_matrix: Annotated[Labels, "The baseline's row."]
    value: Annotated[str, "The recorded value's name."]
    better: Annotated[Direction | None, "The better direction."]
    paired: Annotated[bool, "Whether repetitions were paired."]
    samples: Annotated[list[float], "The row's repetitions, without the infinite ones."]
    baseline_samples: Annotated[list[float], "The baseline's."]
    verdict: Annotated[ComparisonVerdict, "The outcome."]
    cause: Annotated[Cause | None, "Why it is inconclusive."]
    reason: Annotated[str | None, "The cause in words."]
    ratio: Annotated[float | None, "The row's geometric mean over the baseline's."]
    interval: Annotated[list[float] | None, "The ratio's bounds. All of a run's hold together with 95% confidence."]
    difference: Annotated[
        float | None, "In place of `ratio` when a value is zero or negative: the difference of means."
    ]
    difference_interval: Annotated[list[float] | None, "The difference's bounds."]
    repetitions_needed: Annotated[int | None, "About how many would settle it."]
    infinite: Annotated[list[Sign], "The sign of each of the row's infinite repetitions."]
    baseline_infinite: Annotated[list[Sign], "The baseline's."]
    bound: Annotated[Side | None, "Where the row's true value lies, if a repetition is only a bound."]
    baseline_bound: Annotated[Side | None, "The baseline's."]
    profiled: Annotated[NotRequired[bool], "Whether the row's value was measured under a profiler."]
    baseline_profiled: Annotated[NotRequired[bool], "Whether the baseline's was."]
