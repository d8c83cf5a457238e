"""An instance's CPU time and memory."""

import pytest

from runner.process.tree import Tree, TreeMember
from runner.services.places.usage import InstanceUsage

MIB = 2**20


def test_memory_that_processes_share_is_counted_once(cli):
    cli.write(
        "forks.py",
        """
        import os, time
        shared = b"x" * (50 * 2**20)
        for _ in range(8):
            if not os.fork():
                break
        else:
            own = b"y" * (10 * 2**20)
        os.write(1, b"up\\n")
        time.sleep(600)
        """,
    )
    cli.write(
        "apart.py", 'import os, time\nos.fork()\nown = b"x" * (40 * 2**20)\nos.write(1, b"up\\n")\ntime.sleep(600)'
    )
    outcome = cli.run("""
        services:
          forks:
            command: ${{ run.python }} -S forks.py
            ready: {log: self, parse: {regex: '(?P<word>up)'}, until: value | length == 9}
          apart:
            command: ${{ run.python }} -S apart.py
            ready: {log: self, parse: {regex: '(?P<word>up)'}, until: value | length == 2}
        steps:
          - start: [forks, apart]
          - {id: now, scrape: {process: forks}}
    """)
    usage = outcome.cell["usage"]
    assert 60 * MIB < usage["forks"]["max_rss_bytes"] < 100 * MIB
    assert 60 * MIB < outcome.cell["steps"]["now"]["value"]["rss_bytes"] < 100 * MIB
    assert 80 * MIB < usage["apart"]["max_rss_bytes"] < 120 * MIB


@pytest.mark.parametrize(("ignored", "parents_cpu_s"), [(1 << 16, 1.0), (0, 3.0)])
def test_a_childs_time_is_counted_once_whether_or_not_its_parent_ignores_sigchld(ignored, parents_cpu_s):
    def member(pid, parent, cpu_s, ignored=0):
        return TreeMember(pid, parent, 0, False, cpu_s, 0, ignored, 0)

    usage = InstanceUsage()
    usage._count_cpu(Tree([member(2, 1, 1.0, ignored), member(3, 2, 2.0)]))
    usage._count_cpu(Tree([member(2, 1, parents_cpu_s, ignored), member(4, 2, 0.5)]))
    assert usage.figures()["cpu_s"] == 3.5
