"""The limits of a scenario file in docs/limits.md: each holds at the figure stated, and not one beyond it."""

import re

import pytest

from runner.engine.planning.plan import validate
from runner.spec.problems import BadInput
from runner.spec.scenario import load
from tests.support import ROOT

STEPS = "steps: [sleep: 1ms]\n"
LOAD = "steps: [load: {{http: 'http://127.0.0.1:1/', duration: 1s, {}}}]"


def stated(row, place=0):
    line = re.search(rf"^\| {re.escape(row)} \|(.*)", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)[1]
    return int(re.findall(r"\d[\d,]*", line)[place].replace(",", ""))


def lists(levels, inside):
    return "[" * levels + inside + "]" * levels


def nested_steps(levels):
    loops, rest = divmod(levels - 4, 3)
    return "steps: " + "[for_each: {in: [1], steps: " * loops + f"[let: {{a: {lists(rest, '1')}}}]" + "}]" * loops


def values(count):
    """The file, `steps` and its one step, `params` and its two lists are seven values."""
    copies, rest = divmod(count - 7 - 999, 1000)
    return f"{STEPS}params:\n  a: &a [{'1,' * 999}]\n  b: [{'*a,' * copies}{'1,' * rest}]"


def includes(depth):
    chain = {f"{n}.yaml": f"include: {n + 1}.yaml" for n in range(1, depth)}
    return chain | {"s.yaml": f"{STEPS}include: 1.yaml", f"{depth}.yaml": "params: {}"}


def calls(depth):
    chain = "".join(f"  r{n}: [call: r{n + 1}]\n" for n in range(1, depth))
    return f"steps: [call: r1]\nroutines:\n{chain}  r{depth}: [sleep: 1ms]"


LIMITS = {
    "size": (stated("A scenario file") * 2**20, lambda n: STEPS.ljust(n, "#")),
    "nesting": (stated("Nesting in it"), lambda n: f"{STEPS}params: {{a: {lists(n - 2, '1')}}}"),
    "nesting of nothing": (stated("Nesting in it"), lambda n: f"{STEPS}params: {{a: {lists(n - 2, '')}}}"),
    "nesting by alias": (
        stated("Nesting in it"),
        lambda n: f"{STEPS}params: {{a: &a {lists(30, '')}, b: {lists(n - 32, '*a')}}}",
    ),
    "nested steps": (stated("Nesting in it"), nested_steps),
    "values": (stated("Its values, with aliases expanded"), values),
    "includes": (stated("Includes within includes"), includes),
    "calls": (stated("Calls within calls; calls and loops together"), calls),
    "cells": (stated("Cells"), lambda n: f"{STEPS}repetitions: {n}"),
    "replicas": (stated("Replicas of a service"), lambda n: f"services: {{a: {{command: x, replicas: {n}}}}}\n{STEPS}"),
    "in flight": (stated("Operations in flight"), lambda n: LOAD.format(f"concurrency: {n}")),
    "processes": (stated("`processes`; `machines`"), lambda n: LOAD.format(f"concurrency: 9999, processes: {n}")),
    "machines": (stated("`processes`; `machines`", 1), lambda n: LOAD.format(f"concurrency: 9999, machines: {n}")),
}


@pytest.mark.parametrize(("limit", "scenario"), LIMITS.values(), ids=LIMITS)
def test_a_limit_holds_exactly(tmp_path, limit, scenario):
    def check(files):
        for name, text in (files if isinstance(files, dict) else {"s.yaml": files}).items():
            (tmp_path / name).write_text(text)
        validate(load(tmp_path / "s.yaml"), {})

    check(scenario(limit))
    with pytest.raises(BadInput, match=rf"(limit of|at most) ({limit:,}|{limit / 2**20:g} MiB)\b"):
        check(scenario(limit + 1))


def test_the_deepest_steps_run(cli):
    loops = (stated("Nesting in it") - 4) // 3
    steps = "[for_each: {in: [1], steps: " * loops + "[record: {reached: 1}]" + "}]" * loops
    assert cli.run(f"steps: {steps}\n").cell["values"] == {"reached": 1}
