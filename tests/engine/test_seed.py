"""The same seed gives the same choices, whatever else differs between two cells or runs."""

import json
from collections import Counter

import pytest

import runner
from runner.expr.chance import Chance
from tests.engine.in_process import run

pytestmark = pytest.mark.slow

DRAW = "range(10**6) | random"
SCENARIO = f"""
    params: {{p: "${{{{ {DRAW} }}}}"}}
    services: {{db: {{command: sleep 600, replicas: 3}}}}
    matrix: {{n: [1, 3], drawn: ["${{{{ {DRAW} }}}}"]}}
    repetitions: 2
    routines:
      draw: [let: {{x: {DRAW}}}]
    setup: [let: {{early: {DRAW}}}]
    steps:
      - let: {{passes: "[]"}}
      - for_each: {{in: "${{{{ range(matrix.n) }}}}", steps: [let: {{passes: "passes + [{DRAW}]"}}]}}
      - start: db
      - id: storm
        chaos:
          of: db
          faults: [kill, pause]
          count: ${{{{ 4 + matrix.n }}}}
          hold: {{from: 0s, to: 9ms}}
          rest: 0s
      - {{id: a, call: draw}}
      - {{id: b, call: draw}}
      - record:
          draws: "[params.p, matrix.drawn, early, a.x, b.x, {DRAW}, {DRAW}, passes[0]]"
          passes: passes
          seed: run.seed
    """


def choices(cell):
    rounds = [(each["fault"], each["target"], each["hold_s"]) for each in cell["steps"]["storm"]["rounds"]]
    return cell["values"]["draws"], rounds[:5]


def cut_journal(folder, cell_number, *, without_seed=False):
    """Leave it as a runner would that was killed before that cell. An older one wrote no seed."""
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    starts = [n for n, each in enumerate(events) if each["event"] == "cell_started" and each["matrix"]]
    if without_seed:
        del events[0]["seed"], events[0]["seed_used"]
    (folder / "events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in events[: starts[cell_number - 1]]))


def resume(cli, *args, code=0):
    outcome = cli("run", "scenario.yaml", "--resume", "out1", *args, code=code)
    outcome.folder = cli.folder / "out1"
    return outcome


def test_rows_get_the_same_choices_repetitions_others_and_the_report_says_how_to_replay(cli):
    first = cli.run(SCENARIO)
    seed = first.results["seed"]
    one, three, one_again, three_again = map(choices, first.cells)
    assert (one, one_again) == (three, three_again)
    assert one[0][3:] != one_again[0][3:]
    assert one[1] != one_again[1]
    assert first.cells[0]["values"]["seed"] == seed
    for text in (first.stdout, first.markdown, (first.folder / "report.html").read_text()):
        assert f"--seed {seed}" in text

    replayed = cli.run(SCENARIO, "--seed", seed, "--only", "n=3")
    assert list(map(choices, replayed.cells)) == [three, three_again]


def test_each_place_draws_anew_and_another_seed_draws_otherwise(cli):
    zero, one = (cli.run(SCENARIO, "--seed", seed, "--only=n=3", "--reps=1").cell for seed in (0, 1))
    drawn = [number for cell in (zero, one) for number in cell["values"]["draws"] + cell["values"]["passes"][1:]]
    assert len(set(drawn)) == len(drawn) == 20
    assert choices(zero)[1] != choices(one)[1]


def test_each_run_has_a_new_seed_and_one_that_does_not_use_it_says_nothing(tmp_path):
    runs = [run(tmp_path, "steps: [record: {id: run.id}]") for _ in range(2)]
    assert runs[0].seed != runs[1].seed
    assert "--seed" not in runs[0].summary() + (runs[0].folder / "results.md").read_text()


@pytest.mark.parametrize(
    "scenario",
    [
        "steps: [record: {n: run.seed}]",
        "steps: [record: {n: '[[1, 2]] | map(\"random\")'}]",
        "params: {p: '${{ [1, 2] | random }}'}\nsteps: [sleep: 0s]",
        "setup: [run: 'false ${{ [1, 2] | random }}']\nsteps: [sleep: 0s]",
        "services: {db: {command: sleep 600}}\nsteps: [chaos: {of: db, faults: [kill], count: 1}]",
    ],
)
def test_every_use_of_the_seed_is_reported(tmp_path, scenario):
    results = run(tmp_path, scenario)
    assert f"--seed {results.seed}" in results.summary()


def test_a_resumed_run_keeps_its_seed_and_refuses_another(cli):
    whole = cli.run(SCENARIO)
    seed, expected = whole.results["seed"], list(map(choices, whole.cells))
    cut_journal(whole.folder, 3)
    assert f"--seed (it was {seed})" in resume(cli, "--seed", seed + 1, code=2).stderr
    resumed = resume(cli)
    assert (resumed.results["seed"], list(map(choices, resumed.cells))) == (seed, expected)


def test_a_run_that_an_older_version_began_gets_a_seed_and_keeps_it(cli):
    folder = cli.run("matrix: {n: [1, 2, 3]}\nsteps: [record: {seed: run.seed}]").folder
    cut_journal(folder, 2, without_seed=True)
    once = resume(cli)
    seed = once.results["seed"]
    assert "cannot be replayed" in once.markdown
    assert f"--seed {seed}" in once.markdown
    cut_journal(folder, 3)
    assert [cell["values"]["seed"] for cell in resume(cli).cells[1:]] == [seed, seed]


def test_a_load_draws_by_the_seed_and_the_operation(cli):
    scenario = """
        params: {processes: 1}
        services:
          web:
            ports: [http]
            command: ${{ run.python }} -m http.server --bind 127.0.0.1 ${{ self.ports.http }}
            ready: {tcp: "${{ self.addr.http }}"}
        steps:
          - start: web
          - load:
              flow:
                steps:
                  - for_each:
                      in: [1, 2]
                      steps:
                        - http: http://${{ services.web.addr.http }}/?n=${{ range(op.seq, 10**5) | random }}
              count: 6
              concurrency: 2
              processes: ${{ params.processes }}
          - {id: seen, scrape: {log: web, parse: {regex: 'n=(?P<n>\\d+)'}}}
          - record: {seen: seen.value | pluck(it.n) | sort}
        """
    first, again, other = (
        cli.run(scenario, "--seed", seed, "--set", f"processes={processes}").cell["values"]["seen"]
        for seed, processes in [(1, 1), (1, 2), (2, 1)]
    )
    assert first == again != other
    assert len(set(first)) == 12


def test_the_api_takes_a_seed(tmp_path):
    (tmp_path / "s.yaml").write_text("steps: [record: {seed: run.seed}]")
    assert runner.run(tmp_path / "s.yaml", out=tmp_path / "out", seed=7).cells[0].values == {"seed": 7}
    with pytest.raises(runner.BadInput, match="whole number"):
        runner.run(tmp_path / "s.yaml", out=tmp_path / "other", seed=-1)


def test_a_random_item_of_nothing_is_no_data(tmp_path):
    (cell,) = run(tmp_path, 'steps: [assert: "(range(cell.repetition - 1) | random) == 0"]').cells
    assert cell.checks[0].verdict == "no_data"


def test_draws_are_even():
    counts = Counter(Chance(seed, "steps.1").choice("abc") for seed in range(3000))
    assert all(900 < counts[letter] < 1100 for letter in "abc")
