"""The limits on machines and processes, as far as they can be known before a run."""

from pathlib import Path

import pytest
import yaml

from runner.engine.planning.preflight import check_limits
from runner.expr.errors import BeyondLimit
from runner.steps.tree import parse_tree

PLACES = [
    "steps: [{load: {machines: N}}]",
    "teardown: [{load: {machines: N}, if: matrix.n > 1}]",
    "steps: [{load: {machines: '${{ N if matrix.n == 2 else 1 }}'}}]",
    "steps: [{defer: {steps: [{load: {machines: N}}]}}]",
    "steps: [{for_each: {in: [1, N], steps: [{load: {machines: '${{ item }}'}}]}}]",
    "steps: [{for_each: {in: [a], steps: [{load: {machines: '${{ N * index }}'}}]}}]",
    "{steps: [{for_each: {in: [1], steps: [{call: r}]}}], routines: {r: [{load: {machines: N}}]}}",
    "{steps: [{call: {routine: r, with: {n: N}}}], routines: {r: [{load: {machines: '${{ args.n }}'}}]}}",
]


def check(text, count, cluster):
    scopes = [{"matrix": {"n": n}} for n in (1, 2)]
    written = text.replace("N", str(count)).replace("{load: {", "{load: {http: 'http://127.0.0.1', ")
    check_limits(parse_tree(yaml.safe_load(written), Path()), scopes, cluster)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("key", "cluster", "limit"),
    [("machines", "local", 64), ("machines", "k8s://a", 1000), ("machines", None, 64), ("processes", "local", 256)],
)
def test_a_limit_is_allowed_and_one_more_is_not(place, key, cluster, limit):
    check(place.replace("machines", key), limit, cluster)
    with pytest.raises(BeyondLimit, match=f"{limit}|{limit:,}"):
        check(place.replace("machines", key), limit + 1, cluster)


@pytest.mark.parametrize(
    "text",
    [
        "steps: [{load: {machines: N}, if: matrix.n > 2}]",
        "steps: [{load: {machines: N}, if: earlier.ok}]",
        "steps: [{load: {machines: '${{ earlier.n }}'}}]",
        "{steps: [], routines: {unused: [{load: {machines: N}}]}}",
    ],
)
def test_a_load_that_may_never_run_so_is_left_to_the_run(text):
    check(text, 65, "local")
