"""A mistake in `builds` or `corpus` is reported at the place where it was written."""

import pytest

from runner.engine.planning.plan import validate
from runner.spec.problems import BadInput
from runner.spec.scenario import load


@pytest.mark.parametrize(
    ("line", "place", "message"),
    [
        ("builds: {refs: [main], command: make, shell: make}", "shell", "both `command` and `shell`"),
        ("builds: {refs: ['${{ run.id }}']}", "[", "a list of `refs` decides the cells before setup"),
        ("builds: {refs: [main], select: '${{ run.id }}'}", "'${{", "`select` decides the cells before setup"),
        ("builds: {refs: [main], command: '${{ build.nope }}'}", "'${{", "`build` has no 'nope'"),
        ("corpus: {repos: {a: {url: x, repetitions: '${{ 0 }}'}}}", "{url", "`repetitions` must be at least 1"),
        ("corpus: {repos: {a: {url: x, repetitions: '${{ run.id }}'}}}", "'${{", "`repetitions` decides the cells"),
        ("corpus: {repos: {a: x}, refresh: '${{ 3 }}'}", "'${{", "`refresh` must be true or false"),
    ],
)
def test_a_mistake_and_its_place(tmp_path, line, place, message):
    (tmp_path / "s.yaml").write_text(f"{line}\nsteps: [sleep: 1s]\n")
    with pytest.raises(BadInput) as caught:
        validate(load(tmp_path / "s.yaml"), {})
    (problem,) = caught.value.problems
    assert message in problem.message
    assert str(problem.where).endswith(f":1:{line.index(place) + 1}")
