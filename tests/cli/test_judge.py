"""`runner judge`, and `runner run --threshold`, on real runs."""

import json
import shutil

import pytest

from tests.results.published import validate
from tests.support import ROOT

pytestmark = pytest.mark.slow

LIMIT = "thresholds:\n  limit: {value: 10, basis: the contract}\n  other: {value: 1, basis: provisional}\n"


def ran(cli, text, *args, code=0, env=None):
    return cli.run(LIMIT + text, *args, code=code, env=env)


def judged(cli, run, *args, code):
    cli.runs += 1
    folder, out = getattr(run, "folder", run), f"judged{cli.runs}"
    outcome = cli("judge", folder, "--out", out, *args, code=code)
    outcome.folder = cli.folder / out
    assert outcome.folder.exists() == (code != 2)
    return outcome


def verdicts(cell):
    return [check["verdict"] for check in cell["checks"]]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rewrite(run, change):
    """Put what `change` makes of the journal's events in their place."""
    journal = run.folder / "events.jsonl"
    events = change([json.loads(line) for line in journal.read_text().splitlines()])
    journal.write_text("".join(json.dumps(event) + "\n" for event in events))


def test_a_check_is_judged_on_the_values_that_it_had_then_and_the_new_folder_is_a_whole_run(cli):
    run = ran(
        cli,
        """
steps:
  - let: {x: 12}
  - assert: {that: x < thresholds.limit, show: {twice: 2 * x, room: thresholds.limit - x}}
  - let: {x: 99}
  - record: {took_s: x}
  - table: {name: rows, in: [{a: 1}]}
  - defer: {manual: true, steps: [{shell: touch cleaned}]}
""",
        code=1,
    )
    before = contents(run.folder)
    new = judged(cli, run, "--threshold", "limit=13", "--json", code=0)
    assert contents(run.folder) == before
    assert json.loads(new.stdout) == new.results
    validate(new.results)
    assert (new.cell["status"], new.cell["reason"], new.cell["first_failure"]) == ("passed", None, None)
    assert new.cell["checks"][0]["observed"] == {"x": 12, "thresholds.limit": 13, "twice": 24}
    (judgment,) = new.results["judged"]
    assert judgment["run"] == run.results["id"] != new.results["id"]
    assert (judgment["thresholds"], judgment["changed_checks"]) == ({"limit": {"before": 10, "after": 13}}, 1)
    assert "went from 10 to 13" in new.markdown and "in place of 10 (the contract)" in new.markdown

    assert "name the run itself" in cli("cleanup", new.folder, code=0).stdout
    assert not (cli.folder / "cleaned").exists()
    assert "resume the run itself" in cli("run", "scenario.yaml", "--resume", new.folder, code=2).stderr
    written = new.results
    cli("compare", run.folder, new.folder, code=0)
    shutil.rmtree(run.folder)
    cli("report", new.folder, code=0)
    assert new.results == written and (new.folder / "rows.csv").read_text().split()[-1].endswith("1")

    assert judged(cli, new, "--threshold", "other=5", code=0).cell["checks"] == new.cell["checks"]
    again = judged(cli, new, "--threshold", "limit=12", code=1)
    assert verdicts(again.cell) == ["fail"] and len(again.results["judged"]) == 2
    judged(cli, again, "--threshold", "limit=12.5", code=0)


def test_a_threshold_that_anything_but_a_check_read_cannot_change(cli):
    cli.write("page.txt", "${{ thresholds.in_file }}")
    names = ["in_let", "in_if", "in_until", "in_record", "in_other", "in_file", "in_note", "in_load", "in_args"]
    run = cli.run(
        "thresholds:\n"
        + "".join(f"  {name}: {{value: 5, basis: b}}\n" for name in [*names, "free"])
        + """  derived: {value: "${{ thresholds.in_other * 2 }}", basis: b}
routines: {check: [{assert: args.limit > 0}]}
steps:
  - let: {a: thresholds.in_let}
  - {if: thresholds.in_if > 9, assert: false}
  - wait: {file: page.txt, until: thresholds.in_until > 0}
  - record: {b: thresholds.in_record}
  - file: {path: out.txt, from: page.txt}
  - {if: a > 9, load: {http: "http://127.0.0.1:9/", rate: "${{ thresholds.in_load }}", duration: 1s}}
  - call: {routine: check, with: {limit: "${{ thresholds.in_args }}"}}
  - assert: thresholds.free + thresholds.derived > a
report: {notes: ["Below ${{ thresholds.in_note }}"]}
"""
    )
    refusal = judged(cli, run, *(f"--threshold={name}=6" for name in names), code=2).stderr
    assert [name for name in names if f"'{name}' cannot be changed" not in refusal] == []
    judged(cli, run, "--threshold", "in_let=5", "--threshold", "free=6", "--threshold", "derived=1", code=0)


