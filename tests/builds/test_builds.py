"""From refs to built worktrees."""

import shutil
from pathlib import Path

import pytest

from runner.results.failures import SetupFailure
from tests.builds.repos import Repo, git, prepared


@pytest.fixture
def build(tmp_path, repo):
    """Builds that copy the file `version`, and note in `tmp_path / "built"` that they ran."""

    def build(refs, *, variables=None, **keys):
        script = f"cp version ${{{{ build.dir }}}}; cat version >> '{tmp_path}/built'"
        section = {"source": str(repo.path), "refs": refs, "shell": script} | keys
        return prepared(tmp_path, env=variables, builds=section)

    return build


def versions(result):
    return {each["name"]: Path(each["dir"], "version").read_text() for each in result.values["builds"]}


def files(result):
    (only,) = result.values["builds"]
    src = Path(only["src"])
    return {str(p.relative_to(src)): p.read_text() for p in src.rglob("*") if p.is_file() and p.name != ".git"}


def test_a_commit_is_built_once_whatever_names_it(build, repo, tmp_path):
    old, new = repo.commit("1", tag="release/1"), repo.commit("2")
    refs = {"tag": "release/1", "short": old[:8], "relative": "HEAD~1", "checkout": ""}
    first, again = build(refs), build(refs)
    assert versions(first) == {"tag": "1", "short": "1", "relative": "1", "checkout": "2"}
    assert [each["sha"] for each in first.values["builds"]] == [old, old, old, new]
    assert again.values == first.values
    assert (tmp_path / "built").read_text() == "12"
    assert first.conditions["Build short"] == f"{old[:12]} ({old[:8]}), the same commit as tag"


def test_another_command_or_variable_builds_again(build, repo):
    repo.commit("1")
    script = 'echo -n "$FLAVOUR$(cat version)" > ${{ build.dir }}/version'
    results = [
        build(["main"]),
        build(["main"], shell=script, env={"FLAVOUR": "debug"}),
        build(["main"], shell=script, env={"FLAVOUR": "release"}),
    ]
    assert [versions(result)["main"] for result in results] == ["1", "debug1", "release1"]


def test_to_unset_a_variable_gives_another_build_than_to_leave_or_empty_it(build, repo):
    repo.commit("1")
    script = 'echo -n "${FLAVOUR-unset}" > ${{ build.dir }}/version'
    envs = [{}, {"FLAVOUR": None}, {"FLAVOUR": ""}]
    results = [build(["main"], shell=script, env=env, variables={"FLAVOUR": "ours"}) for env in envs]
    assert [versions(result)["main"] for result in results] == ["ours", "unset", ""]


@pytest.mark.parametrize("as_url", [False, True])
def test_a_branch_that_moved_gives_its_new_commit(build, repo, as_url):
    source = repo.path.as_uri() if as_url else str(repo.path)
    repo.commit("1")
    assert versions(build({"a": "main", "b": ""}, source=source)) == {"a": "1", "b": "1"}
    repo.commit("2")
    repo("checkout", "--quiet", "-b", "other")
    repo.commit("3")
    assert versions(build({"a": "main", "b": ""}, source=source)) == {"a": "2", "b": "3"}


def test_the_checkout_is_built_as_it_stands_and_left_untouched(build, repo):
    others = {".gitignore": "*.o\n", "deleted": "", "moved": "m", "was a file": "", "was a folder/a": ""}
    sha = repo.commit("1", files=others)
    (repo.path / "version").write_text("staged")
    repo("add", "version")
    repo("mv", "moved", "renamed")
    (repo.path / "deleted").unlink()
    (repo.path / "was a file").unlink()
    (repo.path / "was a file").mkdir()
    shutil.rmtree(repo.path / "was a folder")
    edits = {"version": "edited", "new é.c": "new", "was a file/b": "b", "was a folder": "f"}
    for name, text in (edits | {"ignored.o": ""}).items():
        (repo.path / name).write_text(text)
    before = repo.contents()

    result = build({"after": ""})

    assert files(result) == edits | {".gitignore": "*.o\n", "renamed": "m"}
    assert result.values["builds"][0] | {"sha": sha, "dirty": True} == result.values["builds"][0]
    assert "dirty" in result.conditions["Build after"]
    assert repo.contents() == before


def test_uncommitted_changes_are_cached_by_their_content(build, repo, tmp_path):
    repo.commit("1")
    identities = []
    for text in "aab1":
        (repo.path / "version").write_text(text)
        result = build({"head": "HEAD", "after": ""})
        assert versions(result) == {"head": "1", "after": text}
        assert [each["dirty"] for each in result.values["builds"]] == [False, text != "1"]
        identities.append(result.identity)
    assert (tmp_path / "built").read_text() == "1ab"
    assert identities[0] == identities[1] != identities[2]


