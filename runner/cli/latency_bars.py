"""A latency histogram as lines of text."""

import math

from runner.load.histogram import Histogram
from runner.report.units import plain

MAX_ROWS = 12
LONGEST_BAR = 40
BLOCK = "█"
# The round numbers of a decade at which a row may end, from the finest choice to the coarsest.
_SCALES: tuple[tuple[float, ...], ...] = (
    tuple(tenths / 10 for tenths in range(10, 100)),
    (1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9),
    (1, 1.5, 2, 3, 5, 7),
    (1, 2, 5),
    (1, 3),
    (1,),
)
_SHORTEST_MS = 0.001


def bars(latency: Histogram, width: int, encoding: str) -> list[str]:
    """Each row counts what took longer than the row before, and at most its own time. Only an empty one has no bar."""
    edges_ms = _edges_ms(max(latency.min_s * 1000, _SHORTEST_MS), max(latency.max_s * 1000, _SHORTEST_MS))
    reached = [*latency.counts_up_to([edge / 1000 for edge in edges_ms[:-1]]), latency.count]
    counts = [now - before for before, now in zip([0, *reached], reached, strict=False)]
    times, numbers = [plain(edge) for edge in edges_ms], [f"{count:,}" for count in counts]
    time_width, number_width = max(map(len, times)), max(map(len, numbers))
    heads = [f"  <= {a:>{time_width}} ms  {b:>{number_width}}  " for a, b in zip(times, numbers, strict=True)]
    room = min(max(width - len(heads[0]), 1), LONGEST_BAR)
    block = BLOCK if BLOCK.encode(encoding, "ignore") else "#"
    lengths = [math.ceil(room * count / max(counts)) for count in counts]
    return [(head + block * length).rstrip() for head, length in zip(heads, lengths, strict=True)]


def _edges_ms(lowest: float, highest: float) -> list[float]:
    decades = range(math.floor(math.log10(lowest)), math.floor(math.log10(highest)) + 2)
    for scale in _SCALES:
        round_numbers = [float(f"{step}e{decade}") for decade in decades for step in scale]
        edges = [edge for edge in round_numbers if lowest <= edge < highest]
        if len(edges) < MAX_ROWS:
            break
    return [*edges, next(edge for edge in round_numbers if edge >= highest)]