@pytest.mark.parametrize(
    "step",
    [
        "let: {all: thresholds}",
        "let: {one: \"thresholds['li' ~ 'mit']\"}",
        'file: {path: b.txt, from: "${{ cell.dir }}/a.txt"}',
    ],
)
def test_what_may_read_any_threshold_holds_them_all(cli, step):
    run = ran(cli, f"steps:\n  - file: {{path: '${{{{ cell.dir }}}}/a.txt', text: a}}\n  - {step}\n")
    assert "scenario.yaml:6" in judged(cli, run, "--threshold", "limit=3", code=2).stderr


def test_only_the_failure_of_the_check_itself_is_lifted(cli):
    run = ran(
        cli,
        """
matrix: {case: [alone, load, check, error, dnf, gate, storm, loop]}
services: {idle: {command: [sleep, "600"]}}
steps:
  - if: matrix.case != 'storm'
    assert: {name: low, that: 12 < thresholds.limit}
  - if: matrix.case == 'load'
    load: {python: "broken.py:call", count: 1}
  - {if: matrix.case == 'check', assert: false}
  - {if: matrix.case == 'error', shell: exit 1}
  - {if: matrix.case == 'dnf', sleep: 1m, timeout: 10ms}
  - {if: matrix.case == 'gate', gate: 12 < thresholds.limit}
  - {if: matrix.case == 'storm', start: idle}
  - if: matrix.case == 'storm'
    chaos: {of: idle, faults: [pause], count: 5, hold: 1ms, rest: 1ms, after_each: [{assert: 12 < thresholds.limit}]}
  - if: matrix.case == 'loop'
    for_each: {in: [30, 12], steps: [{assert: {name: low, that: item < thresholds.limit}}]}
  - assert: {name: last, that: 0 < thresholds.limit}
""",
        code=cli.write("broken.py", "def call(op):\n    raise OSError('no')\n") and 1,
    )
    new = judged(cli, run, "--threshold", "limit=20", "--assert", "true", code=1)
    cells = {cell["matrix"]["case"]: cell for cell in new.cells}
    assert {case: cell["status"] for case, cell in cells.items()} == {
        "alone": "passed",
        "load": "failed",
        "check": "failed",
        "error": "error",
        "dnf": "dnf",
        "gate": "invalid",
        "storm": "failed",
        "loop": "failed",
    }
    assert cells["load"]["reason"].startswith("load") and "stopped its `chaos`" in cells["storm"]["reason"]
    for case in ("error", "dnf", "gate"):
        assert verdicts(cells[case])[-2:] == ["skipped", "skipped"]
    still = judged(cli, new, "--threshold", "limit=40", code=1)
    assert [cell["matrix"]["case"] for cell in still.cells if cell["status"] == "passed"] == ["alone", "loop"]


PASSES_AT_20 = "steps:\n  - assert: 12 < thresholds.limit\n"


def test_a_failed_teardown_and_a_failed_setup_stand(cli):
    run = ran(cli, PASSES_AT_20 + "teardown: [{shell: exit 1}]\n", code=1)
    assert judged(cli, run, "--threshold", "limit=20", code=1).results["cause"] == "teardown"
    run = ran(cli, "setup: [{assert: 12 < thresholds.limit}]\nsteps: [{assert: true}]\n", code=3)
    judged(cli, run, "--threshold", "limit=20", code=3)


