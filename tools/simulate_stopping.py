"""How often a run that stops early is wrong, and how soon it is right, on made-up measurements.

The run's own schedule and judging decide. Only the cells are simulated, each with log-normal noise.
"""

import argparse
import math
import random
import statistics
from dataclasses import dataclass

from runner.engine.planning.matrix import Choice, MatrixRow
from runner.engine.planning.schedule import CellSchedule
from runner.expr.marks import Mark
from runner.judging.across import judge_across
from runner.judging.assertions import Given
from runner.results.history import History
from runner.results.records import Cell


@dataclass(frozen=True)
class Case:
    """Every value of the second build is `ratio` times the first's."""

    ratio: float
    tolerance: float = 0.02
    values: int = 1
    noise: float = 0.03
    most: int = 30


@dataclass(frozen=True)
class Trial:
    repetitions: int
    verdicts: set[str]


def trial(case: Case, chance: random.Random) -> Trial:
    rows = [MatrixRow({"build": Choice(name, Mark.NONE, name)}, case.most) for name in ("old", "new")]
    history = History()
    results = history.results
    results.planned = [{"matrix": row.labels, "repetitions": row.repetitions} for row in rows]
    results.report = {
        "compare": {"axis": "build", "tolerance": case.tolerance, "repetitions": {"min": 3, "max": case.most}}
    }
    schedule = CellSchedule(rows)
    while planned := schedule.next_cell(history):
        cell = Cell(planned.key, planned.row.labels, planned.repetition, "passed", None)
        level = case.ratio if planned.row.labels["build"] == "new" else 1
        cell.values = {f"v{n}_s": level * math.exp(chance.gauss(0, case.noise)) for n in range(case.values)}
        results.cells.append(cell)
    if schedule.settled_after:
        history.apply({"event": "settled", "repetitions": schedule.settled_after})
    _, comparisons = judge_across(results, Given([], {}, {}))
    return Trial(len(results.cells) // 2, {each["verdict"] for each in comparisons})


def trials(case: Case, count: int, seed: int = 1) -> list[Trial]:
    chance = random.Random(seed)
    return [trial(case, chance) for _ in range(count)]


def called_different(found: list[Trial]) -> float:
    return statistics.fmean(bool(each.verdicts & {"better", "worse"}) for each in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    count = parser.parse_args().trials
    for case in (Case(1), Case(1, 0), Case(1, 0, values=3), Case(1, 0.05), Case(1.05), Case(1.1), Case(1.4)):
        found = trials(case, count)
        settled = statistics.fmean("inconclusive" not in each.verdicts for each in found)
        median = statistics.median(each.repetitions for each in found)
        print(f"{case}: different {called_different(found):.1%}, settled {settled:.1%}, median {median:g} repetitions")


if __name__ == "__main__":
    main()