def test_a_detached_shallow_checkout_as_ci_makes_it(build, repo, tmp_path):
    repo.commit("1", tag="v1")
    sha = repo.commit("2")
    ci = Repo(tmp_path / "ci")
    ci("fetch", "--quiet", "--depth=1", repo.path.as_uri(), sha)
    ci("checkout", "--quiet", sha)
    assert versions(build({"after": ""}, source=str(ci.path))) == {"after": "2"}
    with pytest.raises(SetupFailure, match="no commit 'v1': it is a shallow clone"):
        build(["v1"], source=str(ci.path))


def test_the_source_may_be_a_folder_in_a_linked_worktree(build, repo, tmp_path):
    repo.commit("1", files={"bench/a": ""})
    repo("worktree", "add", "--quiet", "--detach", tmp_path / "linked")
    (tmp_path / "linked/version").write_text("2")
    git(tmp_path / "linked", "commit", "--quiet", "--all", "--message=2")
    assert versions(build({"a": "main", "b": ""}, source="linked/bench")) == {"a": "1", "b": "2"}


def test_each_ref_has_its_own_commit_of_a_submodule(build, repo, tmp_path):
    library = Repo(tmp_path / "library")
    library.commit("old library")
    repo("submodule", "add", "--quiet", "../library", "lib")
    repo.commit("1", tag="v1")
    library.commit("new library")
    git(repo.path / "lib", "pull", "--quiet")
    with pytest.raises(SetupFailure, match="the submodule lib .* has changed: commit that"):
        build({"after": ""})
    repo("add", "lib")
    repo.commit("2")
    result = build({"before": "v1", "after": ""}, shell="cp lib/version ${{ build.dir }}")
    assert versions(result) == {"before": "old library", "after": "new library"}


@pytest.mark.slow
def test_a_submodules_commit_need_not_be_pushed(build, repo, tmp_path):
    inner, library = Repo(tmp_path / "inner"), Repo(tmp_path / "library")
    inner.commit("pushed")
    library("submodule", "add", "--quiet", "../inner", "inner")
    library.commit("pushed")
    repo("submodule", "add", "--quiet", "--name", "a.b", "../library", "lib *")
    repo("submodule", "update", "--quiet", "--init", "--recursive")
    repo.commit("1", tag="v1")
    Repo(repo.path / "lib */inner").commit("inner, ")
    git(repo.path / "lib *", "add", "inner")
    Repo(repo.path / "lib *").commit("outer")
    repo("add", "--all")
    repo.commit("2")
    repo("mv", "lib *", "moved")
    repo.commit("3")
    before = repo.contents()
    # A build may update its submodules itself.
    script = "git submodule update --init --recursive; cat */inner/version */version > ${{ build.dir }}/version"
    result = build({"old": "v1", "unmoved": "HEAD~1", "now": ""}, shell=script)
    assert list(versions(result).values()) == ["pushedpushed", "inner, outer", "inner, outer"]
    assert repo.contents() == before


@pytest.mark.slow
def test_a_submodule_that_the_checkout_lacks_comes_from_its_url(build, repo, tmp_path):
    Repo(tmp_path / "library").commit("library")
    for name in ("lib", "unwanted"):
        repo("submodule", "add", "--quiet", "../library", name)
    repo("config", "--file=.gitmodules", "submodule.unwanted.update", "none")
    repo("add", ".gitmodules")
    repo.commit("1")
    for source in (repo.clone(tmp_path / "clone").path, repo.path.as_uri(), repo.path):
        found = files(build(["main"], source=str(source), env={"SOURCE": str(source)}))
        assert (found["lib/version"], "unwanted/version" in found) == ("library", False)


@pytest.mark.parametrize(
    "options",
    [
        ["--filter=blob:none"],
        pytest.param(["--filter=tree:0"], marks=pytest.mark.slow),
        pytest.param(["--filter=blob:none", "--depth=2", "--sparse"], marks=pytest.mark.slow),
    ],
)
def test_a_partial_clone_is_built_at_any_ref_and_left_untouched(build, repo, tmp_path, options):
    repo.commit("0")
    repo.commit("1", files={"deep/file": "d"})
    repo.commit("2")
    clone = repo.clone(tmp_path / "partial", *options)
    assert versions(build({"old": "HEAD~1"}, source=str(clone.path))) == {"old": "1"}

    repo.commit("3")
    repo.commit("4")
    clone("pull", "--quiet")
    clone.commit("not pushed")
    (clone.path / "version").write_text("edited")
    before = clone.contents()
    result = build({"old": "HEAD~2", "mine": "HEAD", "now": ""}, source=str(clone.path))
    assert versions(result) == {"old": "3", "mine": "not pushed", "now": "edited"}
    assert all(Path(each["src"], "deep/file").read_text() == "d" for each in result.values["builds"])
    assert clone.contents() == before


