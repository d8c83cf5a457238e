"""From URLs to mirrors."""

import shutil
import socket
from pathlib import Path

import pytest

from runner.results.failures import SetupFailure
from tests.builds.repos import Repo, git, prepared


@pytest.fixture
def mirror(tmp_path, repo):
    def mirror(url=repo.path, *, variables=None, **keys):
        (only,) = prepared(tmp_path, env=variables, corpus={"repos": {"one": str(url)}} | keys).values["corpus"]
        return only

    return mirror


def test_a_mirror_has_every_ref_and_its_sizes(mirror, repo):
    repo.commit("1", tag="v1")
    repo("update-ref", "refs/pull/1/head", repo.commit("2"))
    repo.commit("unreachable")
    repo("reset", "--quiet", "--hard", "v1")
    before = repo.contents()
    found = mirror()
    assert git(found["path"], "show-ref") == repo("show-ref")
    (pack,) = Path(found["path"]).glob("objects/pack/*.pack")
    # A commit, a tree and a blob twice, and the tag.
    assert (found["commits"], found["objects"], found["bytes"]) == (2, 7, pack.stat().st_size)
    assert repo.contents() == before


def test_a_mirror_is_reused_without_its_source(mirror, repo):
    repo.commit("1")
    first = mirror()
    shutil.rmtree(repo.path)
    assert mirror() == first


@pytest.mark.parametrize("as_url", [False, True])
def test_refresh_makes_a_new_mirror_and_leaves_the_one_in_use(mirror, repo, as_url):
    url = repo.path.as_uri() if as_url else repo.path
    repo.commit("1", tag="dropped")
    first = mirror(url)
    assert mirror(url, refresh=True) == first
    repo.commit("2")
    repo("tag", "--delete", "dropped")
    assert mirror(url) == first

    fresh = mirror(url, refresh=True)

    assert git(fresh["path"], "show-ref") == repo("show-ref")
    assert (fresh["commits"], fresh["objects"]) == (2, 6)
    assert git(first["path"], "rev-list", "--all", "--count") == "1"
    assert mirror(url) == fresh
    shutil.rmtree(first["path"])
    git(fresh["path"], "fsck", "--full")


def test_a_repository_that_the_run_made_is_found_by_its_history(mirror, tmp_path):
    made = Repo(tmp_path / "run" / "generated")
    made.commit("1")
    first = mirror(made.path)
    assert mirror(made.path) == first
    made.commit("2")
    assert mirror(made.path)["commits"] == 2


def test_a_commit_on_no_branch_gets_one_so_that_it_can_be_pushed(mirror, repo, tmp_path):
    repo.commit("1")
    repo("checkout", "--quiet", "--detach")
    repo.commit("2")
    found = mirror()
    git(tmp_path, "init", "--quiet", "--bare", "target")
    git(found["path"], "push", "--quiet", "--mirror", tmp_path / "target")
    assert int(git(tmp_path / "target", "rev-list", "--all", "--count")) == found["commits"] == 2


@pytest.mark.parametrize("lacking", ["blob:none", "tree:0"])
def test_the_mirror_of_a_partial_clone_is_whole(mirror, repo, tmp_path, lacking):
    repo.commit("1")
    repo.commit("2")
    clone = repo.clone(tmp_path / "partial", f"--filter={lacking}")
    clone.commit("not pushed")
    before = clone.contents()
    found = mirror(clone.path)
    assert (found["commits"], found["objects"]) == (3, 9)
    assert git(found["path"], "show-ref", "--head") == clone("show-ref", "--head")
    git(found["path"], "fsck", "--full")
    assert clone.contents() == before


@pytest.mark.parametrize("password", ["hunter2", "hunter2/x", "x@hunter2", "x/hunter2@y"])
def test_a_password_is_in_no_message(mirror, password):
    with pytest.raises(SetupFailure, match="from https://git.invalid/one") as caught:
        mirror(f"https://user:{password}@git.invalid/one")  # the tests' git refuses all but files
    assert "hunter2" not in f"{caught.value} {caught.value.log_tail}"


def test_a_token_in_the_url_is_kept_nowhere(mirror, repo, tmp_path):
    repo.commit("1")
    url = "https://user:hunter2@git.invalid/one"
    local = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{repo.path}.insteadOf", "GIT_CONFIG_VALUE_0": url}
    assert mirror(url, variables=local)["url"] == "https://git.invalid/one"
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_an_empty_or_absent_repository_is_named(mirror, tmp_path):
    with pytest.raises(SetupFailure, match="the corpus repository one .* has no commits"):
        mirror()
    with pytest.raises(SetupFailure, match="cannot mirror the corpus repository one from .*absent"):
        mirror(tmp_path / "absent")


def test_a_source_that_never_answers_is_given_up(mirror):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(SetupFailure, match="not mirrored in 1 s"):
        mirror(f"git://127.0.0.1:{silent.getsockname()[1]}/a", variables={"GIT_ALLOW_PROTOCOL": "git"}, timeout="1s")
