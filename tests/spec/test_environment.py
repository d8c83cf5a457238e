import pytest

from runner.spec.environment import environment


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("PASS='a${b}c'", "a${b}c"),
        ("\n  export PASS = 'a${b:-x}c' # why", "a${b:-x}c"),
        ("'PASS'='a\n${b}'", "a\n${b}"),
        ("RAW='${b}'\nPASS=<${RAW}>", "<${b}>"),
        ("PASS=a${b}c", "aBc"),
        ('PASS="a${b}c"', "aBc"),
        ("PASS=\"x='${b}'\"", "x='B'"),
        ("PASS=x='${b}'", "x='B'"),
        ("PASS=${OUTER}/${absent:-else}", "outer/else"),
        ("PASS=a$b", "a$b"),
    ],
)
def test_a_variable_is_filled_in_except_between_single_quotes(tmp_path, monkeypatch, line, value):
    monkeypatch.setenv("OUTER", "outer")
    (tmp_path / ".env").write_text(f"b=B\nOUTER_TOO\n{line}\n", encoding="utf-8-sig", newline="\r\n")
    assert environment(tmp_path / ".env")["PASS"] == value


def test_what_is_set_wins_and_the_file_may_be_absent_or_a_virtual_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PASS", "ours")
    (tmp_path / ".env").write_text("PASS=theirs")
    assert {environment(tmp_path / name)["PASS"] for name in (".env", "absent", ".")} == {"ours"}


def test_utf16_without_a_mark_is_refused(tmp_path):
    (tmp_path / ".env").write_text("PASS=a", encoding="utf-16-le")
    with pytest.raises(UnicodeError):
        environment(tmp_path / ".env")
