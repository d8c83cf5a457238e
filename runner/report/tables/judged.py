"""What the reports say of a run that was judged again."""

from runner.report.units import counted, exact
from runner.results.judged import Judgment
from runner.results.records import Results


def judged_notes(results: Results) -> list[str]:
    return [_note(each) for each in results.judged]


def _note(judgment: Judgment) -> str:
    changes = [
        f"the threshold {name} went from {exact(change['before'])} to {exact(change['after'])}"
        for name, change in judgment["thresholds"].items()
    ]
    changes += [f"the value {name} was recorded as `{source}`" for name, source in judgment["records"].items()]
    changes += [f"the check `{that}` was added" for that in judgment["asserts"]]
    return (
        f"This is the run in {judgment['folder']} (id {judgment['run']}, status {judgment['status']}), "
        f"judged again at {judgment['at']} with nothing measured anew. "
        f"Changes: {'; '.join(changes) or 'none'}. "
        f"Of its own checks, {counted(judgment['changed_checks'], 'verdict')} changed."
    )
