"""The histogram behind each summary of a load, kept so that any percentile can be read from a stored run.

Each is a line of the load's `histograms` file, with the keys that lead to the `summary`, and its `buckets`.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from runner.expr.summaries import KEPT, Summary
from runner.results.rows import Rows, read_rows
from runner.results.secrets import Own

Keys = list[str | int]


def write_summaries(result: Mapping[str, object], log: Rows) -> None:
    log.extend(
        [
            {"summary": keys, "buckets": Own(summary.as_text())}
            for keys, summary, _ in _summaries(result, [])
            if isinstance(summary, Summary) and summary.as_text and summary["max"] is not None
        ]
    )


def restore_summaries(stored: object, folder: Path) -> None:
    """Give each load within a stored record its other percentiles. A file is opened only when one is read."""
    if isinstance(stored, dict) and isinstance(link := stored.get("histograms"), str) and "hlog" in stored:
        restore_summaries(stored.get("trials"), folder)  # each has a file of its own
        for keys, summary, holder in list(_summaries(stored, [])):
            if keys[0] != "trials":
                holder[keys[-1]] = Summary(summary, partial(_percentile, folder / link, keys))
    elif isinstance(stored, dict | list):
        for part in stored.values() if isinstance(stored, dict) else stored:
            restore_summaries(part, folder)


def _summaries(holder: Any, keys: Keys) -> Iterator[tuple[Keys, dict[str, Any], Any]]:
    for key, part in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(part, dict) and all(isinstance(dict.get(part, each, ""), int | float | None) for each in KEPT):
            yield [*keys, key], part, holder
        elif isinstance(part, dict | list):
            yield from _summaries(part, [*keys, key])


def _percentile(path: Path, keys: Keys, percent: Fraction) -> float | None:
    from runner.load.distribution import Distribution  # these need numpy, and opening a run does not
    from runner.load.histogram import Histogram

    for line in read_rows(path):
        if line.get("summary") == keys:
            if keys[0] == "measures":
                return Distribution.from_text(line["buckets"]).percentile(percent)
            return Histogram.from_text(line["buckets"]).percentile_ms(percent)
    return None
