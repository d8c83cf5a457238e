"""`attach`: what is kept, under which name, and what is said of the rest."""

import os
import re
from urllib.parse import unquote

import pytest

from runner.engine.running.attaching import MAX_BYTES, _content, _unused
from runner.masking.secrets import Secrets
from runner.results.failures import Failure

SECRETS = Secrets(["hunter2-é"])


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("a hunter2-é b\r\n".encode(), b"a *** b\r\n"),
        (b"caf\xe9 " + "hunter2-é".encode(), b"caf\xe9 ***"),
        (bytes(range(256)), bytes(range(256))),
        (b"", b""),
    ],
)
def test_only_secrets_change(tmp_path, given, kept):
    (tmp_path / "f").write_bytes(given)
    assert _content(tmp_path / "f", SECRETS) == kept


@pytest.mark.parametrize("given", [b"\0\1hunter2\0", "a hunter2".encode("utf-16")])
def test_a_secret_that_cannot_be_masked_keeps_the_file_out(tmp_path, given):
    (tmp_path / "f").write_bytes(given)
    with pytest.raises(Failure, match="holds a secret"):
        _content(tmp_path / "f", Secrets(["hunter2"]))


def test_what_is_too_large_or_may_never_end(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "large").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for name, why in {"pipe": "not a regular file", "large": "limit of 64 MiB", ".": "a folder"}.items():
        with pytest.raises(Failure, match=why):
            _content(tmp_path / name, SECRETS)


@pytest.mark.parametrize(
    ("name", "safe"),
    [("a b#?.txt", "a_b_.txt"), ("..", "file"), ("-é.log", "é.log"), ("é" * 300 + ".c", "é" * 59 + ".c")],
)
def test_names(tmp_path, name, safe):
    assert _unused(tmp_path, name) == tmp_path / safe


@pytest.mark.slow
def test_a_run_links_what_it_kept_and_names_the_rest(cli):
    cli.write("one/log.txt", "first hunter2xyz")
    cli.write("two/log.txt", "second")
    cli.write("é <b>](x) hunter2xyz.txt", "odd")
    run = cli.run(
        """
        params: {pw: {default: hunter2xyz, secret: true}}
        steps:
          - attach: [one/log.txt, two/log.txt, absent.txt, "", "é <b>](x) hunter2xyz.txt"]
          - {run: "true", secret: true, attach: two/log.txt}
          - shell: echo why > ${{ cell.dir }}/core.txt; exit 1
            attach: ${{ cell.dir }}/core.txt
        """,
        code=1,
    )
    found = run.cell["attachments"]
    kept = {each["file"]: (run.folder / each["file"]).read_text() for each in found if each["file"]}
    assert list(kept.values()) == ["first ***", "second", "odd", "why\n"]
    assert [each["problem"] for each in found if not each["file"]] == [
        "No such file or directory",
        "the step is secret",
    ]
    assert "absent.txt was not attached" in run.stdout
    html = (run.folder / "report.html").read_text()
    assert kept.keys() <= set(map(unquote, re.findall(r'href="\./(.*?)"', html)))
    assert kept.keys() <= set(map(unquote, re.findall(r"\]\((.*?)\)", run.markdown)))
    for path in run.folder.rglob("*"):
        assert "hunter2xyz" not in path.name
        assert path.is_dir() or b"hunter2xyz" not in path.read_bytes()


@pytest.mark.slow
def test_a_timeout_and_a_failed_gate_keep_their_files(cli):
    cli.write("log.txt", "text")
    run = cli.run(
        """
        matrix: {valid: [true, false]}
        steps:
          - {gate: matrix.valid, attach: log.txt}
          - {sleep: 1h, timeout: 10ms, attach: log.txt}
        """,
        code=1,
    )
    assert [(cell["status"], len(cell["attachments"])) for cell in run.cells] == [("dnf", 2), ("invalid", 1)]
    assert run.markdown.count("/attached/log") == 3
