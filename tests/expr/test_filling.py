import pytest

from runner.expr.filling import filled_document, filled_text
from runner.expr.marks import Mark, MarkedDict

ENDLESS = "('a' * 60 ~ '!') is search('^(a|aa|\\\\w+\\\\s?)+$')"


@pytest.mark.parametrize("source", ["env.HOME", "items | random", "absent.key", "later + 1", ENDLESS])
def test_what_cannot_be_shown_truly_stays_as_written(source):
    scope, text = {"env": {"HOME": "/home"}, "items": [1, 2], "later": 1}, f"${{{{ {source} }}}}"
    assert filled_text(f"at {text}", scope, ["later"]) == f"at {text}"


def test_a_secret_inside_a_value_masks_it_and_a_value_is_never_evaluated():
    request = MarkedDict()
    request.put("url", "x", Mark.SECRET)
    scope = {"request": request, "text": "${{ 1 + 1 }}", "many": list(range(5000))}
    filled = filled_document(["${{ request }}", "a ${{ text }}", "${{ many }}"], scope)
    assert filled == ["***", "a ${{ 1 + 1 }}", "${{ many }}"]
