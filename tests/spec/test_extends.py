"""`extends`: a scenario as a variant of another."""

import pytest

from tests.builds.repos import GIT_ENV, Repo

BASE = """
    name: base
    description: Greets.
    params: {word: hello, times: 2}
    env_file: vars.env
    repetitions: ${{ params.times }}
    routines:
      count: [record: {n: 1}]
    steps:
      - {id: seen, run: cat here.txt}
      - call: count
      - record: {word: params.word, seen: seen.stdout, variable: env.FROM_FILE}
    report: {template: page.md.j2}
"""


@pytest.fixture
def base(cli):
    cli.write("lib/base.yaml", BASE)
    cli.write("lib/here.txt", "beside the base")
    cli.write("lib/vars.env", "FROM_FILE=too")
    cli.write("lib/page.md.j2", "the page of the base")


def test_a_variant_has_what_it_does_not_replace_and_paths_stay_with_their_file(cli, base):
    run = cli.run("extends: lib/base.yaml\nparams: {word: bye}\nroutines: {count: [record: {n: 5}]}\n")
    assert (run.results["scenario"], run.results["description"]) == ("scenario", "Greets.")
    values = {"n": 5, "word": "bye", "seen": "beside the base", "variable": "too"}
    assert [cell["values"] for cell in run.cells] == [values] * 2
    assert run.markdown.strip() == "the page of the base"


def test_a_key_is_replaced_whole_also_through_several_files(cli, base):
    cli.write("middle.yaml", "extends: lib/base.yaml\nsteps: [record: {only: params.word}]\n")
    cli.write("word.yaml", "params: {word: included}\n")
    run = cli.run("include: word.yaml\nextends: middle.yaml\nrepetitions: 1\n")
    assert run.cell["values"] == {"only": "included"}


def test_builds_and_corpus_are_found_from_the_file_that_names_them(cli):
    sha = Repo(cli.folder / "lib/project").commit("1")
    sections = "builds: {source: project, refs: [main]}\ncorpus: {repos: {one: project}}\n"
    cli.write("lib/base.yaml", sections + "steps:\n  - record:\n      sha: builds[0].sha\n      url: corpus[0].url\n")
    values = cli.run("extends: lib/base.yaml\n", env=GIT_ENV).cell["values"]
    assert values == {"sha": sha, "url": str(cli.folder / "lib/project")}


def test_a_variant_counts_as_a_scenario_of_its_folder(cli):
    cli.write("all/a.yaml", "params: {n: 1}\nsteps: [assert: params.n == 1]\n")
    cli.write("all/b.yaml", "extends: a.yaml\nparams: {n: 2}\n")
    cli.write("all/yamllint.yaml", "extends: default\n")
    assert "1 of 2 scenarios passed" in cli.run("all", code=1).stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("scenario.yaml", "itself"),
        ("absent.yaml", "there is no file"),
        ("base", ".yaml or .yml"),
        ("[a.yaml]", "needs the path"),
    ],
)
def test_a_bad_base_is_refused(cli, name, message):
    assert message in cli.refused(f"extends: {name}\nsteps: [sleep: 1ms]\n")


def test_a_mistake_is_shown_in_the_file_that_has_it(cli):
    cli.write("base.yaml", "description: x\nsteps: [assert: params.absent]\n")
    assert "base.yaml:2" in cli.refused("extends: base.yaml\n")


def test_adding_to_the_report_keeps_the_bases_checks(cli):
    cli.write("base.yaml", "steps: [{record: {a: 1}}]\nreport: {assert: row.a > 100}")
    assert "mine" in cli.run("extends: base.yaml\nreport: {notes: [mine]}\n", code=1).markdown
    cli.run("extends: base.yaml\nreport: {assert: row.a > 0}\n")


@pytest.mark.parametrize("how", ["extends", "include"])
@pytest.mark.parametrize(("param", "shown"), [("dev", False), ("{help: x}", False), ("{secret: false}", True)])
def test_a_secret_param_stays_secret_when_it_is_replaced(cli, how, param, shown):
    cli.write("base.yaml", "params: {word: {default: '', secret: true}}")
    scenario = f"{how}: base.yaml\nparams: {{word: {param}}}\nsteps: [{{sleep: 1ms}}]\n"
    assert ("swordfish99" in cli.run(scenario, "--set", "word=swordfish99").markdown) is shown
