import asyncio
import json
import os
import re
import signal
import socket

import psutil
import pytest

from runner.process.command import Command, module_argv
from runner.process.fork_server import ForkServers
from runner.process.reaper import Reaper, SpawnError
from tests.support import alive, eventually

# Each copy runs the code that it is given on stdin.
PROGRAM = """
import json, os, random, resource, signal, ssl, sys, time
IMPORTED_BY, seen = os.getpid(), []
print("imported")
def main():
    exec(sys.stdin.read(), globals())
def show(*values):
    print(json.dumps(values), flush=True)
if __name__ == "__main__":
    main()
"""
LINUX = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
WAIT = "show(IMPORTED_BY); os.read(3, 1); show('went on')"


class Copies:
    def __init__(self, folder, servers):
        self.folder, self.servers, self.count = folder, servers, 0

    async def start(self, code, preload=(), cwd=None, env=None, copy_pages=True, **options):
        self.count += 1
        self.log, given = self.folder / f"{self.count}.log", self.folder / f"{self.count}.in"
        given.write_text(code)
        env = {**os.environ, "PYTHONPATH": str(self.folder), **(env or {})}
        command = Command(module_argv("program"), cwd or self.folder, env, self.log, stdin=given, **options)
        return await self.servers.spawn(command, preload, copy_pages=copy_pages)

    async def end(self, code, **options):
        return await (await self.start(code, **options)).wait()

    async def shown(self, code, **options):
        """What a forked copy shows, which must be all that is in its log."""
        assert (await self.end(code, **options)).code == 0, self.log.read_text()
        return json.loads(self.log.read_text())

    async def first_shown(self):
        return json.loads(await asyncio.to_thread(eventually, self.log.read_text))


