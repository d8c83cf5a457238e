"""Linearizability of reads and writes when no value is written twice, with no search (Gibbons and Korach, 1997).

A write and the reads of its value must then stand together in any order that fits. Such a cluster must come before
another if one of its operations ended before one of the other's began. An order exists unless two clusters must each
come before the other, or a read ended before its write began.
"""

import math
from bisect import bisect_left
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from runner.expr.values import brief
from runner.judging.histories.anomaly import Anomaly, sentence
from runner.judging.histories.operations import Operation, describe, identity

_UNWRITTEN = "got neither the initial value, nor that of any write that may have taken effect."


@dataclass(slots=True)
class _Cluster:
    """The initial value has no `write`, and was there before anything began."""

    write: Operation | None
    first_to_end: Operation | None
    last_to_begin: Operation
    first_end: float


def applies(operations: Sequence[Operation], initial: Hashable) -> bool:
    written = [identity(each.value) for each in operations if each.f == "write"]
    is_unique = len({initial, *written}) == len(written) + 1
    return is_unique and not any(each.f == "cas" for each in operations)


def find_anomaly(operations: Sequence[Operation], initial: Hashable) -> Anomaly | None:
    """`operations` are `ok` reads, and `ok` or `info` writes."""
    clusters = {identity(op.value): _Cluster(op, op, op, op.ended) for op in operations if op.f == "write"}
    for read in (op for op in operations if op.f == "read"):
        value = identity(read.value)
        if value == initial and value not in clusters:
            clusters[value] = _Cluster(None, None, read, -math.inf)
        if (cluster := clusters.get(value)) is None:
            return Anomaly(f"{sentence(describe(read))} {_UNWRITTEN}", (read,))
        if cluster.write and read.ended < cluster.write.began:
            why = f"{describe(read)} ended before the only write of that value began."
            return Anomaly(sentence(why), (read, cluster.write))
        if read.ended < cluster.first_end:
            cluster.first_to_end, cluster.first_end = read, read.ended
        if read.began > cluster.last_to_begin.began:
            cluster.last_to_begin = read
    return _circle(list(clusters.values()))


def _circle(clusters: list[_Cluster]) -> Anomaly | None:
    """Two clusters that must each come first. One at least holds the register between two of its operations."""
    holding = sorted((each for each in clusters if _must_precede(each, each)), key=lambda each: each.first_end)
    for earlier, later in pairwise(holding):
        if _must_precede(later, earlier):
            return _explain(earlier, later)
    starts = [each.first_end for each in holding]
    for cluster in clusters:
        if place := bisect_left(starts, cluster.last_to_begin.began):
            around = holding[place - 1]
            if around is not cluster and _must_precede(cluster, around):
                return _explain(around, cluster)
    return None


def _must_precede(one: _Cluster, other: _Cluster) -> bool:
    return one.first_end < other.last_to_begin.began


def _explain(old: _Cluster, new: _Cluster) -> Anomaly:
    stale, replaced = old.last_to_begin, new.first_to_end
    assert replaced  # only the initial value has none, and nothing comes before that
    newer = replaced if old.first_end < replaced.began else new.last_to_begin
    if old.first_to_end:
        older = f"since {describe(old.first_to_end)} ended before {describe(newer)} began"
    else:
        older = "since it is the initial value"
    why = (
        f"{sentence(describe(stale))} began after {describe(replaced)} had ended. "
        f"But {brief(stale.value)} came before {brief(replaced.value)}, {older}, and nothing wrote it again."
    )
    shown = (stale, old.write, old.first_to_end, new.write, replaced, newer)
    return Anomaly(why, tuple({id(each): each for each in shown if each}.values()))
