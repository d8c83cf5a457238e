"""postgres/failover, on real servers."""

import pytest

from tests.postgres import BIN
from tests.support import need


@pytest.mark.slow
def test_only_synchronous_replication_keeps_every_acknowledged_commit(cli):
    need(str(BIN / "postgres"))
    cells = cli.run("postgres/failover", f"--set=bin={BIN}").cells
    found = {cell["matrix"]["replication"]: cell["steps"]["found"] for cell in cells}
    assert (found["asynchronous"]["valid"], found["synchronous"]["valid"]) == (False, True)
    assert found["asynchronous"]["lost"] > found["synchronous"]["lost"] == 0
