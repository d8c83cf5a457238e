"""A plan knows how many machines its cluster can have."""

SCENARIO = """
params: {n: 64}
steps:
  - load: {http: "http://127.0.0.1:1/", concurrency: 100, count: 100, machines: "${{ params.n }}"}
"""


def test_a_dry_run_refuses_65_local_machines(cli):
    cli.run(SCENARIO, "--dry-run")
    assert "at most 64 workers" in cli.run(SCENARIO, "--dry-run", "--set", "n=65", code=2).stderr
    cli.run(SCENARIO, "--dry-run", "--set", "n=65", "--cluster", "tcp://127.0.0.1:1")
