"""`runner run`: from the command line to plans, which are then run or previewed."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from runner.cli import arguments
from runner.cli.exits import SETUP_FAILED, exit_code
from runner.cli.output import say, tell
from runner.cli.starting import nothing_to_undo
from runner.engine.planning.plan import Options, Plan, make_plans
from runner.expr.errors import suggest
from runner.report.escaping import printable
from runner.spec.problems import BadInput
from runner.spec.scenario import Document

_FOLDER = click.Path(path_type=Path)


@click.command("run", cls=arguments.WithFlags)
@arguments.scenarios_argument
@arguments.set_option
@arguments.threshold_option
@click.option("--out", type=_FOLDER, metavar="DIR", help="The run folder.  [default: results/NAME/TIME]")
@click.option("--reps", type=click.IntRange(1), metavar="N", help="Repetitions, in place of the scenario's.")
@click.option("--only", multiple=True, metavar="AXIS=A,B", help="Run only these values of a matrix axis.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Replay the choices of `chaos` and `| random`.")
@click.option(
    "--fail-on-regression", "gated", is_flag=True, help="Fail if a compared value is worse or gone, or none is judged."
)
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Run only scenarios with one of these tags.")
@click.option("--skip-tag", "skipped", multiple=True, metavar="TAG", help="Leave out scenarios with this tag.")
@click.option("--dry-run", is_flag=True, help="Check `requires` and print the plan. Start nothing.")
@click.option("--resume", type=_FOLDER, metavar="DIR", help="Finish the run in this folder.")
@click.option("--rebuild", is_flag=True, help="Make the builds anew, whatever the cache holds.")
@click.option("--cluster", metavar="URL", help="Where loads with `machines` run: local, tcp://, tls:// or k8s://.")
@click.option("--metrics", metavar="HOST:PORT", help="Serve the live figures for Prometheus here.")
@click.option("--json", "as_json", is_flag=True, help="Print results.json in place of the summary.")
def command(
    scenarios: Sequence[str],
    sets: Sequence[str],
    thresholds: Sequence[str],
    out: Path | None,
    reps: int | None,
    only: Sequence[str],
    seed: int | None,
    gated: bool,
    tags: Sequence[str],
    skipped: Sequence[str],
    dry_run: bool,
    resume: Path | None,
    rebuild: bool,
    cluster: str | None,
    metrics: str | None,
    as_json: bool,
) -> None:
    """Run scenarios and write their reports.

    A SCENARIO is a file, a folder of them, or a bundled name (see `runner list`). After `--`, its params are
    flags, as in `-- -rate 500`; `-- --help` lists them.

    \b
    Exit codes:
      0  every cell passed
      1  a check failed, or a cell did not finish or was invalid
      2  bad command line or scenario; nothing was started
      3  setup failed, so there are no numbers
      130, 143  interrupted
    """
    arguments.warn_of_shadowed_plugins()
    found = arguments.documents(scenarios)
    params, flags = arguments.declared(found), arguments.flags()
    if {"--help", "-help", "-h", "-?"} & {flag for flag in flags if flag.lstrip("-") not in params}:
        return say(printable("\n\n".join("\n".join(arguments.params_help(document)) for document in found)))
    given = dict(arguments.pairs("--set", sets))
    flagged = arguments.from_flags(flags, params)
    given |= flagged
    if "out" in flagged and "out" not in params:
        out = Path(given.pop("out"))
    if out and resume and out.resolve() != resume.resolve():
        raise BadInput("--resume goes on in the folder that it names: leave out --out")
    wanted: dict[str, list[str]] = {}
    for axis, values in arguments.pairs("--only", only):
        wanted.setdefault(axis, []).extend(value.strip() for value in values.split(","))
    if resume and seed is None:
        seed = _seed_of(resume)
    limits = arguments.once_each("--threshold", thresholds)
    plans = make_plans(
        _tagged(found, tags, skipped),
        Options(given, wanted, reps, cluster, seed, thresholds=limits, fail_on_regression=gated, rebuild=rebuild),
        others=found,
    )
    several = len(found) > 1  # whatever the tags leave, so that the layout of the output does not depend on them
    if dry_run:
        sys.exit(_dry_run(plans, several, as_json))
    with nothing_to_undo():
        from runner.cli.running import run_all

    run = partial(run_all, plans, resume or out, several=several, resuming=resume is not None, as_json=as_json)
    if metrics is None:
        sys.exit(run())
    with nothing_to_undo():
        from runner.cli.metrics import Counting
        from runner.cli.metrics_server import MetricsServer

    with MetricsServer(metrics) as server:
        code = run(observing=lambda plan, display: Counting(server.figures, plan.scenario.secrets, display))
        if code <= SETUP_FAILED:  # else a signal has asked for the end
            server.await_last_scrape()
    sys.exit(code)


def _seed_of(folder: Path) -> int | None:
    """The plan needs it, since a param or the matrix may be drawn from it. A run of an older version has none."""
    from runner.results.folder import RunFolder

    with suppress(BadInput):  # resuming says what is wrong with the folder
        return RunFolder.at(folder).read().results.seed
    return None


def _tagged(found: list[Document], tags: Sequence[str], skipped: Sequence[str]) -> list[Document]:
    wanted, unwanted = ({tag.strip() for text in texts for tag in text.split(",")} for texts in (tags, skipped))
    known = sorted({tag for document in found for tag in document.tags})
    if unknown := sorted(wanted.difference(known)):
        raise BadInput(f"--tag: no scenario here has the tag '{unknown[0]}'{suggest(unknown[0], known)}")
    kept = [each for each in found if (not wanted or wanted & set(each.tags)) and not unwanted & set(each.tags)]
    if not kept:
        raise BadInput("--skip-tag leaves no scenario to run")
    return kept


def _dry_run(plans: list[Plan], several: bool, as_json: bool) -> int:
    from runner.cli.plan_text import lacking_text, plan_text
    from runner.engine.planning.preview import preview

    previews = [preview(plan) for plan in plans]
    if as_json:
        say(json.dumps({"plans": previews} if several else previews[0], default=vars, indent=2))
    else:
        say(printable("\n\n".join("\n".join(plan_text(each)) for each in previews)))
    for line in (line for each in previews for line in lacking_text(each)):
        tell(line)
    return exit_code("setup_failed" if any(each.unmet for each in previews) else "passed")
