"""What crosses between machines names no library, whose next version might not know the name."""

import itertools
import pickle
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import StrEnum
from functools import partial
from http import HTTPStatus
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import pytest

from runner.expr.bounds import Side
from runner.load import codec, protocol
from runner.load.control.cluster.kubernetes.api import Refused
from runner.load.control.cluster.wire import Launch
from runner.load.distribution import Distribution
from runner.load.histogram import Floats, Histogram
from runner.load.protocol import Assign, Failed, Order, Report
from runner.load.tally import Tally
from runner.load.template import bind, to_bytes
from runner.results.failures import Failure


class Elsewhere(pickle.Unpickler):
    """A machine on which no library has the names that it has here."""

    def find_class(self, module, name):
        assert module.split(".")[0] in ("runner", "builtins", "collections"), f"{module}.{name}"
        return super().find_class(module, name)


@pytest.fixture
def carry(tmp_path):
    def carry(message):
        (path := tmp_path / "frame").write_bytes(data := protocol.frame(message)[8:])
        assert data[:2] == b"\x80\x05"
        with path.open("rb") as file:
            Elsewhere(file).load()
        return codec.decode(data)

    return carry


def sample(kind, numbers):
    """A value of a declared type, in which no field has its default and no two numbers are equal."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind == Floats:
        return np.arange(6.0).reshape(2, 3).T + next(numbers)
    if kind is Histogram:
        (histogram := Histogram()).record(np.array([0.001, next(numbers)]))
        return histogram
    if kind is Distribution:
        (distribution := Distribution()).record(np.array([-0.5, next(numbers)]))
        return distribution
    if is_dataclass(kind):
        hints = get_type_hints(kind, localns={"Tally": Tally})
        return kind(**{field.name: sample(hints[field.name], numbers) for field in fields(kind) if field.init})
    if origin in (Union, UnionType):
        return sample(arguments[0], numbers)
    if origin in (list, Sequence, set, frozenset):
        return (list if origin is Sequence else origin)([sample(arguments[0], numbers)])
    if origin is tuple:
        return tuple(sample(each, numbers) for each in arguments if each is not ...)
    if origin in (dict, Mapping):
        return {sample(arguments[0], numbers): sample(arguments[1], numbers)}
    if origin is defaultdict:
        return defaultdict(arguments[1], {sample(arguments[0], numbers): sample(arguments[1], numbers)})
    if origin is Counter:
        return Counter({sample(arguments[0], numbers): next(numbers)})
    if kind is Failure:
        return Failure("why", "the log")
    return str(next(numbers)) if kind in (Any, object) else kind(next(numbers))


def contents(value):
    """All that an object holds, in a form that `==` compares."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if isinstance(value, list | tuple):
        return type(value), [contents(each) for each in value]
    if isinstance(value, dict):
        return type(value), {key: contents(each) for key, each in value.items()}
    if type(value).__module__.startswith("runner."):
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        return type(value), getattr(value, "args", ()), {name: contents(getattr(value, name)) for name in names}
    return type(value), value


@pytest.mark.parametrize("kind", get_args(Assign | Order | Report))
def test_every_field_of_every_message_arrives(carry, kind):
    """The fields come from the declarations, so one that is added to a plan or a tally is tried too."""
    message = sample(kind, itertools.count(101))
    assert contents(carry(message)) == contents(message)


def test_numpys_numbers_arrive_as_pythons(carry):
    assert repr(carry([np.int64(7), np.float64(0.5)])) == "[7, 0.5]"


@pytest.mark.parametrize(
    "value", [array("Q", [1, 2**63]), Path("a/b"), re.compile("a+", re.I), Side.AT_MOST, range(3), 2**80, "\udc80"]
)
def test_values_arrive_as_they_are(carry, value):
    assert (carry(value), type(carry(value))) == (value, type(value))


def test_requests_and_failures_arrive(carry):
    assert carry(partial(to_bytes, "é"))() == "é".encode()
    assert carry(bind("${{ op.seq + 1 }}", {})).parts[0].expression.evaluate({"op": {"seq": 1}}) == 2
    failure = carry(Failed(Refused("no", 403))).failure
    assert (type(failure), str(failure), failure.status) == (Refused, "no", 403)


def test_a_drivers_own_types_arrive_as_plain_values(carry):
    class Text(str):
        pass

    arrived = carry([Text("a"), StrEnum("Kind", ["slow"]).slow, HTTPStatus.OK, np.str_("b"), np.False_])
    assert repr(arrived) == "['a', 'slow', 200, 'b', False]"


@pytest.mark.parametrize("value", [Decimal(1), np.array([None]), np.sum, np.random.default_rng(0)])
def test_a_librarys_object_is_neither_sent_nor_read(value):
    with pytest.raises(codec.Unportable):
        codec.encode([value])
    with pytest.raises(codec.Unportable):
        codec.decode(pickle.dumps([value]))


def test_a_workers_log_cannot_show_the_plan():
    assert "hunter2" not in repr(Launch("run", "session", 0, range(1), b"hunter2", 0, 0))
