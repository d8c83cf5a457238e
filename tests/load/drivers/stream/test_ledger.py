"""The audit: its records, its arithmetic against sets, and its reading back. No server takes part."""

import asyncio
import zlib
from collections import Counter
from dataclasses import asdict
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.load.drivers.stream.backend import Backend, NoSuchStream, StreamError
from runner.load.drivers.stream.ledger import NAME_BYTES, Appended, AuditCounts, Auditor, Payloads, ProducerLog, Ranges
from runner.load.drivers.stream.readback import read_back

SEEDED = settings(derandomize=True, deadline=None, max_examples=60)
PAYLOADS = Payloads(40, seed=1)
spans = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 6)))


def both(some):
    ranges, numbers = Ranges(), set()
    for start, length in some:
        ranges.add(start, start + length)
        numbers.update(range(start, start + length))
    return ranges, numbers


@SEEDED
@given(spans, spans)
def test_ranges_behave_as_a_set(first, second):
    (ranges, numbers), (other, others) = both(first), both(second)
    assert {n for n in range(50) if n in ranges} == numbers
    assert ranges.count() == len(numbers)
    assert list(ranges.edges) == sorted(set(ranges.edges))
    assert [n for span in ranges.without(other) for n in range(*span)] == sorted(numbers - others)


@SEEDED
@given(st.sets(st.integers(0, 19)), st.lists(st.integers(0, 19)))
def test_findings_follow_their_definitions(acked, held):
    auditor = Auditor({7: ProducerLog(20, both((n, 1) for n in acked)[0])}, PAYLOADS)
    for number in held:
        auditor.add(PAYLOADS.make(7, number))
    firsts = list(dict.fromkeys(held))
    assert asdict(auditor.findings()) == {
        "acked": len(acked),
        "lost": len(acked - set(held)),
        "duplicated": sum(count > 1 for count in Counter(held).values()),
        "reordered": sum(n in acked and n < max(firsts[: i + 1]) for i, n in enumerate(firsts)),
        "unacked_present": len(set(held) - acked),
        "corrupt": 0,
        "records": len(held),
    }


def test_a_record_that_was_changed_is_corrupt_and_its_original_lost():
    auditor = Auditor({7: ProducerLog(1, Ranges([0, 1]))}, PAYLOADS)
    good = PAYLOADS.make(7, 0)
    for data in (good[:-1] + bytes([good[-1] ^ 1]), good[:-1], b"", PAYLOADS.make(8, 0), PAYLOADS.make(7, 1)):
        auditor.add(data)
    assert (auditor.findings().corrupt, auditor.findings().lost) == (5, 1)


def findings(written, held):
    """`written` is (issued, edges of the acknowledged) by producer, and `held` is (producer, number) in order."""
    auditor = Auditor(
        {producer: ProducerLog(issued, Ranges(edges)) for producer, (issued, edges) in written.items()}, PAYLOADS
    )
    for name in held:
        auditor.add(PAYLOADS.make(*name))
    return auditor.findings()


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        ([0, 1, 2], {}),
        ([], {"lost": 3}),
        ([1, 2], {"lost": 1}),
        ([0, 2], {"lost": 1}),
        ([0, 1], {"lost": 1}),
        ([0, 1, 2, 2], {"duplicated": 1}),
        ([0, 0, 0, 1, 2, 1], {"duplicated": 2}),
        ([1, 0, 2], {"reordered": 1}),
        ([2, 1, 0], {"reordered": 2}),
        ([0, 1, 2, 4, 3], {"unacked_present": 2}),
        ([0, 1, 3, 2], {"unacked_present": 1, "reordered": 1}),
        ([0, 1, 3], {"unacked_present": 1, "lost": 1}),
        ([0, 1, 2, 5, 6], {"corrupt": 2}),
    ],
)
def test_each_way_to_go_wrong(held, expected):
    """Five records were issued, and the first three acknowledged."""
    found = findings({7: (5, [0, 3])}, [(7, number) for number in held])
    assert found == AuditCounts(acked=3, records=len(held), **expected)


def test_producers_are_summed_and_each_has_its_own_order():
    held = [(producer, number) for producer in (1, 2) for number in (1, 0, 0, 3)]
    assert findings({1: (4, [0, 3]), 2: (4, [0, 3])}, held) == AuditCounts(
        acked=6, lost=2, duplicated=2, reordered=2, unacked_present=2, records=8
    )