def test_a_check_of_setup_or_teardown_that_now_fails_counts(cli):
    run = ran(
        cli,
        "setup: [{gate: 5 < thresholds.limit}]\nsteps: [{record: {a_s: 1}}]\n"
        "teardown: [{assert: 0 < thresholds.other}]\n",
    )
    new = judged(cli, run, "--threshold", "limit=2", code=3)
    assert (new.cell["status"], new.cell["values"]) == ("invalid", {})
    assert judged(cli, run, "--threshold", "other=0", code=1).results["cause"] == "teardown"


def test_a_run_that_did_not_end_well_stays_so(cli):
    run = ran(cli, PASSES_AT_20, code=1)
    rewrite(run, lambda events: [*events[:-1], events[-1] | {"internal_error": "a bug"}])
    assert judged(cli, run, "--threshold", "limit=20", code=1).results["reason"] == "a bug"
    rewrite(run, lambda events: events[:-1])
    assert judged(cli, run, "--threshold", "limit=20", code=1).results["status"] == "interrupted"


@pytest.mark.parametrize(("first", "code", "limit"), [(12, 1, 20), (8, 0, 7)])
def test_an_attempt_from_before_a_resume_can_only_count_against_the_run(cli, first, code, limit):
    cli.write("n.txt", str(first))
    steps = "steps:\n  - {id: n, shell: cat n.txt}\n  - assert: (n.stdout | int) < thresholds.limit\n"
    run = ran(cli, steps, code=code)
    rewrite(run, lambda events: events[: max(n for n, e in enumerate(events) if e["event"] == "step") + 1])
    cli.write("n.txt", "1")
    cli("run", "scenario.yaml", "--resume", run.folder, code=code)
    assert judged(cli, run, "--threshold", f"limit={limit}", code=1).results["cause"] == "earlier"


def test_known_gaps_and_allowed_dnfs_follow_the_threshold(cli):
    run = ran(
        cli,
        """
steps:
  - assert: [{that: 12 < thresholds.limit, known_gap: It is slow.}, 0 < thresholds.other]
  - {sleep: 1m, timeout: 10ms, allow_dnf: true}
""",
    )
    assert verdicts(judged(cli, run, "--threshold", "limit=20", code=1).cell) == ["gap_closed", "pass"]
    new = judged(cli, run, "--threshold", "other=0", code=1)
    assert (new.cell["status"], new.cell["dnf_allowed"]) == ("dnf", False)
    judged(cli, new, "--threshold", "other=3", code=0)


def test_rows_and_comparisons_are_judged_again(cli):
    run = ran(
        cli,
        """
matrix: {build: [{name: old, s: 4}, {name: new, s: 8}]}
repetitions: 3
steps:
  - gate: matrix.build.s > thresholds.other
  - record: {took_s: matrix.build.s + cell.repetition / 100}
report:
  compare: {axis: build}
  assert: row.took_s < thresholds.limit and matrix.build.s == 8
""",
    )
    same = judged(cli, run, code=0)
    assert [same.results[key] for key in ("cells", "checks", "comparisons")] == [
        run.results[key] for key in ("cells", "checks", "comparisons")
    ]
    assert verdicts(judged(cli, run, "--threshold", "limit=8", code=1).results) == ["fail"]
    more = judged(cli, run, "--record", "twice_s=2 * matrix.build.s", "--assert", "values.twice_s < 17", code=0)
    assert {each["value"]: each["verdict"] for each in more.results["comparisons"]}["twice_s"] == "worse"
    gated = judged(cli, run, "--threshold", "other=5", code=1)
    assert {(c["matrix"]["build"], c["status"], bool(c["values"])) for c in gated.cells} == {
        ("old", "invalid", False),
        ("new", "passed", True),
    }
    assert verdicts(gated.results) == ["no_data"] and gated.results["comparisons"][0]["ratio"] is None
    assert "4.02" in run.markdown and "4.02" not in gated.markdown


def test_a_regression_stays_one_and_a_recorded_value_cannot_be_replaced(cli):
    run = ran(
        cli,
        """
matrix: {s: [4, 8]}
repetitions: 3
steps: [{record: {took_s: matrix.s + cell.repetition / 100}}, {assert: 12 < thresholds.limit}]
report: {compare: {axis: s, fail_on: worse}}
""",
        code=1,
    )
    new = judged(cli, run, "--threshold", "limit=20", "--record", "flat_s=1", code=1)
    assert new.results["cause"] == "check" and verdicts(new.results) == ["fail"]
    assert "already" in judged(cli, run, "--record", "took_s=1", code=2).stderr


