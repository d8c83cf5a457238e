"""Measure `runner trend`: its false and its found steps in seeded series, and its cost on many run folders."""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from runner.judging.trend.steps import find_steps

Noise = Callable[[random.Random], float]

NOISES: dict[str, Noise] = {
    "normal": lambda draw: draw.gauss(1, 0.03),
    "skewed": lambda draw: 0.97 + draw.expovariate(1 / 0.03),
    "outliers": lambda draw: draw.gauss(1, 0.03) * (2 if draw.random() < 0.05 else 1),
}
LENGTHS = (10, 20, 50, 200, 1000)
RUNNER = [sys.executable, "-m", "runner"]
SCENARIO = """
matrix: {size: [1, 2]}
repetitions: 5
steps:
  - {id: timed, run: "true"}
  - record: {wall_s: timed.elapsed_s, cpu_s: timed.cpu_s, max_rss_bytes: timed.max_rss_bytes}
"""


def false_steps(noise: Noise, length: int, trials: int) -> float:
    """The share of flat series that are given a step."""
    draw = random.Random(length)
    return sum(bool(find_steps([noise(draw) for _ in range(length)])) for _ in range(trials)) / trials


def found_steps(noise: Noise, before: int, after: int, trials: int) -> float:
    """The share of series with a 10% step in which one is placed within two runs of it."""
    draw = random.Random(before + after)
    levels = [1.0] * before + [1.1] * after
    found = (find_steps([level * noise(draw) for level in levels]) for _ in range(trials))
    return sum(any(abs(cut - before) <= 2 for cut in cuts) for cuts in found) / trials


def write_runs(journal: Path, folder: Path, count: int) -> None:
    """Copies of a real run's journal, a day apart, each with its own id and noise, and a 10% step halfway."""
    draw = random.Random(count)
    for n in range(count):
        events = [json.loads(line) for line in journal.read_text().splitlines()]
        started = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=n)
        events[0] |= {"id": str(uuid.uuid4()), "started_at": started.isoformat()}
        level = (1.1 if 2 * n >= count else 1) * draw.gauss(1, 0.03)
        for event in events:
            if event["event"] == "value":
                event["value"] = level * draw.gauss(1, 0.01)
        (folder / str(n)).mkdir(parents=True)
        (folder / str(n) / "events.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))


def cpu_s(folder: Path, count: int) -> float:
    start = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*RUNNER, "trend", folder, "--out", folder, "--json"], check=True, capture_output=True)
    end = resource.getrusage(resource.RUSAGE_CHILDREN)
    found = json.loads(done.stdout)
    assert found["runs"] == count and len(found["changes"]) >= 6, "the command did not do the whole work"
    return end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime


def print_cost() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "timed.yaml").write_text(SCENARIO)
        subprocess.run([*RUNNER, "run", "timed.yaml", "--out", "real"], cwd=folder, check=True, capture_output=True)
        costs = []
        for count in (100, 1000):
            write_runs(folder / "real" / "events.jsonl", folder / str(count), count)
            costs.append(statistics.median(cpu_s(folder / str(count), count) for _ in range(3)))
    print(f"CPU: {costs[0]:.2f} s for 100 runs, {costs[1]:.2f} s for 1,000: {costs[1] / costs[0]:.1f} times")


def print_rates(trials: int) -> None:
    for name, noise in NOISES.items():
        rates = (f"{length}: {false_steps(noise, length, trials):.1%}" for length in LENGTHS)
        print(f"{name}, a false step, by length: {', '.join(rates)}", flush=True)
        shapes = ((5, 5), (10, 10), (25, 25), (30, 3), (30, 5))
        rates = (f"{a}+{b}: {found_steps(noise, a, b, trials // 5):.1%}" for a, b in shapes)
        print(f"{name}, a 10% step found, by runs before and after: {', '.join(rates)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rates", "cost"])
    parser.add_argument("--trials", type=int, default=1000, help="flat series for each figure; a fifth as many step")
    arguments = parser.parse_args()
    if arguments.what == "rates":
        print_rates(arguments.trials)
    else:
        print_cost()
