"""`builds.toolchain`."""

import pytest

from runner.results.failures import SetupFailure
from tests.builds.repos import prepared


@pytest.fixture
def build(tmp_path, repo):
    repo.commit("1")

    def build(toolchain):
        return prepared(tmp_path, builds={"source": str(repo.path), "refs": ["main"], "toolchain": toolchain})

    return build


def test_a_new_version_builds_again(build, repo):
    (repo.path / "compiler").write_text("cc\n1.0\n")
    assert build("cat compiler").conditions["Toolchain"] == "cc 1.0"
    assert "from the cache" in build("cat compiler").said
    (repo.path / "compiler").write_text("cc\n1.1\n")
    assert "from the cache" not in build("cat compiler").said


@pytest.mark.parametrize(
    ("script", "shown"), [("echo fetching >&2; echo 1", "1"), ("echo 2 >&2", "2"), ("true", "not recorded")]
)
def test_standard_error_counts_only_if_there_is_nothing_else(build, script, shown):
    assert build(["bash", "-c", script]).conditions["Toolchain"] == shown


@pytest.mark.parametrize("command", ["false", "no-such-compiler"])
def test_one_that_fails_is_a_setup_failure(build, command):
    with pytest.raises(SetupFailure, match="`toolchain`"):
        build(command)


def test_its_expressions_are_checked(cli):
    assert "'build'" in cli.refused("builds: {refs: [main], toolchain: '${{ build.dir }}'}\nsteps: [sleep: 1ms]\n")
