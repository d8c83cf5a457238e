"""A mistake in a service's definition is reported at the place where it was written."""

import pytest

from runner.engine.planning.plan import validate
from runner.spec.problems import BadInput
from runner.spec.scenario import load


@pytest.mark.parametrize(
    ("services", "place", "message"),
    [
        ("a: {proxy: 'localhost:1', env: {A: b}}", "env", "a proxy takes no `env`"),
        ("a: {proxy: 'localhost:1', cwd: here}", "cwd", "a proxy takes no `cwd`"),
        ("a: {proxy: 'localhost:1', ports: http}", "ports", "a proxy takes no `ports`"),
        ("a: {proxy: nowhere}", "nowhere", "nowhere"),
        ("a: {command: x, ready: {}}", "ready", "`ready` needs a probe"),
        ("a: {command: x, ready: {tcp: 'localhost:1', of: a}}", "of", "it takes no `of`"),
        ("a: {command: x, ready: {log: a}}", "{log", "`ready` needs `until`"),
        ("a: {command: x, stop: {signal: NOPE}}", "NOPE", "NOPE"),
        ("a: {command: x, may_exit: '${{ nope }}'}", "'${{", "unknown name 'nope'"),
        ("a: {command: x, replicas: '${{ services.a }}'}", "'${{", "`replicas` cannot read services"),
        ("a: {command: x, replicas: 0}, a-1: {command: x}", "a-1", "also the name of a replica of 'a'"),
    ],
)
def test_a_mistake_and_its_place(tmp_path, services, place, message):
    line = f"services: {{{services}}}"
    (tmp_path / "s.yaml").write_text(f"{line}\nsteps: [start: a]\n")
    with pytest.raises(BadInput) as caught:
        validate(load(tmp_path / "s.yaml"), {})
    (problem,) = caught.value.problems
    assert message in problem.message
    assert str(problem.where).endswith(f":1:{line.index(place) + 1}")
