import json
import re
import resource
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runner.engine.planning.plan import validate
from runner.spec.problems import BadInput
from runner.spec.scenario import load
from tests.support import ROOT


@pytest.fixture
def problems(tmp_path):
    def of(text):
        path = tmp_path / "s.yaml"
        path.write_text(text)
        with pytest.raises(BadInput) as caught:
            validate(load(path), {})
        return str(caught.value)

    return of


SERVICE = "services: {web: {command: x, ports: [http]}}\n"
MISTAKES = [
    ("steps:\n  - assert: 1 < 2\n    assert: 2 < 1\n", r":3:5: .*'assert'.*line 2"),
    ("steps:\n  - slep: 1s\n", r":2:5: .*did you mean 'sleep'"),
    ("steps:\n  - sleep: 5\n", r":2:12: .*unit"),
    ("steps:\n  - {sleep: 1s, run: x}\n", "both"),
    ("steps:\n  - run: [echo, ${{ 1 }}]\n", r":2:\d+: .*quote"),
    ("steps:\n  - run: a | b\n", "`shell`"),
    ("params: {rate: 1}\nsteps:\n  - assert: params.rat > 0\n", "did you mean 'rate'"),
    ("params: {name: x}\nsteps:\n  - assert: params.name > 0\n", "compares text with a number"),
    ("thresholds: {a: {value: 1}}\nsteps: [sleep: 1s]\n", "`basis`"),
    ("steps:\n  - gate: {that: 1 < 2, known_gap: x}\n", "gate"),
    ("steps:\n  - join: nobody\n", "nobody"),
    ("steps:\n  - {id: a, run: x, background: true}\n  - assert: a.exit_code == 0\n", "join"),
    ("routines: {a: [call: a]}\nsteps: [call: a]\n", "calls itself"),
    (SERVICE + "steps: [start: wbe]\n", "did you mean 'web'"),
    (SERVICE + "steps: [run: 'x ${{ services.web.ports.htp }}']\n", "did you mean 'http'"),
    (SERVICE + "steps: [kill: {target: web, signal: TREM}]\n", "did you mean 'TERM'"),
    (SERVICE + "steps: [shape: {target: web, delay: 1s}]\n", "no proxy"),
    ("services: {a: {command: x, ready: {log: a}}}\nsteps: [start: a]\n", "`until`"),
    ("steps: [kill: {pid: 1}]\n", "at least 2"),
    ("steps: [scrape: {http: 'http://a/', tcp: 'a:1'}]\n", "one source"),
    ("steps: [scrape: {http: 'localhost:80'}]\n", "http://"),
    ("steps: [scrape: {tcp: 'a:1', every: 1s}]\n", "background"),
    ("steps: [scrape: {file: a, parse: {regex: '(\\d+)'}}]\n", "names no group"),
    ("steps: [load: {http: 'http://a/'}]\n", "never end"),
    ("steps:\n  - {id: a, load: {http: 'http://a/', count: 1}}\n  - assert: a.latency_ms.p100 < 1\n", "max"),
    ("steps:\n  - shell: |\n      cat <<'E'\n      ${{ 1 }}\n      E\n", "here-document"),
    ("include: s.yaml\nsteps: [sleep: 1s]\n", "itself|cycle"),
    ("", "empty|steps|mapping"),
]


@pytest.mark.parametrize(("text", "said"), MISTAKES)
def test_a_mistake_is_named_at_its_place(problems, text, said):
    message = problems(text)
    assert re.search(said, message), message
    assert re.match(r".*s\.yaml:\d+:\d+: ", message)


def test_all_mistakes_come_at_once_and_nothing_is_started(cli):
    outcome = cli.run(
        """
        setup:
          - run: touch started
        steps:
          - slep: 1s
          - assert: nobody > 1
          - start: web
        """,
        code=2,
    )
    assert re.findall(r"^scenario.yaml:(\d+):", outcome.stderr, re.MULTILINE) == ["4", "5", "6"]
    assert [path.name for path in cli.folder.iterdir()] == ["scenario.yaml"]


