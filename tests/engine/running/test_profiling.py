"""`profile`, with the real profilers."""

import csv
import os
import re
import signal

import psutil
import pytest

from runner.engine.planning.plan import validate
from runner.process.profilers.trial import lacking
from runner.spec.problems import BadInput
from runner.spec.scenario import load
from runner.steps.profile import PROFILERS
from tests.support import ROOT, alive, eventually, need, need_own_networks
from tests.test_docs import examples

# It spins in a function of the given name, for that much CPU time.
SPIN = """
    import sys, time
    name, seconds = sys.argv[1:3]
    exec(f"def {name}():\\n while time.process_time() < {seconds}: sum(range(5000))")
    globals()[name]()
"""


def need_profiler(name):
    if text := lacking(PROFILERS[name](), os.environ):
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") == "1" else pytest.skip)(f"needs {text}")


def stacks(run, profile):
    return (run.folder / profile["file"]).read_text()


def profilers_below(process):
    found = psutil.Process(process.pid).children(recursive=True)
    return [each for each in found if alive(each.pid) and "--control=fd:3" in _arguments(each)]


def _arguments(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("{sleep: 1s, profile: {with: perf}}", "no command of its own"),
        ("{sleep: 1s, profile: {target: wb}}", "there is no service 'wb'"),
        ("{sleep: 1s, profile: {target: 1}}", "target"),
        ("{run: ls, profile: {with: gprof}}", "cannot be 'gprof'"),
        ("{run: ls, profile: {if: params.absent}}", "absent"),
        ("{run: ls, attach: '${{ absent }}'}", "absent"),
        ("{run: ls, sleep: 1s, attach: a}", "has both `run` and `sleep`"),
    ],
)
def test_mistakes(tmp_path, step, said):
    (tmp_path / "s.yaml").write_text(f"services: {{web: {{command: ls}}}}\nsteps: [{step}]")
    with pytest.raises(BadInput, match=said):
        validate(load(tmp_path / "s.yaml"), {})


@pytest.mark.slow
def test_each_row_has_its_graph_and_its_numbers_are_marked(cli):
    need_profiler("py-spy")
    cli.write("spin.py", SPIN)
    run = cli.run(
        """
        matrix: {build: [plain, old, new]}
        steps:
          - {id: before, run: "true"}
          - id: work
            run: ["${{ run.python }}", spin.py, "in_${{ matrix.build }}", 0.7, "a;\\"b\\nargument"]
            profile: {with: py-spy, if: matrix.build != 'plain'}
          - {id: after, run: "true"}
          - let: {twice: 2 * work.elapsed_s}
          - record: {work_s: twice, other_s: before.elapsed_s + after.elapsed_s}
          - assert: [work.cpu_s > 0, after.exit_code == 0]
        report: {compare: {axis: build, baseline: plain}}
        """
    )
    assert [cell["profiled_values"] for cell in run.cells] == [[], ["work_s"], ["work_s"]]
    assert [check["profiled"] for check in run.cells[1]["checks"]] == [True, False]
    sides = {(each["value"], each["profiled"], each["baseline_profiled"]) for each in run.results["comparisons"]}
    assert sides == {("work_s", True, False), ("other_s", False, False)}
    compared = [line for line in run.markdown.splitlines() if re.match(r"\| new \| \w+_s ", line)]
    assert [line.count("(profiled)") for line in compared] == [1, 0]
    assert re.search(r"\| new \| [\d.]+m?s \(profiled\) \| [\d.]+\w+ \|\n", run.markdown)
    with (run.folder / "results.csv").open() as file:
        assert [row["profiled"] for row in csv.DictReader(file)] == ["", '["work_s"]', '["work_s"]']
    links = re.findall(r"\]\((profiles/.*?)\)", run.markdown)
    for link, cell, name in zip(links, run.cells[1:], ["in_old", "in_new"], strict=True):
        assert f'href="./{link}"' in (run.folder / "report.html").read_text()
        for graph in (link, cell["profiles"][0]["flame_graph"]):
            assert set(re.findall("in_old|in_new|argument", (run.folder / graph).read_text())) == {name}


@pytest.mark.slow
def test_the_profilers_time_is_not_the_commands(cli):
    need_profiler("perf")
    slow = "#!/bin/sh\ntimeout 0.5 sh -c 'while :; do :; done'; exec %s \"$@\"\n"
    cli.write("bin/perf", slow % PROFILERS["perf"]().program(os.environ)).chmod(0o755)
    env = {"PATH": f"{cli.folder / 'bin'}:{os.environ['PATH']}"}
    step = cli.run("steps:\n- {id: it, run: 'true', profile: {}}", env=env).cell["steps"]["it"]
    assert step["cpu_s"] < 0.1
    assert step["ended_s"] - step["started_s"] - step["elapsed_s"] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", PROFILERS)
