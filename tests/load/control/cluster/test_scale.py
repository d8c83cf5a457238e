import json
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_the_runner_keeps_up_with_200_shards_on_one_core():
    command = [sys.executable, ROOT / "tools/simulate_cluster.py", "--shards=200", "--seconds=10", "--rate=50000"]
    measured = json.loads(subprocess.check_output(command))
    assert (measured["machines"], measured["ops"]) == (200, 200 * 10 * 50_000)
    assert measured["behind_s"]["median"] < 3
    assert measured["coordinator"]["rss_mib"]["last"] < 500
