"""`runner judge`: ask a stored run new questions."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from runner.cli import arguments
from runner.cli.exits import exit_code
from runner.cli.output import say
from runner.spec.problems import BadInput

_FOLDER = click.Path(path_type=Path)


@click.command("judge")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option("--out", type=_FOLDER, required=True, metavar="NEW", help="The new run folder.")
@arguments.threshold_option
@click.option("--assert", "asserts", multiple=True, metavar="EXPR", help="Add a check to the end of each cell.")
@click.option("--record", "records", multiple=True, metavar="NAME=EXPR", help="Add a value to each cell.")
@click.option("--json", "as_json", is_flag=True, help="Print results.json in place of the summary.")
def command(
    folder: Path, out: Path, thresholds: Sequence[str], asserts: Sequence[str], records: Sequence[str], as_json: bool
) -> None:
    """Judge a stored run again, with other thresholds or more checks.

    Nothing is started, and DIR is left as it is. The exit codes are those of `runner run`.
    """
    from runner.engine.rejudging.judge import judge_run
    from runner.engine.rejudging.questions import Questions
    from runner.masking.secrets import Secrets
    from runner.report.formats.summary import summary
    from runner.results.folder import RunFolder, to_json
    from runner.spec.environment import Variables

    given = arguments.once_each("--threshold", thresholds)
    questions = Questions(arguments.once_each("--record", records), list(dict.fromkeys(asserts)))
    if bad := [name for name in questions.records if not name.replace("-", "_").isidentifier()]:
        raise BadInput(f"--record takes NAME=EXPR, and '{bad[0]}' is not a name")
    target = RunFolder(Path(os.path.abspath(out)))
    with (secrets := Secrets(Variables(os.environ).credentials())).in_use():
        try:
            results = judge_run(RunFolder.at(folder), str(folder), target, given, questions)
        except BadInput as error:
            raise BadInput(secrets.mask_message(str(error))) from None
    say(to_json(results) if as_json else summary(results, target), kept=f"the results are in {target.path}")
    sys.exit(exit_code(results.status))
