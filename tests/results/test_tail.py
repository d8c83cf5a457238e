"""A log's tail is cut before it is masked, so each cut is made where the masker can cope with it."""

import pytest

from runner.results.failures import TAIL_BYTES, tail


@pytest.mark.parametrize(
    ("text", "start", "shown"),
    [
        ("a\nb\n", 0, "a\nb"),
        ("a\nb\nc\n", 2, "b\nc"),
        ("a\nb\nc\n", 0, "…\nb\nc"),
        ("redis://bob:" + "p" * TAIL_BYTES + "@host\nlast\n", 0, "…\nlast"),
        ("x" * TAIL_BYTES + "y", 0, "…" + "x" * (TAIL_BYTES - 1) + "y"),
        ("é" * TAIL_BYTES + "\n", 0, "…" + "é" * (TAIL_BYTES // 2 - 1)),
    ],
    ids=["whole", "from an offset", "by lines", "half a line", "one long line", "half a character"],
)
def test_a_tail_marks_its_cut(tmp_path, text, start, shown):
    (tmp_path / "log").write_text(text)
    assert tail(tmp_path / "log", start, lines=2) == shown
