"""The search of `runner bisect`, on made-up cells."""

import itertools
import random

import pytest

from runner.judging.bisecting.failures import NewFailure, Symptoms
from runner.judging.bisecting.search import Blank, Search
from runner.judging.bisecting.values import WorseValue
from tools.simulate_bisect import WORLDS, answer_of, figures


def by_value(measure, commits=33, better="lower"):
    return answer_of(Search(commits, WorseValue(better, 0.02)), measure)[0]


def by_checks(measure):
    search = Search(33, NewFailure())
    return answer_of(search, measure)[0], search


def failing(*names):
    return Symptoms(frozenset(names))


@pytest.mark.parametrize(("commits", "guilty"), [(2, 1), (3, 1), (3, 2), (33, 1), (33, 16), (33, 32), (5000, 3333)])
def test_a_step_is_found_wherever_it_is(commits, guilty):
    answer = by_value(lambda commit: 12 if commit >= guilty else 10, commits)
    assert (answer.status, answer.span) == ("found", (guilty - 1, guilty))
    assert answer.change.ratio == pytest.approx(1.2)


@pytest.mark.parametrize(
    ("before", "after", "better", "cause"),
    [
        (10, 8, "higher", "confirmed"),
        (10, 8, "lower", "better"),
        (10, 12, "higher", "better"),
        (10, 10, "lower", "same"),
        (10, 10.1, "lower", "same"),
        (0, 0, "lower", "same"),
    ],
)
def test_only_a_change_for_the_worse_beyond_the_tolerance_is_followed(before, after, better, cause):
    answer = by_value(lambda commit: after if commit >= 9 else before, better=better)
    assert (answer.cause, answer.span) == (cause, (8, 9) if cause == "confirmed" else None)


@pytest.mark.parametrize("before", [0, -5])
def test_values_that_have_no_ratio_give_a_difference(before):
    answer = by_value(lambda commit: before + 3 * (commit >= 9))
    assert (answer.span, answer.change.ratio, answer.change.difference) == ((8, 9), None, 3)


def test_a_suspect_is_blamed_only_by_fresh_pairs_with_its_parent_that_take_turns():
    asked = []
    answer = by_value(lambda commit: asked.append(commit) or (12 if commit >= 9 else 10))
    assert answer.change.pairs == 4
    assert asked[-8:] == [8, 9, 9, 8, 8, 9, 9, 8]


def test_a_commit_whose_first_cells_were_unlucky_is_not_blamed():
    unlucky = itertools.chain([12] * 3, itertools.repeat(10))
    answer = by_value(lambda commit: next(unlucky) if commit == 16 else 12 if commit >= 25 else 10)
    assert (answer.status, answer.span) == ("found", (24, 25))


def test_ends_that_differed_by_chance_lead_to_no_commit():
    unlucky = itertools.chain([12] * 4, itertools.repeat(10))
    answer = by_value(lambda commit: next(unlucky) if commit == 32 else 10)
    assert (answer.status, answer.span) == ("none", None)


@pytest.mark.parametrize("from_cell", [3, 9, 11, 14, 18])
def test_a_machine_that_slows_down_on_the_way_is_not_taken_for_the_step(from_cell):
    cells, noise = itertools.count(), random.Random(1)
    answer = by_value(
        lambda commit: (1.2 if commit >= 25 else 1) * (1.5 if next(cells) >= from_cell else 1) * noise.gauss(1, 0.01)
    )
    assert (answer.status, answer.span) == ("found", (24, 25))


def test_a_gradual_change_is_a_range():
    answer = by_value(lambda commit: 10 * 1.01**commit)
    assert (answer.status, answer.cause) == ("range", "spread")
    assert answer.span[1] - answer.span[0] > 16


@pytest.mark.parametrize("for_good", [True, False])
def test_a_step_among_commits_that_show_nothing_is_a_range_of_them(for_good):
    answer = by_value(lambda commit: Blank("no", for_good) if 10 <= commit <= 20 else 12 if commit >= 15 else 10)
    assert (answer.status, answer.cause, answer.span) == ("range", "skipped", (9, 21))


@pytest.mark.parametrize("end", [0, 32])
def test_an_end_that_shows_nothing_blames_nobody(end):
    answer = by_value(lambda commit: Blank("no") if commit == end else 12 if commit >= 15 else 10)
    assert (answer.status, answer.cause) == ("none", "no_end")


def test_failures_that_are_old_or_pass_again_mislead_nobody():
    def measure(commit):
        return failing("old", *["passing"] * (5 <= commit <= 20), *["new"] * (commit >= 27))

    answer, search = by_checks(measure)
    assert (answer.status, answer.span, search.question.symptom) == ("found", (26, 27), "new")


def test_a_cell_that_never_came_to_the_check_does_not_count_as_passing_it():
    def measure(commit):
        return (
            Symptoms(frozenset(["crash"]), complete=False) if 12 <= commit <= 17 else failing(*["new"] * (commit > 14))
        )

    answer, search = by_checks(measure)
    assert (answer.status, answer.span) == ("range", (11, 18))
    assert sorted(search.skipped) == list(range(12, 18))


@pytest.mark.slow
@pytest.mark.parametrize("world", ["A 10% step", "A 10% step, drift of 0.5% a cell"])
def test_a_noisy_step_is_found_in_few_cells(world):
    got = figures(WORLDS[world], 100)
    assert got.found >= 0.95
    assert got.median_cells <= 50


@pytest.mark.slow
def test_a_check_that_fails_only_now_and_then_is_followed():
    assert figures(WORLDS["A check that begins to fail in 30% of cells"], 40).found >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("world", [name for name, world in WORLDS.items() if not world.steps and world.slope == 1])
def test_without_a_step_hardly_any_commit_is_blamed(world):
    assert figures(WORLDS[world], 100).innocent <= 0.02
