"""Signals, crashes and a machine that fails the runner."""

import json
import os
import random
import resource
import signal
import subprocess
import time

import psutil
import pytest

from tests.support import alive, eventually

HELD = """
    params: {hold: none}
    matrix: {n: [1, 2, 3]}
    services:
      stubborn: {shell: "setsid env -i sleep 600 & echo $! >> pids; wait"}
    setup:
      - {if: params.hold == 'setup', shell: "echo $$ >> pids; touch held; sleep 600"}
    steps:
      - shell: echo ${{ matrix.n }} >> ran
      - start: stubborn
      - defer: {steps: [shell: "echo ${{ matrix.n }} >> deferred"]}
      - {if: matrix.n == 2, shell: "test -e held || { touch held; sleep 600; }"}
      - record: {n: matrix.n}
    teardown:
      - shell: touch torn-down
      - {if: params.hold == 'teardown', run: sleep 600}
"""


def held(cli, *args):
    cli.write("s.yaml", HELD)
    process = cli.start("run", "s.yaml", "--out", "out", *args)
    eventually((cli.folder / "held").exists)
    return process


def words(cli, name):
    return (cli.folder / name).read_text().split()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_finished_cells_and_tears_down(cli, number):
    process = held(cli)
    process.send_signal(number)
    outcome = cli.finish(process, "out", code=128 + number)
    assert [cell["status"] for cell in outcome.cells] == ["passed", "interrupted"]
    assert "INTERRUPTED" in outcome.markdown
    assert words(cli, "deferred") == ["1", "2"]
    assert (cli.folder / "torn-down").exists()
    assert not any(map(alive, words(cli, "pids")))


def test_a_signal_in_setup(cli):
    process = held(cli, "--set=hold=setup")
    process.send_signal(signal.SIGINT)
    results = cli.finish(process, "out", code=130).results
    assert (results["status"], results["cells"]) == ("interrupted", [])
    assert (cli.folder / "torn-down").exists()


