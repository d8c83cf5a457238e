"""Checks judged again from a real run folder."""

from pathlib import Path

from runner.judging.again import CannotJudge, judge_again
from runner.results.folder import RunFolder

SCENARIO = """
thresholds: {most: {value: 10, basis: a guess}}
steps:
  - {id: out, run: {command: [echo, "7"], parse: json}}
  - let: {quiet: "'not' ~ 'marked'"}
  - record: {n: out.value}
  - assert: out.value < thresholds.most or out.exit_code != 0
  - {assert: "quiet != '' and thresholds.most > 0", secret: true}
report:
  assert: row.n < thresholds.most
"""


def again(folder, **thresholds):
    history = RunFolder(folder).read(with_evidence=True)
    checks = [check for cell in history.results.cells for check in cell.checks] + history.results.checks
    found = [judge_again(check, history.evidence_for(check), thresholds) for check in checks]
    return [each.reason if isinstance(each, CannotJudge) else each.verdict for each in found]


def test_a_run_folder_is_enough_to_judge_its_checks_again(cli):
    folder = cli.run(SCENARIO).folder
    assert again(folder) == ["pass", "the check is secret", "pass"]
    assert again(folder, most=5) == ["fail", "the check is secret", "fail"]
    assert "notmarked" not in (folder / "events.jsonl").read_text()
    assert "evidence" not in (folder / "results.json").read_text()


def test_a_folder_without_evidence_says_so():
    found = set(again(Path(__file__).parent.parent / "report" / "format-1"))
    assert found - {"skipped"} == {"the journal does not hold what the check read"}
