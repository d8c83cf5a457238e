"""When a load fails its cell. tests/test_sabotage.py does the same for whole scenarios."""

import asyncio
import time

import pytest

from runner.results.failures import Invalid
from tests.servers import OK
from tests.support import eventually

ERROR = b"HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n"
SEARCH = {"from": 20, "to": 40, "while": "ops > 0", "settle": "0s"}
BACKEND = """
import asyncio
from runner.load.drivers.stream import Broken

class Store:
    names = []
    async def create(self, name, storage_class):
        self.names.append(name)
        return str(len(self.names))
    async def append(self, stream, records):
        await self._serve(stream)
    async def read(self, stream, position, limit):
        return []
    async def subscribe(self, stream, position):
        while True:
            await self._serve(stream)
            yield [(position := position + 1, 0, b"x")]
    async def delete(self, stream):
        pass
    async def _serve(self, stream):
        if stream == "2":
            raise Broken("fenced", "another writer has it")
        await asyncio.sleep(0.01)
"""


@pytest.mark.parametrize(
    ("keys", "kind"), [({"request_timeout": "1500ms", "drain": "1m"}, "timeout"), ({"drain": "50ms"}, "abandoned")]
)
def test_an_operation_of_the_warmup_that_fails_after_it_is_an_error(rig, serve, keys, kind):
    result = rig(http=serve(None).url, concurrency=2, warmup="500ms", duration="100ms", **keys)
    assert result["error_kinds"] == {kind: 2}
    assert "2 of 2 operations failed" in rig.ctx.failures[0]


def test_an_error_within_the_warmup_is_none(rig, serve):
    async def answer(seen, writer):
        return OK if seen.number else ERROR

    result = rig(http=serve(answer).url, concurrency=1, warmup="1s", count=3)
    assert (result["ok"], result["errors"], rig.ctx.failures) == (3, 0, [])


def test_a_load_with_no_operation_fails_though_errors_are_allowed(rig, serve):
    async def answer(seen, writer):
        await asyncio.sleep(0.8)
        return OK

    result = rig(http=serve(answer).url, concurrency=1, warmup="500ms", duration="50ms", allow_errors=True)
    assert result["ops"] == 0
    assert "nothing was measured" in rig.ctx.failures[0]


def test_a_load_of_only_allowed_errors_passes_with_a_warning(rig, serve):
    rig(http=serve(ERROR).url, count=3, allow_errors=True)
    assert not rig.ctx.failures
    assert any("No operation succeeded" in text for text in rig.ctx.warnings)


@pytest.mark.parametrize(
    "keys", [{"verb": "append", "streams": 2, "window": 1}, {"verb": "subscribe", "ids": ["1", "2"]}]
)
def test_a_stream_that_broke_for_good_in_the_warmup_is_an_error(rig, tmp_path, keys):
    (tmp_path / "store.py").write_text(BACKEND)
    result = rig(stream={"addr": "store.py:Store", **keys}, warmup="500ms", duration="200ms")
    assert result["errors"] == 1
    assert "another writer has it" in rig.ctx.failures[0]


@pytest.mark.parametrize(
    ("answer", "keys", "fails"),
    [
        (ERROR, {}, True),
        (ERROR, {"allow_errors": True}, False),
        (None, {}, False),
        (ERROR, {"rate": 0, "search": SEARCH}, True),
    ],
)
def test_a_cancelled_load_fails_for_its_errors_but_not_for_what_was_in_flight(rig, serve, answer, keys, fails):
    server = serve(answer)

    async def cancel(ctx):
        # With one worker, a second request shows that the first has been counted.
        await asyncio.to_thread(eventually, lambda: len(server.seen) > (1 if answer else 0))
        rig.task.cancel()

    with pytest.raises(asyncio.CancelledError):
        rig(http=server.url, during=cancel, **{"rate": 50, "duration": "1m", "concurrency": 1} | keys)
    assert ["operations failed" in reason for reason in rig.ctx.failures] == [True] * fails


def test_a_search_that_is_stopped_before_any_trial_ends_fails(rig, serve):
    async def stop(ctx):
        ctx.stopping.set()

    rig(http=serve().url, search=SEARCH, duration="1m", during=stop)
    assert "nothing was measured" in rig.ctx.failures[0]


@pytest.fixture
def saturated(monkeypatch):
    """A busy machine would not give a real generator a whole core."""
    monkeypatch.setattr("runner.load.generator.share.process_time", lambda: time.monotonic() * 100)


def test_a_saturated_generator_makes_an_open_loop_invalid(rig, serve, saturated):
    keys = {"http": serve().url, "rate": 20, "duration": "500ms"}
    with pytest.raises(Invalid, match="of a core"):
        rig(**keys, allow_saturated=False)
    assert rig(**keys, allow_saturated=True)["generator"]["saturated"]


def test_a_saturated_generator_is_only_a_warning_in_a_closed_loop(rig, serve, saturated):
    rig(http=serve().url, concurrency=1, duration="500ms", allow_saturated=False)
    assert any("this ceiling is the generator's" in text for text in rig.ctx.warnings)


def test_a_saturated_trial_does_not_hold(rig, serve, saturated):
    result = rig(http=serve().url, search=SEARCH, duration="500ms", allow_saturated=False)
    assert (result["max_rate"], result["trials"][0]["reason"]) == (None, "a generator was saturated")
