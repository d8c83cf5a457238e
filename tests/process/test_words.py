import json
import re
import subprocess
from pathlib import Path

import pytest

from runner.expr import ExprError
from runner.expr.shapes import NUMBER, TEXT
from runner.process import launch, words
from runner.process.bash import hazards
from runner.spec.names import Names
from runner.spec.problems import Position

NASTY = "a  b'c\"d $(echo no) `echo no` $HOME \\n * ; ${{ 1 }}\nEOF\n-"
SCOPE = {"v": NASTY, "many": ["x y", 2], "nil": [], "n": 3, "star": "*", "empty": ""}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("a ${{ v }} --k=${{ v }} '<${{ v }}>'", ["a", NASTY, f"--k={NASTY}", f"<{NASTY}>"]),
        ("a ${{ many }} ${{ nil }} ${{ empty }} '${{ many }}'", ["a", "x y", "2", "", '["x y", 2]']),
        ("a ${{ many | join(' | ') }} ${{ n > 2 }}", ["a", "x y | 2", "true"]),
        (
            "a '|' \\; \"&&\" http://h/?a=1&b=2 #c $X \\\n b ''",
            ["a", "|", ";", "&&", "http://h/?a=1&b=2", "#c", "$X", "b", ""],
        ),
        (["a b", "${{ many }}", 1, "|"], ["a b", "x y", "2", "1", "|"]),
        (True, ["true"]),
    ],
)
def test_a_value_is_one_argument(command, expected):
    assert words.argv(command, SCOPE) == expected


@pytest.mark.parametrize("command", ["a | b", "a > f", "a>f", "a && b", "a; b", "a &", "a 2>&1", "a < f"])
def test_an_operator_suggests_shell(command):
    with pytest.raises(ExprError, match="use `shell`"):
        words.argv(command, SCOPE)


def test_an_open_quote_is_refused():
    with pytest.raises(ExprError, match="' that is not closed"):
        words.argv("echo it's", SCOPE)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("printf %s ${{ v }}", NASTY),
        ('printf %s "<${{ v }}>"', f"<{NASTY}>"),
        ("printf %s '<${{ v }}$x>'", f"<{NASTY}$x>"),
        ("printf %s $'\\'${{ v }}\\t'", f"'{NASTY}\t"),
        ('cat <<EOF\nit\'s "${{ v }}"\nEOF\nprintf %s ${{ v }}', f'it\'s "{NASTY}"\n{NASTY}'),
        ("cat <<-A; cat <<'B'\n\t${{ n }}\n\tA\n'$x\nB\nprintf %s ${{ v }}", f"3\n'$x\n{NASTY}"),
        ("printf %s \"$(printf %s ${{ v }} '${{ v }}')\"", NASTY * 2),
        ('printf %s "`printf %s ${{ v }}`"', NASTY),
        ('printf %s "$(case a in a) printf %s ${{ v }};; esac)${{ v }}"', NASTY * 2),
        ("# it's ${{ v }}\nprintf %s ${{ v }} a#${{ n }}", f"{NASTY}a#3"),
        ('x=ab; printf %s ${y:-${{ v }} } "${x##${{ star }}}" ${#x}', f"{NASTY}ab2"),
        ("echo $(( (${{ n }} << 1) + 1 )) ${{ star }}", "7 *\n"),
        ('echo $${{ n }} "$${{ n }}" "\\${{ n }}"', "$3 $3 \\3\n"),
        ("cat <<< ${{ v }}", f"{NASTY}\n"),
        ("for x in ${{ many }}; do echo \"[$x]\"; done; echo '${{ many }}'", '[x y]\n[2]\n["x y", 2]\n'),
        ("false | true; echo went on", ""),
    ],
)
def test_shell_values_stay_literal(script, expected):
    argv, env = words.shell(script, SCOPE)
    done = subprocess.run(argv, env=env | {"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (expected, "")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("cat <<'EOF'\n${{ v }}\nEOF", "quoted here-document"),
        ("cat <<\\EOF\n${{ v }}\nEOF", "quoted here-document"),
        ("echo $(( ${{ v }} ))", "whole numbers"),
    ],
)
def test_shell_refuses_where_a_value_cannot_be_literal(script, message):
    with pytest.raises(ExprError, match=message):
        words.shell(script, SCOPE)


HIDDEN = "a[$(touch ran)]"