@pytest.mark.parametrize("issued", [2**32 - 1, 2**32, 2**40])
def test_numbers_beyond_32_bits(issued):
    last = (7, issued - 1)
    assert findings({7: (issued, [0, issued])}, [last, last]) == AuditCounts(
        acked=issued, lost=issued - 1, duplicated=1, records=2
    )


def test_small_numbers_take_half_the_memory():
    assert [Ranges(below=below).edges.itemsize for below in (2**32 - 1, 2**32)] == [4, 8]


@pytest.mark.parametrize("size", [0, 1, 11, 12, 13, 19, 20, 21, 4096])
def test_a_record_has_its_size_and_names_itself(size):
    for name in [(0, 0), (1, 2), (2**32 - 1, 2**64 - 1)]:
        record = Payloads(size, seed=1).make(*name)
        assert len(record) == size
        if size >= NAME_BYTES:
            assert Payloads(size, seed=1).identify(record) == name


def test_a_change_to_any_byte_is_noticed():
    good = PAYLOADS.make(7, 3)
    auditor = Auditor({7: ProducerLog(2**31)}, PAYLOADS)
    for index in range(len(good)):
        auditor.add(good[:index] + bytes([good[index] ^ 1]) + good[index + 1 :])
    assert auditor.findings() == AuditCounts(corrupt=40, records=40)
    assert PAYLOADS.identify(good + b"x") is None
    assert Payloads(40, seed=2).identify(good) is None


@pytest.mark.parametrize("size", [16, 100, 4096])
def test_a_store_that_compresses_or_removes_duplicates_gains_nothing(size):
    payloads = Payloads(size, seed=1)
    stored = b"".join(payloads.make(producer, number) for producer in (1, 2) for number in range(20_000 // size))
    assert len(zlib.compress(stored)) >= len(stored)
    assert len({stored[start : start + 8] for start in range(len(stored) - 7)}) == len(stored) - 7


@pytest.mark.parametrize("size", [0, 1, 7, 12, 13, 16, 100, 4096])
@pytest.mark.parametrize("at_once", [1, 3])
def test_records_made_together_are_those_made_alone(size, at_once):
    payloads = Payloads(size, seed=1)
    together = list(islice(payloads.in_order(5, at_once), 10))
    assert together == [payloads.make(5, number) for number in range(10)]
    assert {len(record) for record in together} == {size}


class Impatient:
    """In place of a Store."""

    async def patiently(self, call):
        return await call()


class Held(Backend):
    """The stream `s`, with records at `positions`. It gives two at a time, and claims to end at `end`."""

    def __init__(self, positions, end):
        self.records = [(position, 0, PAYLOADS.make(7, number)) for number, position in enumerate(positions)]
        self.end, self.reads = end, []

    async def bounds(self, stream):
        if stream != "s":
            raise NoSuchStream
        return self.records[0][0] if self.records else self.end, self.end

    async def read(self, stream, position, limit):
        assert (stream, len(self.reads) < 10) == ("s", True)
        self.reads.append((position, limit))
        return [record for record in self.records if record[0] >= position][:2]


def audited(backend, stream="s", size=40):
    auditor = Auditor({7: ProducerLog(5, Ranges([0, 5]))}, PAYLOADS)
    present = asyncio.run(read_back(Appended(Impatient(), size, 1, {}), backend, stream, auditor))
    return present, auditor.findings()


def test_every_record_is_read_back_once_over_gaps_and_short_pages():
    backend = Held([3, 4, 5, 90, 91], end=92)
    assert audited(backend) == (True, AuditCounts(acked=5, records=5))
    assert [position for position, _ in backend.reads] == [3, 5, 91]


def test_an_empty_or_missing_stream_has_lost_everything():
    assert audited(Held([], end=9)) == (True, AuditCounts(acked=5, lost=5))
    assert audited(Held([0], end=1), stream="other") == (False, AuditCounts(acked=5, lost=5))


def test_what_cannot_be_read_is_an_error_and_no_loss():
    with pytest.raises(StreamError, match="^incomplete: stream s ends at position 5, but has nothing from 3 on$"):
        audited(Held([0, 1, 2], end=5))


@pytest.mark.parametrize(("size", "limit"), [(40, 1000), (1_000_000, 4), (4 << 20, 1), (9 << 20, 1)])
def test_a_page_is_bounded_in_bytes(size, limit):
    backend = Held([0], end=1)
    audited(backend, size=size)
    assert backend.reads == [(0, limit)]
