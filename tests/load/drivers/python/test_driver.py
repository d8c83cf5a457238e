import sqlite3

import pytest

from runner.results.failures import Failure, SetupFailure


def test_an_async_function_succeeds_or_raises(rig, tmp_path):
    (tmp_path / "op.py").write_text("async def op(op, size):\n    1 / (op.seq % 4)\n    return size\n")
    result = rig(python={"call": "op.py:op", "args": {"size": 10}}, count=20)
    assert (result["ok"], result["bytes"], result["error_kinds"]) == (15, 150, {"ZeroDivisionError": 5})
    assert "op.py:2" in result["error_examples"]["ZeroDivisionError"]


def test_a_blocking_class_opens_and_closes_on_its_own_thread(rig, tmp_path):
    (tmp_path / "op.py").write_text(f"""
import sqlite3
class Insert:
    def open(self):
        self.db, self.rows = sqlite3.connect("{tmp_path}/db", timeout=60), []
    def __call__(self, op):
        self.rows.append([op.seq])
    def close(self):
        self.db.executemany("insert into t values (?)", self.rows)
        self.db.commit()
""")
    database = sqlite3.connect(tmp_path / "db")
    database.execute("create table t (seq primary key)")
    assert rig(python="op.py:Insert", count=50, concurrency=3)["ok"] == 50
    assert database.execute("select count(*) from t").fetchone() == (50,)
    database.close()


def test_a_file_that_cannot_be_imported_is_a_setup_failure(rig, tmp_path):
    (tmp_path / "op.py").write_text("import no_such_library\nasync def op(op): pass\n")
    with pytest.raises(SetupFailure, match="no_such_library"):
        rig(python="op.py:op", count=1)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def op(op): return {'ok': False}", "'ok'"),
        ("def op(op): raise SystemExit(1)", "sys.exit"),
        ("async def op(op): raise SystemExit(1)", "sys.exit"),
    ],
)
def test_what_cannot_be_counted_ends_the_load(rig, tmp_path, code, said):
    (tmp_path / "op.py").write_text(code)
    with pytest.raises(Failure, match=said):
        rig(python="op.py:op", count=1)


def test_a_returned_exception_is_a_failure_and_the_reason_quotes_it(rig, tmp_path):
    (tmp_path / "op.py").write_text("def op(op): return RuntimeError('no table')")
    assert rig(python="op.py:op", count=3)["error_kinds"] == {"RuntimeError": 3}
    assert "no table" in rig.ctx.failures[0]


def results_of(rig, expression, kind="async def"):
    (rig.folder / "op.py").write_text(f"""
import asyncio, concurrent.futures, contextlib, ctypes, http
import numpy as np

async def work(outcome):
    await asyncio.sleep(0.01)
    return outcome

async def wrapped(outcome):
    return work(outcome)

{kind} op(op):
    return {expression}
""")
    return rig(python="op.py:op", count=2)


@pytest.mark.parametrize("kind", ["async def", "def"])
@pytest.mark.parametrize(
    "expression",
    [
        "False",
        "np.int64(1) == 2",
        "np.array([1, 2]) == 1",
        "ctypes.c_bool(False)",
        "work(False)",
        "[False, False]",
        "wrapped(np.False_)",
        "concurrent.futures.ThreadPoolExecutor().submit(bool)",
    ],
)
def test_a_false_result_of_any_type_is_a_failure_and_is_waited_for(rig, expression, kind):
    assert results_of(rig, expression, kind)["error_kinds"] == {"returned_false": 2}


@pytest.mark.parametrize(
    ("expression", "size"),
    [
        *(
            (empty, 0)
            for empty in ("0", "0.0", "''", "[]", "[1, False]", "np.True_", "np.int64(0)", "np.zeros(3)", "object()")
        ),
        ("http.HTTPStatus.OK", 0),
        ("np.int64(7)", 7),
        ("{'bytes': np.int32(7)}", 7),
        ("work(7)", 7),
    ],
)
def test_other_results_are_successes(rig, expression, size):
    result = results_of(rig, expression)
    assert (result["ok"], result["bytes"]) == (2, 2 * size)


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("(print(n) for n in [1])", "generator"),
        ("map(print, [1])", "lazy iterator"),
        ("work", "a function"),
        ("[asyncio.Future()]", "gather"),
        ("contextlib.contextmanager(lambda: (yield))()", "context manager"),
    ],
)
def test_work_that_would_never_run_is_refused(rig, expression, said):
    with pytest.raises(Failure, match=said):
        results_of(rig, expression)


def test_an_exception_among_gathered_results_is_a_failure(rig):
    assert results_of(rig, "[1, KeyError()]")["error_kinds"] == {"KeyError": 2}


def test_an_operation_that_blocks_the_loop_past_its_timeout_has_timed_out(rig, tmp_path):
    (tmp_path / "op.py").write_text("import time\nasync def op(op): time.sleep(0.1)\n")
    assert rig(python="op.py:op", count=1, request_timeout="50ms")["error_kinds"] == {"timeout": 1}


def test_an_open_that_would_never_run_is_refused(rig, tmp_path):
    (tmp_path / "op.py").write_text("class Op:\n    def open(self): yield\n    def __call__(self, op): pass\n")
    with pytest.raises(SetupFailure, match="Op.open would never run"):
        rig(python="op.py:Op", count=1)


STUCK = """
import pathlib, threading, time

def op(op, stuck, log):
    with open(log, "a") as file:
        print(op.seq, file=file)
    while op.seq < stuck and pathlib.Path(log).exists():
        time.sleep(0.05)

class Op:
    def __init__(self, **args):
        self.args = args
    def open(self):
        self.thread = threading.current_thread()
    def __call__(self, operation):
        assert self.thread is threading.current_thread()
        op(operation, **self.args)
"""


@pytest.fixture
def stuck(rig, tmp_path):
    """Runs a load whose first `calls` block until the test ends. Gives its result, and how many calls were made."""
    (tmp_path / "op.py").write_text(STUCK)
    log = tmp_path / "log"

    def run(name, calls, **keys):
        python = {"call": f"op.py:{name}", "args": {"stuck": calls, "log": str(log)}}
        return rig(python=python, **keys), len(log.read_text().split())

    yield run
    log.unlink()


@pytest.mark.parametrize("name", ["op", "Op"])
def test_a_stuck_worker_is_replaced(stuck, name, monkeypatch):
    monkeypatch.setattr("runner.load.generator.main.CLOSE_S", 0.1)
    result, calls = stuck(name, 2, rate=20, count=10, concurrency=2, request_timeout="1s")
    assert (result["error_kinds"], result["ok"], calls) == ({"timeout": 2}, 8, 10)


def test_beyond_the_bound_what_was_never_called_is_unsent(stuck, monkeypatch):
    monkeypatch.setattr("runner.load.drivers.simple.LEAST_SPARE_THREADS", 1)
    result, calls = stuck("op", 99, count=4, concurrency=1, request_timeout="500ms")
    assert (result["error_kinds"], calls) == ({"timeout": 2, "unsent": 2}, 2)
    assert any("no more workers were replaced" in text for text in result["warnings"])
