"""Prints how `runner bisect` does on simulated histories: python tools/simulate_bisect.py [TRIALS]

Each trial has its own seed, so the figures are the same on every machine.
"""

import math
import random
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from runner.judging.bisecting.failures import NewFailure, Symptoms
from runner.judging.bisecting.search import Answer, Blank, Search
from runner.judging.bisecting.values import WorseValue
from runner.judging.compare import TOLERANCE

COMMITS = 64  # after the good one
NOISE = 0.03


@dataclass(frozen=True)
class World:
    """`steps` are factors, each from a commit of its own on, and `slope` is a factor spread over all commits.

    `drift` slows each cell by that share, `wander` is the deviation of a random walk's step, and `spikes` the share of
    cells that are slowed by half. With `fails`, cells fail at these rates before and after the step, and give no value.
    """

    steps: tuple[float, ...] = ()
    slope: float = 1.0
    drift: float = 0.0
    wander: float = 0.0
    spikes: float = 0.0
    unbuilt: float = 0.0
    blanks: float = 0.0
    fails: tuple[float, float] | None = None


WORLDS = {
    "A 10% step": World((1.1,)),
    "A 10% step, drift of 0.5% a cell": World((1.1,), drift=0.005),
    "A 10% step, a random walk of 1.5% a cell": World((1.1,), wander=0.015),
    "A 10% step, 5% of cells slowed by half": World((1.1,), spikes=0.05),
    "A 10% step, 10% of commits unbuilt and of cells blank": World((1.1,), unbuilt=0.1, blanks=0.1),
    "Two 10% steps": World((1.1, 1.1)),
    "No step": World(),
    "No step, drift of 0.5% a cell": World(drift=0.005),
    "No step, a random walk of 1.5% a cell": World(wander=0.015),
    "No step, 10% spread over all commits": World(slope=1.1),
    "A check that begins to fail always": World((1.0,), fails=(0, 1)),
    "A check that begins to fail in 30% of cells": World((1.0,), fails=(0, 0.3)),
    "A check that fails in 30% of cells throughout": World(fails=(0.3, 0.3)),
}


@dataclass(frozen=True)
class Figures:
    """Shares of the trials. `ranged` counts only a range that holds a guilty commit, where there is one."""

    found: float
    innocent: float
    ranged: float
    median_cells: float


def answer_of(search: Search[Any], measure: Callable[[int], object]) -> tuple[Answer, int]:
    """The answer, and the number of cells that it took."""
    asking, cells = search.run(), 0
    try:
        commit = next(asking)
        while True:
            reading = measure(commit)
            cells += not (isinstance(reading, Blank) and reading.for_good)
            commit = asking.send(reading)
    except StopIteration as end:
        return end.value, cells


def trial(world: World, seed: int) -> tuple[Answer, int, list[int]]:
    """Also gives the guilty commits."""
    chance = random.Random(seed)
    guilty = chance.sample(range(1, COMMITS + 1), len(world.steps))
    unbuilt = {commit for commit in range(1, COMMITS) if chance.random() < world.unbuilt}
    machine = 0.0

    def measure(commit: int) -> object:
        nonlocal machine
        if commit in unbuilt:
            return Blank("it does not build", for_good=True)
        machine += world.drift + chance.gauss(0, world.wander)
        if chance.random() < world.blanks:
            return Blank("an error")
        if world.fails:
            rate = world.fails[any(commit >= first for first in guilty)]
            return Symptoms(frozenset(["a check"] if chance.random() < rate else []))
        value = math.prod(step for step, first in zip(world.steps, guilty, strict=True) if commit >= first)
        value *= world.slope ** (commit / COMMITS) * (1.5 if chance.random() < world.spikes else 1)
        return value * math.exp(machine + chance.gauss(0, NOISE))

    search: Search[Any] = Search(COMMITS + 1, NewFailure() if world.fails else WorseValue("lower", TOLERANCE))
    return *answer_of(search, measure), guilty


def figures(world: World, trials: int) -> Figures:
    found = innocent = ranged = 0
    costs = []
    for seed in range(trials):
        answer, cells, guilty = trial(world, seed)
        holds = answer.span is not None and any(answer.span[0] < first <= answer.span[1] for first in guilty)
        found += answer.status == "found" and holds
        innocent += answer.status == "found" and not holds
        ranged += answer.status == "range" and (holds or not guilty)
        costs.append(cells)
    return Figures(found / trials, innocent / trials, ranged / trials, statistics.median(costs))


def main(trials: int) -> None:
    print("| History | Found | An innocent commit blamed | `range` | Median cells |\n|---|---|---|---|---|")
    for name, world in WORLDS.items():
        got = figures(world, trials)
        found = f"{got.found:.1%}" if world.steps else ""
        print(f"| {name} | {found} | {got.innocent:.1%} | {got.ranged:.1%} | {got.median_cells:g} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
