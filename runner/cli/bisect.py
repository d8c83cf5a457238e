"""`runner bisect`: from the command line to a plan."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from runner.cli import arguments
from runner.cli.output import say
from runner.cli.starting import nothing_to_undo
from runner.engine.planning.bisect_order import BisectOrder
from runner.engine.planning.plan import Options, make_plans
from runner.report.escaping import printable
from runner.results.comparisons import Direction
from runner.spec.problems import BadInput


@click.command("bisect", cls=arguments.WithFlags)
@click.argument("scenario", shell_complete=arguments.complete_scenario)
@click.option("--good", required=True, metavar="REF", help="An older commit, from before the change.")
@click.option("--bad", required=True, metavar="REF", help="A newer commit, from after it.")
@click.option("--value", metavar="NAME", help="The recorded value that got worse.  [default: follow the checks]")
@click.option("--better", type=click.Choice(["lower", "higher"]), help="For a value whose name does not say.")
@arguments.set_option
@click.option("--only", multiple=True, metavar="AXIS=A", help="The value of another matrix axis to measure.")
@click.option(
    "--out",
    "--resume",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder. A bisect that is in it goes on.  [default: results/NAME/TIME]",
)
@click.option("--rebuild", is_flag=True, help="Build each commit anew, whatever the cache holds.")
@click.option("--json", "as_json", is_flag=True, help="Print bisect.json in place of the summary.")
def command(
    scenario: str,
    good: str,
    bad: str,
    value: str | None,
    better: Direction | None,
    sets: Sequence[str],
    only: Sequence[str],
    out: Path | None,
    rebuild: bool,
    as_json: bool,
) -> None:
    """Find the commit at which a value got worse, or a check began to fail.

    The commits take the place of the `refs` in the scenario's `builds`. After `--`, its params are flags.

    \b
    Exit codes:
      0  a commit was found, and confirmed against its parent
      1  there is only a range of commits, or no change was shown
      2  bad command line or scenario; nothing was started
      3  setup failed, or the good or the bad commit is unknown or does not build
      130, 143  interrupted
    """
    arguments.warn_of_shadowed_plugins()
    found = arguments.documents([scenario])
    if len(found) != 1:
        raise BadInput(f"a bisect takes one scenario, and {scenario} holds {len(found)}")
    params, flags = arguments.declared(found), arguments.flags()
    if {"--help", "-help", "-h", "-?"} & {flag for flag in flags if flag.lstrip("-") not in params}:
        return say(printable("\n".join(arguments.params_help(found[0]))))
    if not good or not bad or value == "":
        raise BadInput("--good, --bad and --value cannot be empty; uncommitted changes are not bisected")
    if better and not value:
        raise BadInput("--better goes with --value")
    flagged = arguments.from_flags(flags, params)
    if "out" in flagged and "out" not in params:
        out = Path(flagged.pop("out"))
    given = dict(arguments.pairs("--set", sets)) | flagged
    wanted = {axis: [name.strip()] for axis, name in arguments.pairs("--only", only)}
    with nothing_to_undo():
        from runner.cli.bisecting import earlier_seed, run_bisect

    order = BisectOrder(good, bad, value, better)
    (plan,) = make_plans(found, Options(given, wanted, 1, seed=earlier_seed(out), rebuild=rebuild, bisect=order))
    sys.exit(run_bisect(plan, out, as_json=as_json))
