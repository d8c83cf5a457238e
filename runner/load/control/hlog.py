"""The HdrHistogram interval log, format 1.3: one line of latencies, in nanoseconds, for each second."""

from pathlib import Path

import numpy as np
from hdrh.histogram import HdrHistogram

from runner.load.histogram import DIGITS, HIGHEST_NS, Histogram, bounds_of

LEGEND = '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"'


class IntervalLog:
    """Times are from the window's start, which is `epoch_s` since 1970."""

    def __init__(self, path: Path, epoch_s: float) -> None:
        self._path = path
        self._encoder = HdrHistogram(1, HIGHEST_NS, DIGITS)
        self._counts = np.frombuffer(self._encoder.counts, np.int64)
        starts = [f"#[{name}: {epoch_s:.3f} (seconds since epoch)]" for name in ("StartTime", "BaseTime")]
        path.write_text("\n".join(["#[Histogram log format version 1.3]", *starts, LEGEND, ""]), encoding="ascii")

    def write(self, start_s: float, span_s: float, latency: Histogram) -> None:
        used = slice(latency.first, latency.first + len(latency.counts))
        self._counts[used] = latency.counts
        self._encoder.total_count = latency.count
        self._encoder.max_value = bounds_of(used.stop - 1)[0] if latency.count else 0
        encoded = self._encoder.encode().decode()
        self._counts[used] = 0
        with self._path.open("a", encoding="ascii") as file:
            file.write(f"{start_s:.3f},{span_s:.3f},{latency.max_s * 1000:.3f},{encoded}\n")