def bash(argv, env, folder):
    return subprocess.run(argv, env=env | {"PATH": "/usr/bin:/bin"}, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("script", "value"),
    [
        *(
            (script, HIDDEN)
            for script in [
                "[[ V -gt 3 ]]",
                '[[ -n x && 3 -eq "V" ]]',
                "if [[ -n x &&\n V -le 3 ]]; then :; fi",
                "x=V; (( x > 3 ))",
                "x=V\necho $(( x + 1 ))",
                "echo $(( $(echo V) ))",
                "echo $[V]",
                "for x in V; do [[ $x -lt 1 ]]; done",
                "f() { (( $1 )); }; f V",
                "set -- V; echo $(($1))",
                "read -r x <<EOF\nV\nEOF\n((x))",
                "let x=V",
                'let "x = V + 1"',
                "b[V]=1",
                "b=([V]=1)",
                "b=(1); echo ${b[V]}",
                "b=(1); i=V; echo ${b[i]}",
                "x=abc; echo ${x:V}",
                'x=abc; echo "${x:0:V}"',
                "x=V; echo ${!x}",
                "declare -i x=V",
                "declare -i x; x=V",
                "declare -n x=V; echo $x",
                "declare V=1",
                "printf -v V %s 1",
                "read -r V <<< 1",
                "a=(1); unset V",
                "[[ -v V ]]",
                "test -v V",
                "OPTIND=V",
            ]
        ),
        ("[[ V -gt 3 ]]", "1 + a[`touch ran`]"),
        ("[[ V -gt 3 ]]", ["a[$(touch ran)]"]),
        ('let "a[V]=1"', "$(touch ran)"),
        ('let "a[ V ]=1"', "$(touch ran)"),
        ('read "a[V]" <<< 1', "$(touch ran)"),
        ("declare -a x=V", "($(touch ran))"),
        ("[[ ${{ v[0] }}${{ v[1] }} -gt 3 ]]", ["a[$", "(touch ran)]"]),
    ],
)
def test_a_value_that_bash_would_run_is_refused(script, value, tmp_path, monkeypatch):
    script = re.sub(r"\bV\b", "${{ v }}", script)
    with pytest.raises(ExprError, match="bash would run"):
        words.shell(script, {"v": value})
    monkeypatch.setattr(hazards, "dangerous", lambda *_: None)
    bash(*words.shell(script, {"v": value}), tmp_path)
    assert (tmp_path / "ran").exists(), "the case is no hazard"


def test_a_variable_of_env_that_bash_would_run_is_refused():
    with pytest.raises(ExprError, match="the variable N is"):
        launch.command_of({"shell": "(( N > 3 ))", "env": {"N": "${{ v }}"}}, {"v": HIDDEN}, {}, Path(), Path())


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("printf %s V", HIDDEN),
        ('x=V; printf %s "$x"; : $((1 + 2)) # (( x ))', HIDDEN),
        ("i=1; [[ $i -gt 0 ]] && printf %s V; i=$((i + 1))", HIDDEN),
        ('read -r x <<< V; [[ -n $x ]]; printf %s "$x"', HIDDEN),
        ('x=V; i=1; (( i )); printf %s "$x"', "$(touch ran) `touch ran`"),
        ("[[ V -gt 3 ]] && printf %s V", "0x10"),
    ],
)
def test_a_value_that_stays_data_is_not_refused(script, value, tmp_path):
    done = bash(*words.shell(re.sub(r"\bV\b", "${{ v }}", script), {"v": value}), tmp_path)
    assert (done.stdout, done.returncode, list(tmp_path.iterdir())) == (value, 0, [])


@pytest.mark.parametrize(
    ("keys", "interpreter"),
    [
        ({"shell": "eval echo V"}, "eval"),
        ({"shell": 'cd /; if true; then eval "x=V; y=1"; fi'}, "eval"),
        ({"shell": 'x=V\neval "echo $x"'}, "eval"),
        ({"shell": "trap 'rm V' EXIT"}, "trap"),
        ({"shell": 'sudo /bin/bash -o pipefail -ec "true; echo V"'}, "bash"),
        ({"shell": "echo V | sh; true"}, "sh"),
        ({"shell": "bash <<EOF\necho V\nEOF"}, "bash"),
        ({"shell": "source <(echo V)"}, "source"),
        ({"shell": "exec ssh host echo V"}, "ssh"),
        ({"shell": "x=V; echo ${x@P}"}, "@P"),
        ({"command": "sh -c 'echo V'"}, "sh"),
        ({"command": ["bash", "-c", "echo V"]}, "bash"),
        ({"command": ["python3", "-c", "print('V')"]}, "python3"),
        ({"shell": """bash -c 'echo "$1"' _ V"""}, None),
        ({"command": ["bash", "-c", 'echo "$1"', "_", "V"]}, None),
        ({"shell": "bash script.sh V; echo eval V # eval V"}, None),
        ({"shell": "eval V"}, "eval"),
        ({"shell": "bash -e -c V"}, None),
        ({"command": ["bash", "-c", "exec V"]}, None),
        ({"shell": "redis-cli eval V 0"}, None),
        ({"shell": "eval echo ${{ n }}"}, None),
    ],
)
def test_validate_warns_of_a_value_that_is_handed_over_as_code(keys, interpreter):
    names = Names([], {"v": TEXT, "n": NUMBER}, {}, Position(Path("scenario.yaml"), 1, 1))
    launch.check(json.loads(re.sub(r"\bV\b", "${{ v }}", json.dumps(keys))), names)
    assert names.problems == []
    assert [each.message.split("`")[1] for each in names.warnings] == ([interpreter] if interpreter else [])


def test_cpus(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)))
    assert words.cpus("0-2, 6") == words.cpus([0, "1-2", 6]) == [0, 1, 2, 6]
    for bad in ("3-1", "a", 8, []):
        with pytest.raises(ExprError):
            words.cpus(bad)