def test_new_expressions_read_what_a_last_step_would_have(cli, serve):
    questions = {
        "a": "traffic.latency_ms.p97",
        "b": "traffic | windows('1s') | pluck(it.latency_ms.p99) | max",
        "c": "traffic.timeline | pluck(it.ok) | sum",
        "d": "big.stdout | length",
        "e": "x + early + params.rate + matrix.size.n + loop.items[1].y + cell.repetition + thresholds.other",
        "f": "never.stdout | default('none')",
    }
    run = ran(
        cli,
        f"""
params: {{rate: 0.50}}
matrix: {{size: [{{name: small, n: 3}}]}}
setup: [{{let: {{early: 7}}}}]
routines:
  begin: [{{id: traffic, background: true, load: {{http: "{serve().url}", rate: 50, duration: 1s}}}}]
steps:
  - call: begin
  - {{id: big, shell: seq 5000}}
  - {{id: never, if: false, shell: echo}}
  - let: {{x: 1}}
  - {{id: loop, for_each: {{in: [1, 2], steps: [{{let: {{x: x + item, y: item}}}}]}}}}
  - join: traffic
  - record: {json.dumps(questions)}
""",
    )
    new = judged(cli, run, *(f"--record=new_{name}={source}" for name, source in questions.items()), code=0)
    live = run.cell["values"]
    assert None not in live.values()
    assert new.cell["values"] == live | {f"new_{name}": value for name, value in live.items()}
    failed = judged(cli, run, "--assert", "traffic.ops < thresholds.limit", code=1)
    assert failed.cell["checks"][0]["observed"]["traffic.ops"] == 50
    judged(cli, failed, "--threshold", "limit=51", code=0)
    (run.folder / run.cell["steps"]["call-1.traffic"]["timeline"]["file"]).unlink()
    lost = judged(cli, run, "--assert", "traffic.timeline | where(it.errors > 0) | count == 0", code=1)
    assert verdicts(lost.cell) == ["no_data"]


def test_what_is_secret_or_too_large_is_no_data_whatever_the_expression_does(cli):
    run = ran(
        cli,
        """
params: {word: {secret: true}}
steps:
  - {id: said, shell: "echo it is ${{ params.word }}"}
  - let: {part: env.HARMLESS, whole: part ~ '!'}
  - {id: hidden, secret: true, shell: echo quiet, if: "whole != ''"}
  - let: {long: range(9000) | list, copy: params.word ~ '!', all: env}
  - assert: ["(long | length) > thresholds.limit", "(params.word | length) > thresholds.limit", thresholds.other == 1]
  - {secret: true, assert: 5 < thresholds.limit}
""",
        "--set",
        "word=correct-horse-battery",
        env={"HARMLESS": "not-for-the-journal"},
    )
    new = judged(cli, run, "--threshold", "limit=9", code=1)
    assert verdicts(new.cell) == ["no_data", "no_data", "pass", "no_data"]
    judged(cli, new, "--threshold", "limit=10", code=1)
    asserts = ["'horse' not in said.stdout", "hidden.stdout is not defined", "long | default([]) | count == 0"]
    asserts += ["copy != ''", "params.word | length > 0", "env.HOME is not defined"]
    new = judged(cli, run, *(f"--assert={each}" for each in asserts), "--record", "r=said", code=1)
    assert verdicts(new.cell)[4:] == ["no_data"] * len(asserts) and new.cell["values"] == {"r": None}
    files = contents(run.folder) | contents(new.folder)
    written = b"".join(data for path, data in files.items() if path.suffix != ".stdout")  # the program wrote that
    assert b"correct-horse" not in written and b"not-for-the-journal" not in written


