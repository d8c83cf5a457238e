"""Version 2 and swap, on files that stand in for /proc and the hierarchy. test_limits.py has real cgroups."""

import pytest

from runner.process.cgroups import hierarchy, systemd
from runner.process.cgroups.cgroup import OTHERS, Cgroup
from runner.process.limits import Limits
from runner.results.failures import SetupFailure

LIMITS = Limits(0.5, 4096)
IN_FORCE = {"cpu.max": "50000 100000", "memory.max": "4096", "memory.swap.max": "0"}


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The cgroup of this process, on a machine with swap."""
    (proc := tmp_path / "proc/self").mkdir(parents=True)
    (folder := tmp_path / "the top/a.slice/b.scope").mkdir(parents=True)
    (proc / "cgroup").write_text("0::/a.slice/b.scope\n")
    (proc / "mountinfo").write_text(f"30 20 0:26 / {tmp_path}/the\\040top rw shared:4 - cgroup2 cgroup2 rw\n")
    (proc.parent / "swaps").write_text("Filename Type Size Used Priority\n/swap file 1024 0 -2\n")
    monkeypatch.setattr(hierarchy, "PROC", proc.parent)
    return folder


@pytest.fixture
def under_systemd(own, monkeypatch):
    monkeypatch.setattr(systemd, "manages", lambda _: True)
    monkeypatch.setattr(systemd, "_ask", lambda *_: "")


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        ({}, None),
        ({"cpu.max": "max 100000"}, "no cgroup holds it to `limits.cpu`"),
        ({"cpu.max": "50000 50000"}, "no cgroup holds it to `limits.cpu`"),
        ({"memory.max": "8192"}, "no cgroup holds it to `limits.memory`"),
        ({"memory.swap.max": "max"}, "it could swap to get past `limits.memory`"),
    ],
)
def test_limits_count_as_in_force_only_if_a_cgroup_above_the_process_has_them(own, changed, problem):
    for name, text in (IN_FORCE | changed).items():
        (own.parent / name).write_text(text)
    assert hierarchy.unenforced(LIMITS, "self") == problem


@pytest.mark.parametrize("name", ["memory.max", "memory.high", "cpu.max", "cpuset.cpus", "io.max"])
def test_a_scope_stays_below_every_limit_on_the_runner_or_is_refused(own, under_systemd, name):
    (own.parent / name).write_text("1")
    assert Cgroup(LIMITS).folders[0].startswith(f"{own.parent}/runner-")
    (own / name).write_text("1")
    with pytest.raises(SetupFailure, match=f"would escape .*b.scope/{name}: give that unit `Delegate=yes`"):
        Cgroup(LIMITS)


def test_a_controller_that_was_not_delegated_is_named_and_nothing_is_moved(own, monkeypatch):
    monkeypatch.setattr(systemd, "manages", lambda _: False)
    (own / "cgroup.controllers").write_text("memory pids")
    (own / "cgroup.type").write_text("domain")
    with pytest.raises(SetupFailure, match="does not have the cpu controller: have it delegated"):
        Cgroup(LIMITS).make(1)
    assert not (own / OTHERS).exists()


def test_less_than_the_kernel_can_give_is_refused():
    with pytest.raises(SetupFailure, match=r"`cpu` must be at least 0\.01"):
        Cgroup(Limits(cpu=0.001))
