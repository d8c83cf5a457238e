"""Running `ip` and `nft` in the calling thread's network."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence

from runner.results.failures import Failure

PACKAGES = {"ip": "iproute2", "nft": "nftables"}


def find(program: str) -> str | None:
    """An ordinary user's PATH often lacks the folders that these are in."""
    return shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")


def ip(lines: Iterable[str], descriptors: Sequence[int] = ()) -> None:
    _run("ip", ["-batch", "-"], "".join(f"{line}\n" for line in lines), descriptors)


def nft(script: str) -> None:
    """All of the script takes effect at one moment, or none of it."""
    _run("nft", ["-f", "-"], script)


def nft_list(*words: str) -> str:
    return _run("nft", ["--json", "list", *words], "")


def _run(program: str, arguments: list[str], script: str, descriptors: Sequence[int] = ()) -> str:
    done = subprocess.run(
        [find(program) or program, *arguments],
        input=script,
        capture_output=True,
        text=True,
        env=os.environ | {"LC_ALL": "C"},
        pass_fds=descriptors,
        check=False,
    )
    if done.returncode != 0:
        said = done.stderr.strip().partition("\n")[0]
        raise Failure(f"`{program}` could not set up the network: {said or f'exit code {done.returncode}'}")
    return done.stdout
