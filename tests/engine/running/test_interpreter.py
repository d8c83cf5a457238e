"""Cells, steps and their modifiers, as a scenario sees them."""

import csv

import pytest

from tests.support import alive


def verdicts(cell):
    return [check["verdict"] for check in cell["checks"]]


def test_the_order_is_interleaved_and_a_value_can_have_its_own_repetitions(cli):
    scenario = """
        matrix:
          a: [x, {name: y, repetitions: 1}]
          b: [1, 2]
        repetitions: 2
        setup: [shell: echo setup > order]
        steps:
          - shell: echo ${{ matrix.a.name if matrix.a is mapping else matrix.a }}${{ matrix.b }} >> order
        teardown: [shell: echo teardown >> order]
    """
    assert "measured, not checked" in cli.run(scenario).markdown.lower()
    assert (cli.folder / "order").read_text().split() == ["setup", "x1", "x2", "y1", "y2", "x1", "x2", "teardown"]
    cli.run(scenario, "--reps", 3, "--only", "a=y", "--only", "b=2")
    assert (cli.folder / "order").read_text().split() == ["setup", "y2", "y2", "y2", "teardown"]
    cli.run(scenario, "--only", "a=z", code=2)


def test_one_failing_cell_of_many_fails_the_run_in_every_report(cli):
    outcome = cli.run("matrix: {n: [1, 2, 3]}\nsteps: [assert: matrix.n != 2, record: {n: matrix.n}]\n", code=1)
    assert [cell["status"] for cell in outcome.cells] == ["passed", "failed", "passed"]
    assert outcome.cells[1]["values"] == {"n": 2}
    assert outcome.cells[1]["checks"][0]["observed"] == {"matrix.n": 2}
    assert outcome.results["status"] == "failed"
    for text in (outcome.stdout, outcome.markdown, (outcome.folder / "report.html").read_text()):
        assert "FAILED" in text
    assert "<failure" in (outcome.folder / "junit.xml").read_text()


@pytest.mark.parametrize(
    ("check", "verdict", "code"),
    [
        ("{that: a.value.n > 1, known_gap: why}", "known_gap", 0),
        ("{that: a.value.n == 1, known_gap: why}", "gap_closed", 1),
        ("{that: a.value.absent > 1, known_gap: why}", "no_data", 1),
    ],
)
def test_a_known_gap_excuses_only_what_is_false(cli, check, verdict, code):
    cli.write("a.json", '{"n": 1}')
    outcome = cli.run(f"steps:\n- {{id: a, scrape: {{file: a.json, parse: json}}}}\n- assert: {check}\n", code=code)
    assert verdicts(outcome.cell) == [verdict]


def test_a_failed_gate_ends_the_cell_and_withholds_its_numbers(cli):
    outcome = cli.run("steps:\n- record: {count: 987 + 0}\n- gate: 1 > 2\n- assert: 1 < 2\n", code=1)
    assert (outcome.cell["status"], verdicts(outcome.cell)) == ("invalid", ["fail", "skipped"])
    assert "987" not in outcome.markdown + (outcome.folder / "results.csv").read_text()


@pytest.mark.parametrize(("allowed", "code"), [("false", 1), ("true", 0)])
def test_a_timeout_is_a_dnf_that_keeps_what_there_was_and_ends_the_processes(cli, allowed, code):
    outcome = cli.run(
        f"""
        steps:
          - {{id: slow, shell: "sleep 600 & echo $!; wait", timeout: 1s, allow_dnf: {allowed}}}
          - {{id: next, run: echo no}}
          - {{always: true, record: {{slow_s: slow.elapsed_s}}}}
          - {{always: true, run: "echo ${{{{ next.value }}}}", id: reads_next}}
        """,
        code=code,
    )
    cell = outcome.cell
    assert (cell["status"], cell["dnf_values"]) == ("dnf", ["slow_s"])
    assert [step["status"] for step in cell["steps"].values()] == ["dnf", "skipped", "skipped"]
    assert cell["values"]["slow_s"] >= 1
    assert not alive(cell["steps"]["slow"]["stdout"])


