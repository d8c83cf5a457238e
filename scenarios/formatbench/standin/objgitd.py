"""A stand-in for objgitd: git's smart HTTP, with every repository kept in an S3 bucket."""

import argparse
import hashlib
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast
from wsgiref.simple_server import make_server

import bucket
import packed as layout
from dulwich.config import ConfigFile
from dulwich.errors import NotGitRepository
from dulwich.refs import HEADREF, DictRefsContainer, Ref
from dulwich.repo import BaseRepo
from dulwich.server import Backend, BackendRepo, ReceivePackHandler
from dulwich.web import make_wsgi_chain
from prometheus_client import start_http_server


class Repository(BaseRepo):
    def __init__(self, keys: bucket.Keys, cache: Path) -> None:
        (cache / "pack").mkdir(parents=True, exist_ok=True)
        self._keys, self._saved = keys, layout.read_refs(keys)
        self._current = dict(self._saved)
        super().__init__(layout.Store(keys, cache), DictRefsContainer(self._current))

    def save_refs(self) -> None:
        branches = sorted(name for name in self._current if name.startswith(b"refs/heads/"))
        if branches and HEADREF not in self._current:
            main = Ref(b"refs/heads/main")
            self._current[HEADREF] = b"ref: " + (main if main in branches else branches[0])
        layout.write_refs(self._keys, self._saved, self._current)
        self._saved = dict(self._current)

    def get_named_file(self, path: str) -> None:
        return None

    def get_config(self) -> ConfigFile:
        return ConfigFile()

    def get_config_stack(self) -> Any:
        return self.get_config()


class Repositories(Backend):
    """Any path is a repository, empty until its first push. Refs are read once: this daemon is the only writer."""

    def __init__(self, name: str, cache: Path) -> None:
        self._client, self._bucket, self._cache = bucket.connect(), name, cache
        self._open: dict[str, Repository] = {}

    def open_repository(self, path: str | bytes) -> BackendRepo:
        name = (path.decode() if isinstance(path, bytes) else path).strip("/")
        if not name:
            raise NotGitRepository("name a repository in the URL")
        prefix = layout.prefix(name)
        if prefix not in self._open:
            cache = self._cache / hashlib.sha256(prefix.encode()).hexdigest()
            self._open[prefix] = Repository(bucket.Keys(self._client, self._bucket, prefix), cache)
        return cast(BackendRepo, self._open[prefix])


class Push(ReceivePackHandler):
    """The client hears of success only when the refs are in the bucket."""

    def _apply_pack(self, refs: Any) -> Iterator[tuple[bytes, bytes]]:
        yield from super()._apply_pack(refs)
        cast(Repository, self.repo).save_refs()


def address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    return host or "127.0.0.1", int(port)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-bucket", required=True)
    parser.add_argument("-http-bind", type=address, required=True)
    parser.add_argument("-metrics-bind", type=address, required=True)
    parser.add_argument("-ssh-bind", choices=[""], help="there is no SSH listener")
    parser.add_argument("-allow-push", action="store_true")
    parser.add_argument("-pack-cache-dir", type=Path, required=True)
    flags = parser.parse_args()

    # wsgiref takes any exception in a request, KeyboardInterrupt too, for that request's failure and serves on.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    handlers: Any = {b"git-receive-pack": Push if flags.allow_push else None}
    app = make_wsgi_chain(Repositories(flags.bucket, flags.pack_cache_dir), handlers=handlers)
    host, port = flags.http_bind
    server = make_server(host, port, app)  # one request at a time: dulwich's stores are not for threads
    start_http_server(flags.metrics_bind[1], flags.metrics_bind[0])  # last, so that /metrics means ready
    print(f"listening on {host}:{port}, layout {layout.__name__}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
