"""The spellings of `refs` and `select`."""

from pathlib import Path

import pytest

from runner.builds import selection
from runner.builds.settings import parse_builds, parse_corpus
from runner.expr import ExprError

REFS = {"before": "v1.0.2", "after": ""}
REPOS = {"small": {"url": "s.git", "repetitions": 3}, "many": "git@host:m", "huge": {"url": "/h", "optional": True}}


def refs(**node):
    return [(ref.name, ref.ref) for ref in selection.refs(parse_builds({"refs": REFS} | node), {})]


def repos(select):
    node = parse_corpus({"repos": REPOS, "select": "${{ select }}"})
    return [(repo.name, repo.url, repo.repetitions) for repo in selection.repos(node, {"select": select}, Path("/f"))]


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("after,before", [("after", ""), ("before", "v1.0.2")]),
        ("before, main=v1.5.0 ,mine=", [("before", "v1.0.2"), ("main", "v1.5.0"), ("mine", "")]),
        (["all", "fix=topic/a=b"], [("before", "v1.0.2"), ("after", ""), ("fix", "topic/a=b")]),
        ("before=v0.9", [("before", "v0.9")]),
    ],
)
def test_the_spellings_of_select(select, expected):
    assert refs(select=select) == expected


def test_refs_in_a_list_are_their_own_names():
    assert refs(refs=["HEAD~1", "origin/main", "mine="]) == [("HEAD~1",) * 2, ("origin/main",) * 2, ("mine", "")]


@pytest.mark.parametrize(
    ("select", "message"),
    [
        ("befor", "'befor' is not among the refs.*before.*name=ref"),
        ("before,before=v2", "'before' is given twice"),
        ("=v2", "needs a name before the ="),
        ("", "no refs are selected"),
    ],
)
def test_a_bad_selection(select, message):
    with pytest.raises(ExprError, match=message):
        refs(select=select)


def test_an_optional_repository_is_used_only_by_name():
    assert repos(None) == repos("all") == [("small", "/f/s.git", 3), ("many", "git@host:m", None)]
    assert repos("huge") == [("huge", "/h", None)]


def test_a_path_from_the_command_line_is_relative_to_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert repos(["mine=."]) == [("mine", str(tmp_path), None)]
    with pytest.raises(ExprError, match="'mine=' needs a URL or a path"):
        repos(["mine="])
