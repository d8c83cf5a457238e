"""What a user's backend returns: an ack only for work that ran, and did not say no."""

import asyncio

import pytest

from runner.load.drivers.stream import Broken, StreamError
from tests.load.drivers.stream.stores import store_at

SOURCE = """
import asyncio
import concurrent.futures
import numpy

async def work(done):
    await asyncio.sleep(0)
    done.append(1)

async def refuse():
    raise OSError("full")

class Reply:
    def __bool__(self):
        return False

class Store:
    done = []
    async def open(self): return None
    async def create(self, name, storage_class): return None
    async def append(self, stream, records): return None
    async def read(self, stream, position, limit): return []
    async def delete(self, stream): return None
    async def subscribe(self, stream, position): yield []

    async def {method}(self, *_):
        return {result}
"""
ARGUMENTS = {"create": ("s", "standard"), "append": ("s", [b"x"]), "read": ("s", 5, 10), "delete": ("s",)}


@pytest.fixture
def call(tmp_path):
    """What the driver gets from a method that returns `result`, and how much work has run by then."""

    def call(method, result):
        (tmp_path / "own.py").write_text(SOURCE.format(method=method, result=result))

        async def main():
            async with store_at(f"{tmp_path}/own.py:Store").opened() as backend:
                given = None if method == "open" else await getattr(backend, method)(*ARGUMENTS[method])
                return given, len(backend._own.done)

        return asyncio.run(main())

    return call


@pytest.mark.parametrize("method", ["open", "create", "append", "delete"])
@pytest.mark.parametrize("result", ["False", "numpy.False_", "numpy.array([True, False])", "Reply()"])
def test_a_false_result_is_a_failure(call, method, result):
    with pytest.raises(StreamError, match="returned_false"):
        call(method, result)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("[True, False]", "returned_false"),
        ("await asyncio.gather(refuse(), return_exceptions=True)", "full"),
        ("refuse()", "full"),
    ],
)
def test_a_failure_inside_a_result_is_no_ack(call, result, message):
    with pytest.raises(StreamError, match=message):
        call("append", result)


@pytest.mark.parametrize("result", ["True", "0", "numpy.int64(0)", "[0, 1]", "b''", "{'offset': 3}"])
def test_a_position_or_a_receipt_is_an_ack(call, result):
    assert call("append", result) == (None, 0)


@pytest.mark.parametrize(
    ("result", "stream"), [("None", "s"), ("True", "s"), ("0", "0"), ("asyncio.sleep(0, 'a')", "a")]
)
def test_the_id_of_a_new_stream(call, result, stream):
    assert call("create", result) == (stream, 0)


@pytest.mark.parametrize("method", ["open", "create", "append", "delete"])
def test_a_coroutine_that_is_handed_back_is_awaited(call, method):
    assert call(method, "work(self.done)")[1] == 1


@pytest.mark.parametrize(
    "result",
    ["asyncio.create_task(work(self.done))", "concurrent.futures.ThreadPoolExecutor().submit(self.done.append, 1)"],
)
def test_an_ack_waits_for_a_future(call, result):
    assert call("append", result)[1] == 1


def test_open_may_leave_a_task_running(call):
    assert call("open", "asyncio.create_task(asyncio.Event().wait())") == (None, 0)


@pytest.mark.parametrize("result", ["(n for n in [1])", "map(str, [1])", "[asyncio.Future()]", "lambda: 1"])
def test_work_that_nothing_will_run_is_refused(call, result):
    with pytest.raises(Broken, match="`append` returned"):
        call("append", result)


@pytest.mark.parametrize("result", ["False", "None", "[(5, 0, 4096)]", "[(4, 0, b'')]", "[(5, 0, b''), (5, 0, b'')]"])
def test_a_read_must_give_records_that_rise_from_its_position(call, result):
    with pytest.raises(Broken, match="bad_backend"):
        call("read", result)