@pytest.fixture
def with_copies(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    async def main(body):
        async with Reaper() as reaper, ForkServers(reaper) as servers:
            await body(Copies(tmp_path, servers))

    return lambda body: asyncio.run(main(body))


def test_copies_come_from_one_server_and_share_nothing(with_copies, tmp_path):
    (tmp_path / "other").mkdir()
    look = """
import numpy.random
draws = [random.random(), numpy.random.random(), ssl.RAND_bytes(8).hex()]
state = [seen, os.getenv("LEFT"), resource.getrlimit(resource.RLIMIT_NOFILE), sorted(os.sched_getaffinity(0))]
show(IMPORTED_BY, os.getpid(), os.getcwd(), draws, state)
seen.append(1)
os.environ["LEFT"] = "behind"
resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
"""

    async def body(copies):
        first = await copies.shown(look, preload=["numpy.random"])
        second = await copies.shown(look, cwd=tmp_path / "other")
        assert first[0] == second[0] and len({first[0], first[1], second[1]}) == 3
        assert (first[2], second[2]) == (str(tmp_path), str(tmp_path / "other"))
        assert not set(first[3]) & set(second[3])
        assert first[4] == second[4]

    with_copies(body)


def test_a_copy_has_the_descriptors_signals_and_group_of_a_spawned_program(with_copies):
    look = """
handlers = [str(signal.getsignal(number)) for number in range(1, 32)]
show(os.listdir("/proc/self/fd"), handlers, signal.set_wakeup_fd(-1), os.getpgrp() == os.getpid(), sys.argv[1:])
"""

    async def body(copies):
        forked = await copies.shown(look)
        copies.servers = Plain(copies.servers._reaper)
        await copies.end(look)
        assert json.loads(copies.log.read_text().removeprefix("imported")) == forked

    class Plain:
        def __init__(self, reaper):
            self.spawn = lambda command, *_, **__: reaper.spawn(command)

    with_copies(body)


def test_what_an_interpreter_reads_as_it_starts_is_each_commands_own(with_copies, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "near.py").write_text(f"NAME = {name!r}")

    async def body(copies):
        for name in "ab":
            assert await copies.shown("show(os.environ['WHO'])", env={"WHO": name}) == [name]
            relative = {"env": {"PYTHONPATH": f"{tmp_path}:."}, "cwd": tmp_path / name}
            assert await copies.shown("import near; show(near.NAME)", **relative) == [name]

    with_copies(body)


def test_a_module_can_come_from_a_folder_that_was_made_after_the_server(with_copies, tmp_path):
    env = {"PYTHONPATH": f"{tmp_path}:{tmp_path}/later"}

    async def body(copies):
        await copies.shown("show()", env=env)
        (tmp_path / "later").mkdir()
        (tmp_path / "later/late.py").write_text("NAME = 'late'")
        assert await copies.shown("import late; show(late.NAME)", env=env) == ["late"]

    with_copies(body)


def test_a_copy_has_its_own_exit_and_usage(with_copies, tmp_path):
    burn = "x = b'x' * 80_000_000\nwhile time.process_time() < 0.3: pass\ndel x\n"
    (tmp_path / "heavy.py").write_text(f"import time\n{burn}")

    async def body(copies):
        busy = await copies.end(burn + "sys.exit(7)")
        assert busy.code == 7 and busy.cpu_s >= 0.29 and busy.max_rss_bytes > 80e6
        idle = await copies.end("pass", preload=["heavy"])
        assert idle.code == 0 and idle.cpu_s < 0.2 and idle.max_rss_bytes < 60e6
        for code, said in [("1 / 0", "ZeroDivisionError"), ("sys.exit('no more')", "no more")]:
            assert (await copies.end(code)).code == 1 and said in copies.log.read_text()
        assert (await copies.end("os.kill(os.getpid(), 15)")).code == -15
        with pytest.raises(SpawnError, match="cannot enter the folder"):
            await copies.start("pass", cwd=tmp_path / "absent")

    with_copies(body)


@pytest.mark.skipif(LINUX < (5, 14), reason="older kernels cannot copy pages ahead")
def test_a_copy_takes_no_page_faults_for_what_was_imported_to_be_copied(with_copies, tmp_path):
    for name in ("first", "shared", "last"):
        (tmp_path / f"{name}.py").write_text("pages = bytearray(b'x') * 4096 * 2000")
    write = """
from {} import pages
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for at in range(0, len(pages), 4096):
    pages[at] = 0
show(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""

    async def body(copies):
        async def faults(module, **options):
            (count,) = await copies.shown(write.format(module), **options)
            return count

        assert await faults("first", preload=["first"]) < 100
        assert await faults("first", preload=["shared"], copy_pages=False) > 100
        assert await faults("last", preload=["last"]) < 100
        assert await faults("first") < 100
        assert await faults("shared") > 100

    with_copies(body)


def test_a_preload_runs_once_and_its_failure_is_left_to_the_copy(with_copies, tmp_path):
    (tmp_path / "library.py").write_text("calls = []\ndef warm(): calls.append(1)")
    (tmp_path / "quits.py").write_text("raise SystemExit(1)")

    async def body(copies):
        for _ in range(2):
            preload = ["absent", "quits", "library:warm"]
            assert await copies.shown("import library; show(library.calls)", preload=preload) == [[1]]

    with_copies(body)


@pytest.mark.parametrize("ending", ["killed", "thread"])
def test_the_end_of_a_server_harms_no_copy(with_copies, tmp_path, ending):
    (tmp_path / "threaded.py").write_text(
        "import threading, time\nthread = threading.Thread(target=time.sleep, args=[600], daemon=True)\nthread.start()"
    )
    ours, theirs = socket.socketpair()

    async def body(copies):
        running = await copies.start(WAIT, fds=[theirs.fileno()])
        (server,), log = await copies.first_shown(), copies.log
        if ending == "killed":
            os.kill(server, signal.SIGKILL)
        code = "import threaded; assert threaded.thread.is_alive()"
        assert (await copies.end(code, preload=["threaded"] if ending == "thread" else [])).code == 0
        await asyncio.to_thread(eventually, lambda: not psutil.pid_exists(server))
        assert await copies.shown("show(IMPORTED_BY != os.getpid())") == [True]
        ours.send(b"!")
        assert (await running.wait()).code == 0 and "went on" in log.read_text()

    with ours, theirs:
        with_copies(body)


def test_a_program_that_cannot_be_imported_says_why_in_its_log(with_copies, tmp_path):
    (tmp_path / "program.py").write_text("import absent")

    async def body(copies):
        assert (await copies.end("pass")).code == 1
        assert "No module named 'absent'" in copies.log.read_text()

    with_copies(body)


def test_closing_ends_the_server_and_its_copies_while_the_reaper_lives(with_copies):
    async def body(copies):
        async with ForkServers(copies.servers._reaper) as copies.servers:
            process = await copies.start("show(IMPORTED_BY); time.sleep(600)")
            (server,) = await copies.first_shown()
        assert not alive(server) and not alive(process.pid)

    with_copies(body)