def test_loops_routines_and_tables(cli):
    outcome = cli.run("""
        layer: made-up
        routines:
          double:
            - {id: out, run: {command: "expr ${{ args.n }} * 2", parse: json}}
        steps:
          - let: {total: 0}
          - id: loop
            for_each:
              in: [1, 2, 3]
              as: n
              steps:
                - {id: twice, if: n != 2, call: {routine: double, with: {n: "${{ n }}"}}}
                - {if: n != 2, let: {total: total + twice.out.value}}
          - table: {name: passes, in: "${{ loop.items }}", columns: {n: index, status: item.twice.status}}
          - record: {total: total}
    """)
    assert outcome.cell["values"] == {"total": 8}
    rows = list(csv.reader((outcome.folder / "passes.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["layer", *["made-up"] * 3]
    assert [row[-2:] for row in rows[1:]] == [["1", "ok"], ["2", "skipped"], ["3", "ok"]]


def test_background_steps_overlap_and_an_error_in_one_ends_the_cell(cli):
    outcome = cli.run(
        """
        steps:
          - {id: waiter, background: true, shell: "until test -e go; do sleep 0.01; done; echo went"}
          - run: touch go
          - join: waiter
          - assert: waiter.value == 'went'
          - {background: true, shell: "echo broken >&2; exit 7"}
          - sleep: 10m
        """,
        code=1,
    )
    assert (outcome.cell["status"], verdicts(outcome.cell)) == ("error", ["pass"])
    assert "code 7" in outcome.cell["reason"]
    assert "broken" in outcome.markdown


def test_teardown_runs_after_a_pause_and_an_error_and_the_first_error_stands(cli):
    outcome = cli.run(
        """
        services: {idle: {command: sleep 600}}
        setup: [start: idle]
        steps:
          - defer: {steps: [shell: echo 2 >> order]}
          - defer: {steps: [shell: echo 1 >> order]}
          - record: {pid: services.idle.pid}
          - pause: idle
          - shell: exit 3
          - {always: true, shell: exit 4}
        teardown: [shell: exit 5, shell: echo 3 >> order]
        """,
        code=1,
    )
    assert "code 3" in outcome.results["reason"]
    assert "code 4" in outcome.cell["later_errors"][0]
    assert (cli.folder / "order").read_text().split() == ["1", "2", "3"]
    assert not alive(outcome.cell["values"]["pid"])


@pytest.mark.parametrize(
    ("head", "code"),
    [
        ("requires: {commands: [no-such-program]}", 3),
        ("requires: {env: [NO_SUCH_VARIABLE]}", 3),
        ("setup: [run: 'false']", 3),
        ("teardown: [run: 'false']", 1),
        ("requires: {files: [{name: absent, warn: true}]}", 0),
    ],
)
def test_exit_codes(cli, head, code):
    assert bool(cli.run(f"{head}\nsteps: [sleep: 1ms]\n", code=code).cells) == (code != 3)


def test_secrets_are_in_nothing_that_the_runner_writes(cli):
    outcome = cli.run(
        """
        params: {token: {secret: true}}
        steps:
          - {id: login, secret: true, shell: "printf 'sess%s' ion-9f8e7d"}
          - record: {header: "'Bearer ' ~ params.token"}
          - table: {name: t, columns: {token: params.token}}
          - assert: [params.token == 'x', login.value == 'x']
          - shell: echo ${{ params.token }} ${{ login.value }} >&2; exit 1
        """,
        "--set=token=hunter2-s3cret",
        code=1,
        env={"UNRELATED": "never-dumped"},
    )
    written = [path for path in outcome.folder.rglob("*") if path.is_file() and path.suffix != ".stderr"]
    text = outcome.stdout + outcome.stderr + "".join(path.read_text() for path in written)
    assert outcome.cell["values"] == {"header": "***"}
    assert [word for word in ("hunter2", "session-9f8e7d", "never-dumped") if word in text] == []


def test_a_check_on_medians_reads_the_matrix_value(cli):
    outcome = cli.run(
        """
        matrix: {size: [{name: small, bound: 3}, {name: large, bound: 1}]}
        repetitions: 3
        steps: [record: {n: cell.repetition}]
        report: {assert: row.n < matrix.size.bound}
        """,
        code=1,
    )
    assert verdicts(outcome.results) == ["pass", "fail"]


def test_an_allowed_dnf_hides_no_other_failure(cli, serve):
    server = serve(b"HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n")
    outcome = cli.run(
        f"""
        steps:
          - {{background: true, load: {{http: "{server.url}", concurrency: 1, duration: 5m}}}}
          - {{sleep: 5m, timeout: 1500ms, allow_dnf: true}}
        """,
        code=1,
    )
    assert "500" in outcome.results["reason"]
    assert (outcome.cell["status"], outcome.cell["dnf_allowed"]) == ("dnf", False)
