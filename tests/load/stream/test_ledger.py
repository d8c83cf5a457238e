"""The audit's arithmetic, against sets."""

from collections import Counter
from dataclasses import asdict

from hypothesis import given
from hypothesis import strategies as st

from runner.load.drivers.stream.ledger import Payloads, Ranges, Tally, Written

PAYLOADS = Payloads(40, seed=1)
spans = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 6)))


def both(some):
    ranges, numbers = Ranges(), set()
    for start, length in some:
        ranges.add(start, start + length)
        numbers.update(range(start, start + length))
    return ranges, numbers


@given(spans, spans)
def test_ranges_behave_as_a_set(first, second):
    (ranges, numbers), (other, others) = both(first), both(second)
    assert {n for n in range(50) if n in ranges} == numbers
    assert ranges.count() == len(numbers)
    assert list(ranges.edges) == sorted(set(ranges.edges))
    assert [n for span in ranges.without(other) for n in range(*span)] == sorted(numbers - others)


@given(st.sets(st.integers(0, 19)), st.lists(st.integers(0, 19)))
def test_findings_follow_their_definitions(acked, held):
    tally = Tally({7: Written(20, both((n, 1) for n in acked)[0])}, PAYLOADS)
    for number in held:
        tally.add(PAYLOADS.make(7, number))
    firsts = list(dict.fromkeys(held))
    assert asdict(tally.findings()) == {
        "acked": len(acked),
        "lost": len(acked - set(held)),
        "duplicated": sum(count > 1 for count in Counter(held).values()),
        "reordered": sum(n in acked and n < max(firsts[: i + 1]) for i, n in enumerate(firsts)),
        "unacked_present": len(set(held) - acked),
        "corrupt": 0,
        "records": len(held),
    }


def test_a_record_that_was_changed_is_corrupt_and_its_original_lost():
    tally = Tally({7: Written(1, Ranges([0, 1]))}, PAYLOADS)
    good = PAYLOADS.make(7, 0)
    for data in (good[:-1] + bytes([good[-1] ^ 1]), good[:-1], b"", PAYLOADS.make(8, 0), PAYLOADS.make(7, 1)):
        tally.add(data)
    assert (tally.findings().corrupt, tally.findings().lost) == (5, 1)
