"""What a load's stages ask for over time. Times are from the window's start."""

from collections.abc import Iterator, Sequence

from runner.load.plan import Rate, Stage


def worker_changes(stages: Sequence[Stage]) -> Iterator[tuple[float, int]]:
    """For stages with `concurrency`: each time from which another number of workers runs, and that number.

    A ramp has the whole number that is nearest to its line, so it begins at `from` and ends at `to`.
    """
    for stage in stages:
        assert stage.concurrency
        first, last = stage.concurrency
        yield stage.start_s, first
        steps, direction = abs(last - first), 1 if last > first else -1
        for step in range(1, steps + 1):
            yield stage.start_s + stage.duration_s * (step - 0.5) / steps, first + direction * step


def is_rest(stage: Stage) -> bool:
    """Whether it sends nothing."""
    return stage.rate == Rate(0, 0) or stage.concurrency == (0, 0)
