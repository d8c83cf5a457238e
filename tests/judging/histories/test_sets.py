"""The set checker."""

import pytest

from runner.judging.histories.operations import MalformedHistory, Operation
from runner.judging.histories.sets import check_set


def adds(**outcomes):
    pairs = [(outcome, value) for outcome, values in outcomes.items() for value in values]
    return [Operation(n, "add", None, value, outcome, n, n, None, None) for n, (outcome, value) in enumerate(pairs)]


@pytest.mark.parametrize(
    ("present", "counts", "valid"),
    [
        ([1, 2], (0, 0, 0, 0), True),
        ([2.0, 1, 3], (0, 0, 1, 0), True),
        ([1], (1, 0, 0, 0), False),
        ([], (2, 0, 0, 0), False),
        ([1, 2, 2, 2], (0, 1, 0, 0), False),
        ([1, 2, 3, 3], (0, 1, 1, 0), False),
        ([1, 2, 4], (0, 0, 0, 1), False),
        ([1, 2, 9], (0, 0, 0, 1), False),
        ([True, 2], (1, 0, 0, 1), False),
    ],
)
def test_counts(present, counts, valid):
    found = check_set(adds(ok=[1, 2], info=[3], fail=[4]), present)
    assert (len(found.lost), len(found.duplicated), found.unacked_present, len(found.unexpected)) == counts
    assert (found.acked, found.valid) == (2, valid)


def test_with_no_add_acknowledged_nothing_is_shown():
    assert check_set(adds(info=[1]), [1]).valid is None


@pytest.mark.parametrize(
    ("history", "present", "message"),
    [
        (adds(ok=[1], info=[1]), [1], "op.uuid"),
        (adds(ok=[1]), ["1"], "only numbers"),
        (adds(ok=[1]), [{"id": 1}], "only numbers"),
        (adds(ok=["1"]), [1], "only text"),
    ],
)
def test_what_cannot_be_judged(history, present, message):
    with pytest.raises(MalformedHistory, match=message):
        check_set(history, present)
