"""`runner manifest`: print the Kubernetes objects of a cluster."""

import click
import yaml

from runner.cli.output import say
from runner.load.control.cluster.kubernetes import manifest
from runner.load.control.cluster.url import DASK_PORT, Kubernetes, bracketed, parse
from runner.spec.problems import BadInput

RUN = "runner-preview"


@click.command("manifest")
@click.argument("cluster")
@click.option("--machines", type=click.IntRange(1, 1000), default=1, show_default=True, help="The number of pods.")
@click.option("--role", is_flag=True, help="Print instead the Role that the runner's credentials need.")
def command(cluster: str, machines: int, role: bool) -> None:
    """Print the Kubernetes Job that `--cluster CLUSTER` would create.

    CLUSTER is k8s://NAMESPACE with its options, as in 'k8s://bench?cpu=2&memory=2Gi'. Nothing is contacted.
    """
    url = parse(cluster)
    if not isinstance(url, Kubernetes):
        raise BadInput("only a k8s://NAMESPACE cluster has a manifest, and this is not one")
    if role:
        printed = manifest.role(url)
    else:
        say("# A run gives this Job its own name, its scheduler's address and a Secret with its certificate.")
        scheduler = f"tls://{bracketed(url.host or 'RUNNER_HOST')}:{url.port or DASK_PORT}"
        printed = manifest.job(url, RUN, f"{RUN}-1", machines, scheduler)
    say(yaml.safe_dump(printed, sort_keys=False).rstrip())