def test_text_stays_as_typed(cli):
    outcome = cli.run("""
        matrix: {ref: [1.10, 0123456, no, on, 1:30, 2026-01-01]}
        steps:
          - {id: said, run: "echo =${{ matrix.ref }}"}
          - record: {said: said.value}
    """)
    assert [cell["values"]["said"] for cell in outcome.cells] == [
        f"={text}" for text in ("1.10", "0123456", "no", "on", "1:30", "2026-01-01")
    ]


def test_the_command_line_beats_the_variable_which_beats_the_default_and_the_including_file_wins(cli):
    cli.write("lib/base.yaml", "params: {a: 1, b: {default: 1, env: B}, c_d: {default: 1, env: C}, e: [x], f: 1}\n")
    cli.write("vars.env", "B=3\nC=3\n")
    scenario = "include: lib/base.yaml\nenv_file: vars.env\nparams: {a: 2}\nsteps: [sleep: 1ms]\n"
    outcome = cli.run(scenario, "--set", "f=5", "--", "-C-D", "4", "--e=p,q")
    assert outcome.results["params"] == {"a": 2, "b": 3, "c_d": 4, "e": ["p", "q"], "f": 5}


def test_a_file_as_an_editor_on_windows_saves_it_gives_the_same_result(cli):
    folder = cli.folder / "mes scénarios"
    folder.mkdir()
    files = {
        "s.yaml": "steps:\n  - id: a\n    shell: |\n      echo é\n      echo b\n"
        "  - {id: b, scrape: {file: d.csv, parse: csv}}\n  - record: {said: a.value, rows: b.value}\n",
        "d.csv": "n;name\n\n1; Zoë \n;\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert cli.run(folder / "s.yaml").cell["values"] == {"said": "é\nb", "rows": [{"n": 1, "name": "Zoë"}]}


BOMB = "params:\n  a0: &a0 [x, x]\n" + "".join(f"  a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 50))
WIDE = "matrix:\n" + "".join(f"  a{n}: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n" for n in range(12))
CALLS = "routines:\n  r0: [sleep: 1s]\n" + "".join(
    f"  r{n}: [{', '.join([f'call: r{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 5_000_000 + "\nsteps: [sleep: 1s]", "4 MiB"),
        ("steps: " + "[" * 100_000 + "]" * 100_000, "60"),
        (BOMB + "steps: [sleep: 1s]", "200,000"),
        ("steps: &a [*a]", "anchor"),
        (WIDE + "steps: [sleep: 1s]", "100,000"),
        (CALLS + "steps: [call: r11]", "20,000"),
        ("services: {a: {command: x, replicas: 1000000}}\nsteps: [start: a]", "1,000"),
        ("include: 0.yaml\nsteps: [sleep: 1s]", "16"),
    ],
    ids=["size", "nesting", "aliases", "cycle", "cells", "steps", "replicas", "includes"],
)
def test_beyond_a_limit_it_is_refused_within_a_cap_on_memory_and_time(cli, text, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (500 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    for n in range(20):
        cli.write(f"{n}.yaml", f"include: {n + 1}.yaml\n")
    cli.write("s.yaml", text)
    assert re.search(limit, cli.finish(cli.start("run", "s.yaml", preexec_fn=cap), code=2).stderr)


KEYS = sorted(set(re.findall(r'"(\w+)": \{', (ROOT / "schemas/scenario.schema.json").read_text())))
LEAVES = st.sampled_from([None, True, 0, 1, -1.5, "", "web", "1s", "${{ x }}", "${{ params.a }}", "${{", "a < 1"])
TREES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner))
SOUND = [json.loads(json.dumps(load(path).root)) for path in sorted(ROOT.glob("scenarios/[enqr]*/*.yaml"))[:12]]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(SOUND), st.integers(0, 10**6), TREES)
def test_whatever_stands_anywhere_in_a_scenario_it_is_valid_or_bad_input(tmp_path, sound, where, junk):
    document = json.loads(json.dumps(sound))
    document.pop("include", None)
    every = list(places(document))
    node, key = every[where % len(every)]
    node[key] = junk
    (path := tmp_path / "s.yaml").write_text(json.dumps(document))
    with suppress(BadInput):
        validate(load(path), {})