@pytest.mark.parametrize("keys", ["", "network: own", "user: nobody"])
def test_a_services_whole_tree(cli, name, keys):
    need_profiler(name)
    if "network" in keys:
        need_own_networks()
    if "user" in keys and os.geteuid():
        pytest.skip("only root can be another user")
    run = cli.run(
        f"""
        services:
          web:
            shell: |
              sleep 0.5
              /usr/bin/python3 -c 'exec("def serve():\\n while 1: sum(range(999))"); print("up", flush=True); serve()' &
              wait
            cwd: /
            ready: {{log: web, until: "'up' in value"}}
            {keys}
        steps:
          - start: web
          - {{id: beside, sleep: 1h, background: true}}
          - {{sleep: 500ms, profile: {{target: web, with: {name}}}}}
          - join: {{id: beside, stop: true}}
        """
    )
    (profile,) = run.cell["profiles"]
    assert profile["targets"] == ["web"]
    assert ("serve (" if name == "py-spy" else "python3;") in stacks(run, profile)
    assert run.cell["steps"]["beside"]["profiled"] is True
    assert "| web (profiled) |" in run.markdown


@pytest.mark.slow
@pytest.mark.parametrize("user", ["--map-user=1234 --map-group=1234", "--map-root-user"])
def test_a_user_without_rights_samples_within_a_network_of_its_own(cli, user):
    need_profiler("perf")
    need_profiler("py-spy")
    need_own_networks()
    cli.write("spin.py", SPIN)
    cli.write(
        "s.yaml",
        """
        services:
          web: {shell: "echo up; while :; do :; done", network: own, ready: {log: web, until: "'up' in value"}}
        steps:
          - start: web
          - {sleep: 500ms, profile: {target: web}}
          - {at: web, run: ["${{ run.python }}", spin.py, inside, 0.2], profile: {}}
          - {at: web, run: ["${{ run.python }}", spin.py, inside, 0.7], profile: {with: py-spy}}
        """,
    )
    run = cli.shell("runner run s.yaml --out .", "unshare", *user.split())
    assert run.code == 0, run.stdout
    service, native, python = (stacks(run, profile) for profile in run.cell["profiles"])
    assert "bash;" in service
    assert "python" in native
    assert "inside (" in python


@pytest.mark.slow
def test_perf_names_each_builds_own_function_and_judge_keeps_the_graphs_and_marks(cli):
    need_profiler("perf")
    need("cc", "git")
    source = "#include <time.h>\nvoid NAME() { while (clock() < 200000) for (int i = 0; i < 99999; i++); }\n"
    source += "int main() { NAME(); }\n"
    cli.write("app/app.c", source.replace("NAME", "in_old"))
    commit = "cd app && git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm old"
    assert cli.shell(commit).code == 0
    cli.write("app/app.c", source.replace("NAME", "in_new"))
    scenario = """
        builds:
          refs: {old: HEAD, new: ""}
          command: cc -O0 -o ${{ build.dir }}/app app.c
        matrix: {build: "${{ builds }}"}
        repetitions: 2
        steps:
          - {id: work, run: "${{ matrix.build.dir }}/app", profile: {}}
          - let: {took: work.cpu_s}
    """
    run = cli.run(cli.write("app/s.yaml", scenario))
    new = cli("judge", run.folder, "--out", "new", "--record", "took_s=took", code=0)
    new.folder = cli.folder / "new"
    assert [cell["profiled_values"] for cell in new.cells] == [["took_s"]] * 4
    for each in (run, new):
        graphs = [(each.folder / link).read_text() for link in re.findall(r"\]\((profiles/.*?)\)", each.markdown)]
        assert [set(re.findall("in_old|in_new", graph)) for graph in graphs] == [{"in_old"}, {"in_new"}]
    samples = sum(cell["profiles"][0]["samples"] for cell in run.cells if cell["matrix"]["build"] == "old")
    assert re.search(rf"\| old \|.*\| {samples} \|", run.markdown)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "step"),
    [("perf", "{sleep: 1s, profile: {target: [db-1]}}"), ("py-spy", "{run: ls, at: db, profile: {with: py-spy}}")],
)
def test_a_root_that_may_not_sample_a_services_user_is_told_first(cli, name, step):
    need_profiler(name)
    need("setpriv")
    if os.geteuid():
        pytest.skip("only root can be another user")
    as_in_a_container = ("setpriv", "--bounding-set=-sys_ptrace,-sys_admin,-perfmon")
    scenario = f"params: {{user: nobody}}\nsteps: [{step}]\n"
    cli.write("s.yaml", scenario + "services: {db: {command: sleep 1h, replicas: 1, user: '${{ params.user }}'}}")
    run = cli.shell("runner run s.yaml --dry-run", *as_in_a_container)
    assert run.code == 3, run.stderr
    assert f"{name} to sample the user 'nobody': root needs the capability SYS_PTRACE" in run.stdout + run.stderr
    assert cli.shell("runner run s.yaml --dry-run --set user=root", *as_in_a_container).code == 0


