import subprocess

import pytest

from runner.expr import ExprError
from runner.process import words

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


def test_cpus(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)))
    assert words.cpus("0-2, 6") == words.cpus([0, "1-2", 6]) == [0, 1, 2, 6]
    for bad in ("3-1", "a", 8, []):
        with pytest.raises(ExprError):
            words.cpus(bad)
