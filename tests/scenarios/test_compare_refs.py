"""The bundled compare-refs."""

from tests.builds.repos import GIT_ENV, Repo


def test_each_ref_is_built_prepared_and_measured_in_turn(cli, tmp_path):
    repo = Repo(tmp_path)
    repo.commit("0", tag="1.10", files={".gitignore": "order\n"})
    repo.commit("0.3", tag="slow")
    flags = {
        "-refs": "1.10,slow",
        "-build": "cp version built",
        "-prepare": f"echo -n 'prepare ' >> '{tmp_path}/order'",
        "-command": f"sleep $(cat built); echo \"$(cat built)\" >> '{tmp_path}/order'",
        "-runs": 2,
    }
    run = cli.run("compare-refs", "--", *(word for pair in flags.items() for word in pair), env=GIT_ENV)
    assert (tmp_path / "order").read_text() == "prepare 0\nprepare 0.3\n" * 2
    assert [cell["matrix"]["ref"] for cell in run.cells] == ["1.10", "slow"] * 2
    assert all(cell["values"]["wall_s"] >= 0.3 > cell["values"]["cpu_s"] for cell in run.cells[1::2])
    assert {each["value"] for each in run.results["comparisons"]} == {"wall_s", "cpu_s", "max_rss_bytes"}


def test_the_default_is_head_against_the_checkout_and_a_failure_gives_no_number(cli, tmp_path):
    Repo(tmp_path).commit("true")
    (tmp_path / "version").write_text("false")
    run = cli.run("compare-refs", "--", "-command", "$(cat version)", "-runs", "1", code=1, env=GIT_ENV)
    assert [(cell["matrix"]["ref"], cell["status"], bool(cell["values"])) for cell in run.cells] == [
        ("HEAD", "passed", True),
        ("checkout", "error", False),
    ]
