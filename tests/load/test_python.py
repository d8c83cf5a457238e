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
