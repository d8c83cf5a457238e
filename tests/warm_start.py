"""Starts the `runner` command as a copy of a process that has imported it, which is most of what a short run costs.

Each copy is a process of its own, and goes from the command's first line to Python's ordinary exit. This file is both
ends: tests use `WarmStarter`, which runs the file as the server.
"""

import gc
import importlib
import io
import json
import os
import runpy
import select
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import time

LONGEST_MESSAGE = 1 << 20


def _read_at_start(env):
    """The variables that Python reads as it starts, which a copy cannot be given later."""
    prefixes = ("PYTHON", "LANG", "LC_", "TZ", "LD_")
    return {name: value for name, value in env.items() if name.startswith(prefixes)}


def _read_to_end(pipes, timeout):
    """The text of each pipe, once all its writers have closed it."""
    deadline = time.monotonic() + timeout
    received = {pipe: io.BytesIO() for pipe in pipes}
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            assert time.monotonic() < deadline, f"the command did not end within {timeout} s"
            for key, _ in selector.select(deadline - time.monotonic()):
                if not received[key.fd].write(os.read(key.fd, 65536)):
                    selector.unregister(key.fd)
                    os.close(key.fd)
    return [io.TextIOWrapper(io.BytesIO(data.getvalue())).read() for data in received.values()]


class WarmStarter:
    """Runs one command at a time. The server is started when first needed, and ends when this process does."""

    def __init__(self):
        self._env = dict(os.environ)
        self._server = None

    def suits(self, env):
        return _read_at_start(env) == _read_at_start(self._env)

    def run(self, args, cwd, env, timeout):
        """As `subprocess.run` with the output captured as text."""
        if self._server is None:
            self._start()
        request = json.dumps({"args": args, "cwd": str(cwd), "env": env}, default=os.fspath).encode()
        try:
            (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe()
            socket.send_fds(self._control, [request], [their_stdout, their_stderr])
            os.close(their_stdout)
            os.close(their_stderr)
            texts = _read_to_end([stdout, stderr], timeout)
            return subprocess.CompletedProcess(args, int(self._control.recv(16)), *texts)
        except BaseException:
            self.close()
            raise

    def close(self):
        """End the server, and the command if one is running."""
        if self._server is not None:
            self._control.close()
            self._server.communicate()
            self._server = None

    def _start(self):
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            argv = [sys.executable, "-P", __file__, str(theirs.fileno())]
            # Python sets up sys.stdout for the kind of file that it starts with, and a copy's is a pipe.
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
            self._server = subprocess.Popen(argv, env=self._env, pass_fds=[theirs.fileno()], **streams)


def _serve(control):
    """Make a copy for each request and answer with its exit code. Only a copy returns, with its request."""
    while True:
        request, outputs, _, _ = socket.recv_fds(control, LONGEST_MESSAGE, 2)
        if not request:
            sys.exit()
        pid = os.fork()
        if pid == 0:
            os.dup2(outputs[0], 1)
            os.dup2(outputs[1], 2)
        for fd in outputs:
            os.close(fd)
        if pid == 0:
            return json.loads(request)
        ended = os.pidfd_open(pid)
        abandoned = control in select.select([ended, control], [], [])[0]
        os.close(ended)
        if abandoned:
            os.kill(pid, signal.SIGKILL)
        _, status = os.waitpid(pid, 0)
        if not abandoned:
            control.send(b"%d" % os.waitstatus_to_exitcode(status))


def _warm_up():
    """Only what every run does, so that a module which the runner imports on demand is still imported by the runner."""
    for module in ("runner.cli.commands", "runner.cli.run", "runner.cli.running"):
        importlib.import_module(module)
    from runner.report.formats.templates import _environment

    for markdown in (True, False):
        templates = _environment(markdown=markdown)
        for name in templates.list_templates(extensions=["j2"]):
            if name.endswith(".md.j2") == markdown:
                templates.get_template(name)
    gc.freeze()


def _main():
    _warm_up()
    with socket.socket(fileno=int(sys.argv[1])) as control:
        request = _serve(control)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    tempfile.tempdir = None  # It would otherwise remember the server's TMPDIR.
    sys.argv[1:] = request["args"]
    sys.path.insert(0, request["cwd"])  # as `python -m` does
    runpy.run_module("runner", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