def test_a_partial_clones_remote_is_reached_as_it_would_be_and_its_token_kept_nowhere(build, repo, tmp_path):
    repo.commit("1")
    repo.commit("2")
    clone = repo.clone(tmp_path / "partial", "--filter=blob:none")
    clone("remote", "set-url", "origin", "ssh://hunter2@git.invalid/one")
    clone("config", "core.sshCommand", f"git upload-pack '{repo.path}' #")
    variables = {"GIT_ALLOW_PROTOCOL": "file:ssh", "GIT_SSH_VARIANT": "simple", "GIT_SSH": "false"}
    repo("config", "uploadpack.allowAnySHA1InWant", "true")
    assert versions(build({"old": "HEAD~1"}, source=str(clone.path), variables=variables)) == {"old": "1"}
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("as_url", [False, True])
def test_a_name_of_both_a_tag_and_a_branch_is_the_tag_with_a_warning(build, repo, as_url):
    repo.commit("0")
    repo.commit("tag", tag="v1")
    repo("branch", "v1", repo.commit("branch"))
    refs = {"a": "v1", "b": "v1~1", "c": "refs/heads/v1", "d": "tags/v1", "e": "main"}
    result = build(refs, source=repo.path.as_uri() if as_url else str(repo.path))
    assert versions(result) == {"a": "tag", "b": "0", "c": "branch", "d": "tag", "e": "branch"}
    assert [warning.partition(", and the first")[0] for warning in result.warned] == [
        "build a: 'v1' could mean refs/tags/v1 or refs/heads/v1",
        "build b: 'v1~1' could mean refs/tags/v1 or refs/heads/v1",
    ]


def test_a_branch_that_only_a_remote_has_is_built(build, repo, tmp_path):
    repo.commit("1")
    repo.commit("2")
    ci = repo.clone(tmp_path / "ci")
    ci("checkout", "--quiet", "--detach")
    ci("branch", "--delete", "main")
    ci("update-ref", "refs/remotes/fork/main", ci.commit("pull request"))
    result = build({"a": "main", "b": "main~1", "c": "HEAD"}, source=str(ci.path))
    assert (versions(result), result.warned) == ({"a": "2", "b": "1", "c": "pull request"}, [])

    ci("tag", "main")
    assert "refs/tags/main or refs/remotes/origin/main" in build(["main"], source=str(ci.path)).warned[0]
    ci("tag", "--delete", "main")
    ci("remote", "rename", "origin", "upstream")
    with pytest.raises(SetupFailure, match="several remotes have that branch, so write fork/main or upstream/main"):
        build(["main"], source=str(ci.path))
    ci("update-ref", "-d", "refs/remotes/fork/main")
    assert versions(build(["main"], source=str(ci.path))) == {"main": "2"}


def test_the_variables_of_a_git_hook_do_not_reach_the_users_repository(build, repo):
    repo.commit("1", tag="v1")
    repo.commit("2")
    before = repo.contents()
    hook = {"GIT_DIR": str(repo.path / ".git"), "GIT_INDEX_FILE": str(repo.path / ".git/index")}
    result = build(["v1"], variables=hook, shell="git log -1 --format=%s > ${{ build.dir }}/version")
    assert versions(result) == {"v1": "1\n"}
    assert repo.contents() == before


def test_a_misspelled_ref_fails_before_any_build(build, repo, tmp_path):
    repo.commit("1", tag="v1.0.2")
    with pytest.raises(SetupFailure, match="build b: .* has no commit 'v1.02'.*v1.0.2"):
        build({"a": "main", "b": "v1.02"})
    assert not (tmp_path / "built").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [("absent", "is not a folder"), ("plain", "as a git repository"), ("my répo", "make a first commit")],
)
def test_a_source_with_nothing_to_build(build, tmp_path, source, message):
    (tmp_path / "plain").mkdir()
    with pytest.raises(SetupFailure, match=message):
        build({"after": ""}, source=source, variables={"GIT_CEILING_DIRECTORIES": str(tmp_path)})


def test_a_failed_build_is_made_again_from_nothing(build, repo, tmp_path):
    repo.commit("1")
    script = f"test ! -e leftover; touch leftover; cp version ${{{{ build.dir }}}}; test -e '{tmp_path}/fixed'"
    with pytest.raises(SetupFailure, match="exited with code 1"):
        build(["main"], shell=script)
    (tmp_path / "fixed").touch()
    result = build(["main"], shell=script)
    assert "building main" in result.said
    assert versions(result) == {"main": "1"}


def test_a_build_that_takes_too_long_is_ended(build, repo):
    repo.commit("1")
    with pytest.raises(SetupFailure, match="did not finish in 0.1 s"):
        build(["main"], shell="sleep 600", timeout="100ms")


def test_a_cache_that_was_moved_is_not_trusted(build, repo, tmp_path):
    repo.commit("1")
    script = "echo -n ${{ build.dir }} > ${{ build.dir }}/version"
    build(["main"], shell=script)
    (tmp_path / "cache").rename(tmp_path / "moved")
    result = build(["main"], shell=script, cache="moved")
    assert versions(result) == {"main": result.values["builds"][0]["dir"]}


def test_a_cache_that_cannot_be_written_names_the_key(build, repo, tmp_path):
    repo.commit("1")
    (tmp_path / "cache").touch()
    with pytest.raises(SetupFailure, match="`cache` in `builds` or `corpus` names another folder"):
        build(["main"])