@pytest.mark.slow
def test_a_secret_step_is_not_sampled(cli):
    need_profiler("perf")
    run = cli.run("steps:\n- {run: 'true', secret: true, profile: {}}")
    assert run.cell["profiles"] == []
    assert "is secret, so it was not profiled" in run.stdout


@pytest.mark.slow
def test_a_restart_and_a_late_exec_are_followed(cli):
    need_profiler("py-spy")
    cli.write("spin.py", SPIN + "    print('done', flush=True); time.sleep(3600)")
    run = cli.run(
        """
        services:
          web:
            shell: |
              if [ -e started ]; then sleep 1; exec ${{ run.python }} spin.py second_life 1.2; fi
              touch started; echo done; sleep 1h
            ready: {log: web, until: "'done' in value"}
        steps:
          - start: web
          - {restart: web, profile: {target: web, with: py-spy}}
        """
    )
    assert "second_life" in stacks(run, run.cell["profiles"][0])


@pytest.mark.slow
def test_no_samples_is_said_and_a_timeout_keeps_its_own(cli):
    need_profiler("perf")
    run = cli.run(
        """
        services:
          idle: {shell: echo up; exec sleep 1h, ready: {log: idle, until: "'up' in value"}}
          never: {command: sleep 1h}
        steps:
          - start: idle
          - pause: idle
          - {sleep: 100ms, profile: {target: idle}}
          - {sleep: 1ms, profile: {target: never}}
          - {shell: "while :; do :; done", timeout: 2s, profile: {dwarf: true}}
        """,
        code=1,
    )
    idle, never, cut = run.cell["profiles"]
    assert (idle["samples"], idle["flame_graph"]) == (0, None)
    assert "perf took no samples of idle" in run.cell["warnings"][0]
    assert never["problem"] == "never was not running"
    assert run.cell["status"] == "dnf"
    assert "bash;" in stacks(run, cut)
    assert len(list((run.folder / "profiles").iterdir())) == 1


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["step", "profiler", signal.SIGTERM, signal.SIGKILL])
def test_no_profiler_is_left(cli, ending):
    need_profiler("perf")
    scenario = """
        steps:
          - shell: touch began; until [ -e stop ]; do sleep 0.02; done
            profile: {}
          - shell: touch next; until [ -e end ]; do sleep 0.02; done
    """
    process = cli.start("run", cli.write("s.yaml", scenario), "--out", "out", env={"TMPDIR": str(cli.folder)})
    try:
        eventually((cli.folder / "began").exists)
        (perf,) = profilers_below(process)
        if ending == "profiler":
            perf.kill()
        if isinstance(ending, str):
            (cli.folder / "stop").touch()
            eventually((cli.folder / "next").exists)
            assert not alive(perf.pid)
        else:
            process.send_signal(ending)
            eventually(lambda: not alive(perf.pid))
    finally:
        (cli.folder / "stop").touch()
        (cli.folder / "end").touch()
        run = cli.finish(process, "out")
    if ending == "profiler":
        assert "perf was ended by signal 9" in run.cell["profiles"][0]["problem"]
    if ending != signal.SIGKILL:
        assert not list(cli.folder.glob("runner-*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        "{run: /bin/true, profile: {if: params.wanted}}",
        "{run: /bin/true, profile: {with: \"${{ 'perf' if params.wanted else '' }}\"}}",
        "{call: {routine: inner, with: {wanted: '${{ params.wanted }}'}}}",
    ],
)
def test_what_is_lacking_is_named_first_unless_it_is_switched_off(cli, step):
    routine = "routines: {inner: [{run: /bin/true, if: args.wanted, profile: {}}]}\n" if "call" in step else ""
    scenario = f"params: {{wanted: true}}\n{routine}steps: [{step}]"
    env = {"PATH": str(cli.folder / "bin")}
    run = cli.run(scenario, "--dry-run", code=3, env=env)
    assert "install linux-perf" in run.stdout + run.stderr
    assert cli.run(scenario, "--", "--wanted=false", env=env).cell["profiles"] == []
    cli.write("bin/perf", "#!/bin/sh\necho not allowed >&2; exit 1\n").chmod(0o755)
    run = cli.run(scenario, code=3, env=env)
    assert re.search("perf_event_paranoid.*not allowed", run.results["reason"])
    assert run.cells == []


@pytest.mark.slow
def test_the_manuals_example_draws_a_graph_for_each_row(cli):
    need_profiler("py-spy")
    examples(cli, ROOT / "docs/profiles.md")
    graphs = (cli.run("methods.yaml").folder / "profiles").glob("*.svg")
    assert sorted(graph.name for graph in graphs) == ["1-method-sorted-work.svg", "2-method-max-work.svg"]
