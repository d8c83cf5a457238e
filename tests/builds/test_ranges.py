"""`A..B` in `refs` and `select`."""

import json

import pytest

from runner.builds import ranges
from runner.results.failures import SetupFailure
from tests.builds.repos import GIT_ENV, prepared

pytestmark = pytest.mark.slow


@pytest.fixture
def shas(repo):
    """The first parents of main, of which the third merges the branch `topic`."""
    first = repo.commit("10", tag="v1")
    repo("checkout", "--quiet", "-b", "topic")
    repo.commit("10", files={"side": ""})
    repo("checkout", "--quiet", "main")
    second = repo.commit("10", files={"own": ""})
    repo("merge", "--quiet", "--no-edit", "topic")
    return [first, second, repo("rev-parse", "HEAD"), repo.commit("20")]


def built(folder, source, **keys):
    found = prepared(folder, builds={"source": str(source), **keys}).values["builds"]
    return [(each["name"], each["sha"]) for each in found]


@pytest.mark.parametrize(
    ("keys", "prefix"),
    [
        ({"refs": ["v1..main"]}, ""),
        ({"refs": ["v1.."]}, ""),
        ({"refs": ["v1..main~1", "main~2..main"]}, ""),
        ({"refs": {"all-of": "v1..main"}}, "all-of-"),
        ({"refs": ["topic"], "select": "v1..main"}, ""),
        ({"select": "n=v1..main"}, "n-"),
    ],
)
def test_a_range_is_its_first_parents_with_both_ends(tmp_path, repo, shas, keys, prefix):
    assert built(tmp_path, repo.path, **keys) == [(prefix + sha[:12], sha) for sha in shas]


def test_a_source_may_be_a_url(tmp_path, repo, shas):
    assert [sha for _, sha in built(tmp_path, repo.path.as_uri(), refs=["main~1..main"])] == shas[2:]


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("main..v1", "give the older commit first"),
        ("v1...main", "write it with two dots"),
        ("topic..main", "is not among the first parents of 'main': start from"),
        ("v0..main", "v0"),
        ("v1..main", "has 4 commits, beyond the limit of 3"),
    ],
)
def test_what_is_no_range_is_refused_before_any_build(tmp_path, repo, shas, monkeypatch, ref, message):
    monkeypatch.setattr(ranges, "MAX_BUILDS", 3)
    with pytest.raises(SetupFailure, match=message):
        built(tmp_path, repo.path, refs=["main", ref], command=f"touch {tmp_path}/built")
    assert not (tmp_path / "built").exists()


def scenario(repo, repetitions):
    return f"""
        builds: {{source: {repo.path}, refs: [v1..main]}}
        matrix: {{build: "${{{{ builds }}}}"}}
        repetitions: {repetitions}
        steps:
          - {{id: ran, run: "cat ${{{{ matrix.build.src }}}}/version"}}
          - record: {{cost_ms: ran.stdout | int}}
        report: {{compare: {{axis: build, fail_on: worse}}}}
    """


@pytest.mark.parametrize("repetitions", [3, "{min: 3, max: 9}"])
def test_each_commit_is_a_row_that_is_gated_against_the_oldest(cli, repo, shas, repetitions):
    cli.write("s.yaml", scenario(repo, repetitions))
    results = json.loads(cli("run", "s.yaml", "--json", code=1, env=GIT_ENV).stdout)
    assert {each["baseline_matrix"]["build"] for each in results["comparisons"]} == {shas[0][:12]}
    assert [each["matrix"]["build"] for each in results["comparisons"]] == [sha[:12] for sha in shas[1:]]
    assert [each["verdict"] == "worse" for each in results["comparisons"]] == [False, False, True]


@pytest.mark.parametrize("by_hash", [True, False])
def test_only_cannot_choose_within_a_range_and_says_so(cli, repo, shas, by_hash):
    cli.write("s.yaml", scenario(repo, 3))
    wanted = shas[0][:12] if by_hash else "v1..main"
    assert f"has no value '{wanted}'" in cli("run", "s.yaml", "--only", f"build={wanted}", code=2, env=GIT_ENV).stderr