def test_a_second_signal_ends_a_teardown_that_hangs(cli):
    process = held(cli, "--set=hold=teardown")
    process.send_signal(signal.SIGINT)
    eventually((cli.folder / "torn-down").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert cli.finish(process, "out", code=130).cells[0]["values"] == {"n": 1}
    assert not any(alive(child.pid) for child in children)


def test_a_signal_during_a_load_ends_its_generators_and_keeps_its_counts(cli, serve):
    server = serve()
    cli.write("s.yaml", f"steps: [{{id: a, load: {{http: '{server.url}', rate: 50, duration: 10m}}}}]")
    process = cli.start("run", "s.yaml", "--out", "out")
    eventually(lambda: len(server.seen) > 20)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert cli.finish(process, "out", code=130).cell["steps"]["a"]["ops"] >= 20
    assert not any(alive(child.pid) for child in children)


def test_a_signal_while_the_reports_are_written_loses_nothing(cli):
    cli.write("slow.md.j2", "{% for i in range(300) %}{% for j in range(20000) %}{% endfor %}{% endfor %}mine")
    cli.write("s.yaml", "steps: [record: {n: 1}]\nreport: {template: slow.md.j2}")
    process = cli.start("run", "s.yaml", "--out", "out")
    eventually((cli.folder / "out/report.html").exists)
    process.send_signal(signal.SIGINT)
    assert cli.finish(process, "out").cell["values"] == {"n": 1}


def test_after_sigkill_and_a_torn_line_report_cleanup_and_resume_all_work(cli):
    process = held(cli)
    process.kill()
    cli.finish(process)
    eventually(lambda: not any(map(alive, words(cli, "pids"))))
    with (cli.folder / "out/events.jsonl").open("a") as journal:
        journal.write('{"event": "cell_en')
    assert "INTERRUPTED" in cli("report", "out", code=0).stdout
    cli("cleanup", "out", "--dry-run", code=0)
    assert words(cli, "deferred") == ["1"]
    cli("cleanup", "out", code=0)
    assert "Nothing is left" in cli("cleanup", "out", code=0).stdout
    assert words(cli, "deferred") == ["1", "2"]
    assert "param" in cli("run", "s.yaml", "--resume", "out", "--set=hold=other", code=2).stderr
    outcome = cli.finish(cli.start("run", "s.yaml", "--resume", "out"), "out", code=0)
    assert [cell["values"]["n"] for cell in outcome.cells] == [1, 2, 3]
    assert words(cli, "ran") == ["1", "2", "2", "3"]
    assert "resumed" in outcome.markdown


def test_resume_refuses_a_changed_template_driver_or_data_file_and_ignores_what_the_run_made(cli):
    inputs = {"a.conf": "a\n", "b.conf": "b\n", "rows.csv": "n\n1\n", "op.py": "async def op(op): pass\n"}
    for name, text in inputs.items():
        cli.write(name, text)
    cli.write(
        "s.yaml",
        """
        matrix: {config: [a, b]}
        setup: [shell: "date +%N | tee a.made b.made"]
        steps:
          - {if: matrix.config == 'b', shell: "test -e held || { touch held; sleep 600; }"}
          - file: {path: "${{ cell.dir }}/1", from: "${{ matrix.config }}.conf"}
          - file: {path: "${{ cell.dir }}/2", from: "${{ matrix.config }}.made"}
          - load: {python: "op.py:op", data: rows.csv, count: 1}
    """,
    )
    process = cli.start("run", "s.yaml", "--out", "out")
    eventually((cli.folder / "held").exists)
    process.terminate()
    cli.finish(process, code=143)
    for name, text in inputs.items():
        cli.write(name, text + "2\n")
        assert f"its start: the file {name}." in cli("run", "s.yaml", "--resume", "out", code=2).stderr
        cli.write(name, text)
    outcome = cli.finish(cli.start("run", "s.yaml", "--resume", "out"), "out", code=0)
    assert [cell["status"] for cell in outcome.cells] == ["passed", "passed"]


def test_a_folder_that_holds_a_run_is_never_overwritten(cli):
    first = cli.run("steps: [sleep: 1ms]\n")
    before = first.results
    cli("run", "scenario.yaml", "--out", first.folder, code=2)
    assert first.results == before


def test_a_closed_stdout_loses_nothing(cli):
    cli.write("s.yaml", "steps: [record: {n: 1}]")
    read, write = os.pipe()
    os.close(read)
    outcome = cli.finish(cli.start("run", "s.yaml", "--out", "out", stdout=write), "out", code=0)
    os.close(write)
    assert "cannot write to stdout" in outcome.stderr
    assert outcome.cell["values"] == {"n": 1}


def test_a_journal_that_cannot_grow_ends_the_run_in_good_order(cli):
    cli.write("s.yaml", "repetitions: 500\nsteps: [record: {n: 1}]\nteardown: [run: touch torn-down]")
    process = cli.start(
        "run", "s.yaml", "--out", "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)
    )
    outcome = cli.finish(process, "out", code=1)
    assert "cannot write" in outcome.stdout + outcome.stderr
    assert (cli.folder / "torn-down").exists()
    cli("report", "out", code=0)
    assert 10 < sum(cell["status"] == "passed" for cell in outcome.cells) < 500


def on_a_small_disk(cli, options, script):
    """Runs `script` with a file system of its own at `disk`, which only that process sees."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("cannot make a mount namespace")
    (cli.folder / "disk").mkdir()
    return cli.shell(f"mount -t tmpfs -o {options} none disk; {script}", "unshare", "-rm")


def test_a_full_disk(cli):
    cli.write(
        "s.yaml",
        """
        repetitions: 200
        steps:
          - {if: cell.repetition == 3, shell: "cat /dev/zero > disk/filler 2> /dev/null || true"}
          - record: {n: cell.repetition}
        teardown: [run: touch torn-down]
        """,
    )
    done = on_a_small_disk(
        cli, "size=1m", "runner run s.yaml --out disk/out; echo exit $?; cp -r disk/out kept; runner report kept"
    )
    assert "exit 1" in done.stdout
    assert "No space left" in done.stdout + done.stderr
    assert (cli.folder / "torn-down").exists()
    cells = json.loads((cli.folder / "kept/results.json").read_text())["cells"]
    assert [cell["values"] for cell in cells[:2]] == [{"n": 1}, {"n": 2}]


def test_a_cell_during_which_the_disk_was_full_for_a_moment_does_not_pass(cli):
    cli.write(
        "s.yaml",
        """
        repetitions: 3
        steps:
          - id: server
            shell: |
              if [ ${{ cell.repetition }} = 2 ]; then
                cat /dev/zero > disk/filler || echo PANIC || sleep 1
                rm disk/filler
              fi
          - assert: "'PANIC' not in server.stdout"
        """,
    )
    done = on_a_small_disk(cli, "size=1m", "runner run s.yaml --out disk/out --json")
    cells = json.loads(done.stdout)["cells"]
    assert (done.code, [cell["status"] for cell in cells]) == (1, ["passed", "invalid", "passed"])
    assert cells[1]["checks"][0]["verdict"] == "pass"


def test_a_read_only_folder_is_refused_before_anything_starts(cli):
    cli.write("s.yaml", "steps: [run: touch started]")
    done = on_a_small_disk(cli, "ro", "runner run s.yaml --out disk/out")
    assert (done.code, "read-only" in done.stderr) == (2, True)
    assert not (cli.folder / "started").exists()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100))
def test_killed_at_any_moment_it_leaves_a_report_and_no_child(cli, seed):
    cli.write(
        "s.yaml",
        """
        repetitions: 1000
        services:
          daemon: {shell: "setsid env -i sleep 600 & wait", replicas: 2}
        steps:
          - start: daemon
          - {background: true, scrape: {process: daemon, every: 5ms}}
          - restart: daemon
          - record: {n: cell.repetition}
          - shell: echo >> reached
        """,
    )
    process = cli.start("run", "s.yaml", "--out", "out", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    journal = cli.folder / "out/events.jsonl"
    eventually(journal.exists)
    time.sleep(random.Random(seed).random() ** 2 * 0.6)
    process.kill()
    process.wait()
    eventually(lambda: not [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(cli.folder)])
    cli("report", "out", code=0)
    results = json.loads((cli.folder / "out/results.json").read_text())
    reached = (cli.folder / "reached").read_text().count("\n") if (cli.folder / "reached").exists() else 0
    assert results["status"] == "interrupted"
    assert reached - 1 <= sum(cell["status"] == "passed" for cell in results["cells"]) <= reached


@pytest.mark.parametrize("manual", [True, False])
def test_a_run_that_leaves_deferred_steps_says_how_to_run_them(cli, manual):
    run = cli.run(f"steps: [defer: {{manual: {manual}, steps: [sleep: 1ms]}}]\n")
    assert (f"runner cleanup {run.folder}" in run.stderr) is manual