def test_a_percentile_that_was_not_kept_is_no_data_under_default(cli):
    cli.write("nap.py", "import time\ndef call(op):\n    time.sleep(0.01)\n")
    run = ran(
        cli,
        """  key: {value: p50, basis: b}
steps:
  - {id: naps, load: {python: "nap.py:call", count: 5}}
  - let: {kept: naps.latency_ms}
  - record: {whole: naps.latency_ms}
  - assert: naps.latency_ms[thresholds.key] | default(0) < 1e6 * thresholds.other
""",
    )
    asserts = [f"--assert={each}.p97 | default(0) < 1" for each in ("kept", "values.whole", "naps.latency_ms")]
    new = judged(cli, run, "--threshold=key=p97", "--threshold=other=1e-6", *asserts, code=1)
    assert verdicts(new.cell) == ["no_data", "no_data", "no_data", "fail"]
    (run.folder / run.cell["steps"]["naps"]["histograms"]).write_text("")
    assert verdicts(judged(cli, run, asserts[-1], code=1).cell) == ["pass", "no_data"]


def test_what_comes_from_a_profiled_step_stays_marked(cli):
    def as_if_profiled(events):
        return [
            e | {"result": e["result"] | {"profiled": True}} if e.get("name") == "slow" and "result" in e else e
            for e in events
        ]

    run = ran(cli, "steps: [{id: slow, shell: echo}, {id: plain, shell: echo}]\n")
    rewrite(run, as_if_profiled)
    records = ["--record=a_s=slow.elapsed_s", "--record=b_s=plain.elapsed_s", "--record=c_s=values.a_s"]
    new = judged(cli, run, *records, "--assert", "values.a_s < thresholds.limit", code=0)
    assert new.cell["profiled_values"] == ["a_s", "c_s"]
    assert judged(cli, new, "--threshold", "limit=99", code=0).cell["checks"][0]["profiled"]


def test_older_runs_are_judged_on_what_they_stored(cli):
    old = ROOT / "tests/report/format-1"
    stored = json.loads((old / "results.json").read_text())
    new = judged(cli, old, "--record", "half_s=values.push_s / 2", "--assert", "values.push_s > 0", code=1)
    assert [(c["status"], c["reason"]) for c in new.cells] == [(c["status"], c["reason"]) for c in stored["cells"]]
    assert new.cells[0]["values"]["half_s"] == 5.05 and verdicts(new.cells[0])[-1] == "pass"
    assert verdicts(judged(cli, old, "--assert", "some_let | default(1) == 1", code=1).cells[0])[-1] == "no_data"
    assert verdicts(judged(cli, old, "--threshold", "outage_s=9", code=1).results) == ["no_data"]
    broken_off = judged(cli, ROOT / "tests/released/598dde9-broken-off/run", "--assert", "calls.errors == 0", code=1)
    assert broken_off.results["status"] == "interrupted" and verdicts(broken_off.cells[0])[-1] == "pass"


def test_bad_input_is_refused_and_nothing_is_written(cli):
    run = ran(cli, "steps: [{id: said, shell: echo}]\n")
    for args, message in [
        (["--threshold", "limt=1"], "did you mean 'limit'"),
        (["--threshold", "limit=fast"], "takes a number"),
        (["--threshold", "limit=1", "--threshold", "limit=2"], "twice"),
        (["--assert", "sad.code == 0"], "did you mean 'said'"),
        (["--assert", "1 <"], "--assert '1 <'"),
        (["--assert", "said.stdout"], "true or false"),
        (["--record", "said.code == 0"], "not a name"),
    ]:
        assert message in judged(cli, run, *args, code=2).stderr
    before = contents(run.folder)
    for out in (run.folder, run.folder / "inner"):
        assert "untouched" in cli("judge", run.folder, "--out", out, code=2).stderr
    assert "already holds a run" in cli("judge", ROOT / "tests/report/format-1", "--out", run.folder, code=2).stderr
    assert contents(run.folder) == before


def test_run_takes_a_threshold_and_all_that_reads_it_follows(cli):
    text = """  double: {value: "${{ 2 * thresholds.limit }}", basis: b}
steps: [{record: {a: thresholds.double}}, {assert: 12 < thresholds.limit}, {sleep: "${{ thresholds.other }}ms"}]
"""
    run = ran(cli, text, "--threshold", "limit=13")
    assert run.cell["values"] == {"a": 26} and "in place of 10 (the contract)" in run.markdown
    assert "the threshold limit" in cli("run", "scenario.yaml", "--resume", run.folder, code=2).stderr
    for bad in ("limt=1", "limit=", "limit=[1]", "limit=NaN", "other=-1"):
        ran(cli, text, "--threshold", bad, code=2)
