"""Write the stand-in's git repositories: the daemon's source, and the corpus. They are the same on every run."""

import argparse
import os
import random
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORDS = ("bucket", "commit", "delta", "index", "key", "object", "pack", "prefix", "ref", "tag", "the", "tree")

Files = Mapping[str, bytes]


def write(path: Path, commits: list[Files], refs: Mapping[str, int], tags: Mapping[str, int]) -> None:
    """A bare repository in which each commit adds its files to the one before. Refs name commits from 1."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%s\n" % (len(content), content)

    def author(n: int) -> bytes:
        return b"stand-in <standin@localhost> %d +0000\n" % (1_700_000_000 + 60 * n)

    stream = bytearray()
    for n, files in enumerate(commits, 1):
        stream += b"commit refs/heads/main\nmark :%d\ncommitter %s" % (n, author(n)) + data(b"Change %d\n" % n)
        for name, content in files.items():
            stream += b"M 644 inline %s\n" % name.encode() + data(content)
    for name, n in refs.items():
        stream += b"reset %s\nfrom :%d\n" % (name.encode(), n)
    for name, n in tags.items():
        stream += b"tag %s\nfrom :%d\ntagger %s" % (name.encode(), n, author(n)) + data(b"Release\n")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], env=env, check=True)
    subprocess.run(["git", "--git-dir", path, "fast-import", "--quiet", "--force"], input=stream, env=env, check=True)


def source(path: Path) -> None:
    """Two releases, which differ in their layout."""
    daemon, bucket, loose, packed = ((HERE / f"{n}.py").read_bytes() for n in ("objgitd", "bucket", "loose", "packed"))
    old = daemon.replace(b"import packed as layout", b"import loose as layout")
    assert old != daemon
    first = {"objgitd.py": old, "bucket.py": bucket, "loose.py": loose}
    write(path, [first, {"objgitd.py": daemon, "packed.py": packed}], {}, {"v1.0.2": 1, "v1.2.0": 2})


def text(dice: random.Random, lines: int) -> bytes:
    return "".join(" ".join(dice.choices(WORDS, k=10)) + "\n" for _ in range(lines)).encode()


def small(dice: random.Random, scale: int) -> Iterator[Files]:
    """A few text files, which grow."""
    files = {f"page{n}.md": text(dice, 60) for n in range(6)}
    yield dict(files)
    for _ in range(11 * scale):
        name = dice.choice(sorted(files))
        files[name] += text(dice, 5)
        yield {name: files[name]}


def many(dice: random.Random, scale: int) -> Iterator[Files]:
    """Many small objects."""
    for n in range(20 * scale):
        yield {f"part{n}/file{each}.txt": text(dice, 3) for each in range(15)}


def blobs(dice: random.Random, scale: int) -> Iterator[Files]:
    """A few large objects that do not compress."""
    for n in range(6 * scale):
        yield {f"blob{n}.bin": dice.randbytes(2**20)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the corpus's commits")
    flags = parser.parse_args()
    if flags.scale < 1:
        parser.error("the scale is a whole number from 1")
    source(flags.folder / "objgitd.git")
    for shape in (small, many, blobs):
        commits = list(shape(random.Random(shape.__name__), flags.scale))
        # The last commit is on no branch or tag, as a pull request's is: only a mirror push carries it.
        refs = {"refs/pull/1/head": len(commits), "refs/heads/main": len(commits) - 1}
        write(flags.folder / f"{shape.__name__}.git", commits, refs, {"v1": 2})


if __name__ == "__main__":
    main()
