import asyncio
import os
import signal
import socket
import subprocess
import sys

import pytest

from runner.process.command import Command
from runner.process.group import Group
from runner.process.ports import Ports, is_free
from runner.process.reaper import Reaper
from runner.results.failures import Failure
from tests.support import alive, eventually

ESCAPE = "(setsid env -i sh -c 'trap \"\" TERM; echo $$; exec sleep 600' &)"


def in_group(body):
    async def main():
        async with Reaper() as reaper:
            return await body(Group(reaper))

    return asyncio.run(main())


def sh(folder, script, **options):
    return Command(["sh", "-c", script], folder, os.environ, folder / "out", **options)


async def printed(folder):
    return await asyncio.to_thread(eventually, lambda: (folder / "out").read_text().strip())


def test_a_command_gets_its_files_descriptors_and_cores(tmp_path):
    (tmp_path / "in").write_text("fed\n")
    (tmp_path / "out").write_text("earlier\n")
    ours, theirs = socket.socketpair()
    core = min(os.sched_getaffinity(0))

    async def body(group):
        script = "cat; nproc; ls /proc/$$/fd; echo oops >&2; echo three >&3; exit 7"
        options = {"stdin": tmp_path / "in", "stderr": tmp_path / "err", "fds": [theirs.fileno()], "cpus": [core]}
        return await (await group.spawn(sh(tmp_path, script, **options))).wait()

    with ours, theirs:
        assert in_group(body).code == 7
        assert ours.recv(99) == b"three\n"
    assert (tmp_path / "out").read_text().split() == ["earlier", "fed", "1", "0", "1", "2", "3"]
    assert (tmp_path / "err").read_text() == "oops\n"


def test_usage_is_the_commands_own(tmp_path):
    burn = "import time\nx = b'x' * 80_000_000\nwhile time.process_time() < 0.2: pass"

    async def body(group):
        commands = [[sys.executable, "-S", "-c", burn], ["sleep", "0.2"]]
        started = [await group.spawn(Command(argv, tmp_path, os.environ, tmp_path / "out")) for argv in commands]
        return [await process.wait() for process in started]

    busy, idle = in_group(body)
    assert busy.cpu_s >= 0.19 and busy.max_rss_bytes > 80e6
    assert idle.elapsed_s >= 0.2 and idle.cpu_s < 0.1 and idle.max_rss_bytes < 20e6


def test_what_a_command_leaves_lives_until_it_is_stopped(tmp_path):
    async def body(group):
        process = await group.spawn(sh(tmp_path, ESCAPE))
        assert (await process.wait()).code == 0
        orphan = await printed(tmp_path)
        assert alive(orphan)
        assert await process.stop(grace_s=0.1) is True
        assert not alive(orphan)

    in_group(body)


def test_a_paused_command_stops_without_force(tmp_path):
    async def body(group):
        process = await group.spawn(sh(tmp_path, "trap 'exit 5' TERM; echo up; while :; do sleep 1; done"))
        await printed(tmp_path)
        process.signal(signal.SIGSTOP)
        assert await process.stop(grace_s=60) is False
        assert process.exit.code == 5

    in_group(body)


def test_a_killed_keeper_takes_its_tree_and_no_other(tmp_path):
    async def body(group):
        other = await group.spawn(sh(tmp_path, "sleep 600"))
        process = await group.spawn(sh(tmp_path, f"{ESCAPE}; sleep 600"))
        orphan = await printed(tmp_path)
        os.kill(process.keeper, signal.SIGKILL)
        assert (await process.wait()).code == -9
        eventually(lambda: not alive(orphan) and not alive(process.pid))
        assert alive(other.pid)
        await group.close()
        assert not alive(other.pid)

    in_group(body)


def test_nothing_outlives_a_killed_process_group(tmp_path):
    program = f"""
import asyncio, os, pathlib
from runner.process.command import Command
from runner.process.reaper import Reaper
async def main():
    async with Reaper() as reaper:
        await reaper.spawn(Command(["sh", "-c", {ESCAPE!r}], pathlib.Path(), os.environ, pathlib.Path("out")))
        await asyncio.sleep(600)
asyncio.run(main())
"""
    (tmp_path / "out").touch()
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, start_new_session=True) as parent:
        try:
            orphan = eventually((tmp_path / "out").read_text)
        finally:
            os.killpg(parent.pid, signal.SIGKILL)
    eventually(lambda: not alive(orphan))


def test_a_command_that_cannot_start_says_why(tmp_path):
    for name, text, mode in [("plain", "", 0o644), ("crlf", "#!/bin/sh\r\n", 0o755), ("bare", "echo", 0o755)]:
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(mode)
    cases = [
        (["no-such-program"], ".", "not on PATH"),
        (["echo hi"], ".", "always one word"),
        (["./plain"], ".", "chmod"),
        (["./crlf"], ".", "CRLF"),
        (["./bare"], ".", "needs a #! line"),
        (["true"], "absent", "cannot enter the folder"),
        (["true", "a\0"], ".", "NUL"),
        (["true", "a" * 500_000], ".", "128 KiB"),
    ]

    async def body(group):
        for argv, cwd, message in cases:
            with pytest.raises(Failure, match=message):
                await group.spawn(Command(argv, tmp_path / cwd, os.environ, tmp_path / "out"))

    in_group(body)


def test_ports_are_distinct_across_holders():
    holders = [Ports() for _ in range(40)]
    taken = [holder.take() for holder in holders for _ in range(40)]
    assert len(set(taken)) == len(taken)
    with open("/proc/sys/net/ipv4/ip_local_port_range") as file:
        low, high = map(int, file.read().split())
    assert not any(low <= port <= high for port in taken)
    assert is_free(taken[0])
    with socket.create_server(("127.0.0.1", taken[0])):
        assert not is_free(taken[0])
    for holder in holders:
        holder.close()


def test_closing_gives_ports_back():
    holders = [Ports() for _ in range(2000)]  # more than there are blocks
    for holder in holders:
        assert holder.take()
        holder.close()
