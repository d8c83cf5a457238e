"""The name `runner` on the public index is a stranger's package, so no message or page may ask for it."""

import re

import pytest

from tests.support import ROOT

SHIPPED = ("runner", "scenarios", "schemas", "templates", "docs", "tools", "examples", ".github")
BY_NAME = re.compile(
    r"""\brunner\[\{?[a-z][\w, -]*\}?\]
      | \b(?:install|uvx|(?:uv|poetry|pdm)\ add|(?:pipx|uv\ tool)\ run) (?:\s+-[\w-]+)* \s+ [`'"]*runner\b(?![-/.]\w|'s)
      | /(?:project|simple)/runner\b""",
    re.VERBOSE | re.IGNORECASE,
)


@pytest.mark.parametrize(
    ("text", "leads_there"),
    [
        ("needs runner[demo].", True),
        ("needs runner[{extra}]", True),
        ("pip install -U 'runner'", True),
        ("Install runner with its `cluster` extra", True),
        ("uvx runner init", True),
        ("in its checkout, pip install '.[demo]'", False),
        ("pip install runner-0.1.0-py3-none-any.whl", False),
    ],
)
def test_the_scan_knows_a_hint(text, leads_there):
    assert bool(BY_NAME.search(text)) == leads_there


def test_nothing_says_to_install_runner_by_name():
    files = [path for folder in SHIPPED for path in (ROOT / folder).rglob("*") if "__pycache__" not in path.parts]
    files += [*ROOT.glob("*.md"), ROOT / "Dockerfile", ROOT / "Makefile"]
    assert len(files) > 100
    hints = [
        f"{path.relative_to(ROOT)}: {hint}"
        for path in files
        if path.is_file()
        for hint in BY_NAME.findall(path.read_text(errors="replace"))
    ]
    assert hints == []
