"""Ordinary mistakes get a message that shows the form that works, and that form does work."""

import pytest

from runner.engine.planning.plan import validate
from runner.spec.problems import BadInput
from runner.spec.scenario import load
from runner.spec.step import MODIFIERS

LOAD = "http: 'http://127.0.0.1:1/', count: 1"


def said(folder, text):
    (folder / "s.yaml").write_text(text)
    try:
        validate(load(folder / "s.yaml"), {})
    except BadInput as error:
        return str(error)
    return ""


@pytest.mark.parametrize("word", [":8080", "?q=1", "@body.json", "%s", "*.txt", ">out", "`date`"])
@pytest.mark.parametrize("form", ["steps: [run: [echo, {}]]", "params: {{é: [{}, b]}}\nsteps: [sleep: 1s]"])
def test_an_item_that_yaml_takes_for_syntax(tmp_path, form, word):
    assert f"needs quotes: write '{word}'" in said(tmp_path, form.format(word))
    assert not said(tmp_path, form.format(f"'{word}'"))


@pytest.mark.parametrize(
    ("wrong", "shown", "right"),
    [
        ("run: [curl, http://[::1]/]", "text with [ in it needs quotes", "run: [curl, 'http://[::1]/']"),
        ("run: [curl, -H, Accept: x]", "needs quotes", "run: [curl, -H, 'Accept: x']"),
        ("shell: [ -f a ] && b", "'[ -f a ] && b'", "shell: '[ -f a ] && b'"),
        ("let: {a: {?q: 1}}", "write '?q'", "let: {a: {'?q': 1, ? r : a?b}}"),
        (f"load: {{{LOAD}, timeout: 1s}}", "{load: …, timeout: …}", f"{{load: {{{LOAD}}}, timeout: 1s}}"),
        (f"load: {{{LOAD}, timeout: 1s}}", "request_timeout", f"load: {{{LOAD}, request_timeout: 1s}}"),
        (f"{{load: {{{LOAD}}}, rate: 5}}", "load: {…, rate: …}", f"load: {{{LOAD}, rate: 5}}"),
        ("{run: ls, cwd: a}", "run: {command: …, cwd: …}", "run: {command: ls, cwd: a}"),
        ("load: {http: {url: 'http://a/', count: 1}}", "{http: …, count: …}", f"load: {{{LOAD}}}"),
        ("load: {http: {url: 'http://a/', id: a}}", "{load: …, id: …}", f"{{load: {{{LOAD}}}, id: a}}"),
        (f"load: {{{LOAD}, method: PUT}}", "inside `http`", "load: {http: {url: 'http://a/', method: PUT}, count: 1}"),
        ("defer: [sleep: 1s]", "write {steps: […]}", "defer: {steps: [sleep: 1s]}"),
    ],
)
def test_a_step(tmp_path, wrong, shown, right):
    assert shown in said(tmp_path, f"steps:\n  - {wrong}")
    assert not said(tmp_path, f"steps:\n  - {right}")


@pytest.mark.parametrize("modifier", sorted(MODIFIERS))
@pytest.mark.parametrize(("verb", "keys"), [("run", "command: ls"), ("for_each", "in: [1], steps: []")])
def test_any_modifier_inside_a_verb(tmp_path, verb, keys, modifier):
    assert f"{{{verb}: …, {modifier}: …}}" in said(tmp_path, f"steps: [{verb}: {{{keys}, {modifier}: 1}}]")


@pytest.mark.parametrize("step", ["{sleep: 1s, name: a}", "run: {command: ls, assert: true}"])
def test_a_key_is_not_sent_where_it_would_mean_something_else(tmp_path, step):
    message = said(tmp_path, f"steps: [{step}]")
    assert "unknown key" in message
    assert "it goes" not in message


def test_a_bare_threshold(tmp_path):
    steps = "\nsteps: [assert: 1 < thresholds.p99_ms]"
    assert "write {value: 50, basis: …}" in said(tmp_path, "thresholds: {p99_ms: 50}" + steps)
    assert not said(tmp_path, "thresholds: {p99_ms: {value: 50, basis: provisional}}" + steps)


def test_a_value_that_may_be_a_password_is_not_repeated(tmp_path):
    message = said(tmp_path, "params:\n  pw: @hunter2\nsteps: [sleep: 1s]")
    assert "write '@…'" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("description:\xa0a\nsteps: [sleep: 1s]", "line 1 has a no-break space"),
        ("params:\n\xa0\xa0rate: 5\nsteps: [sleep: 1s]", "it has a no-break space"),
        ("description: 5\xa0ms\nsteps:\n\t- sleep: 1s", "not tabs"),
        ("```yaml\nsteps: [sleep: 1s]\n```", "Markdown"),
    ],
)
def test_a_scenario_copied_from_a_web_page(tmp_path, text, cause):
    assert cause in said(tmp_path, text)
