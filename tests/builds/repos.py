"""Git repositories for tests, and the builds and corpus of a scenario prepared without the command line."""

import asyncio
import os
import subprocess
from pathlib import Path

from runner.builds.prepare import prepare
from runner.process.group import Group
from runner.process.reaper import Reaper

GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "file"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "test", "EMAIL": "test@localhost"}.items()
}


def git(folder, *args):
    done = subprocess.run(["git", *map(str, args)], cwd=folder, env=os.environ | GIT_ENV, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


class Repo:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        if not (self.path / ".git").exists():
            self("init", "--quiet", "--initial-branch=main")

    def __call__(self, *args):
        return git(self.path, *args)

    def commit(self, version, *, tag=None, files=None):
        """A commit whose file `version` holds that text."""
        for name, text in {"version": version, **(files or {})}.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
            self("add", "--", name)
        self("commit", "--quiet", "--message", version)
        if tag:
            self("tag", "--annotate", "--message", tag, tag)
        return self("rev-parse", "HEAD")

    def clone(self, path, *options):
        """A clone as a server would give it, so that `--filter` and `--depth` hold."""
        self("config", "uploadpack.allowFilter", "true")
        self("clone", "--quiet", *options, self.path.as_uri(), path)
        return Repo(path)

    def contents(self):
        """Every file, those of .git too. Objects are hard-linked into a clone, which may renew their times."""
        files = [path for path in self.path.rglob("*") if path.is_file()]
        return {path: (path.read_bytes(), "objects" in path.parts or path.stat().st_mtime_ns) for path in files}


def prepared(folder, *, env=None, rebuild=False, **sections):
    """What `prepare` gives for the sections, with its cache in `folder`, and with what it `said` and `warned`."""
    root = {name: {"cache": str(folder / "cache")} | section for name, section in sections.items()}
    said, warned = [], []

    async def run():
        async with Reaper() as reaper:
            variables = os.environ | GIT_ENV | (env or {})
            scope = {"run": {"dir": str(folder / "run")}}
            logs = folder / "logs"
            return await prepare(
                root,
                scope,
                folder,
                env=variables,
                processes=Group(reaper),
                logs=logs,
                say=said.append,
                warn=warned.append,
                rebuild=rebuild,
            )

    result = asyncio.run(run())
    result.said, result.warned = "\n".join(said), warned
    return result
