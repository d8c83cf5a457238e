"""Cost and memory against size. They are read from the kernel's count of CPU time and pages, not from a clock."""

import sys

import pytest

pytestmark = pytest.mark.slow


def cost(cli, command, repetitions=1):
    """The least CPU time and peak memory of a command, as the runner itself measures them."""
    steps = f"repetitions: {repetitions}\nsteps: [{{id: it, run: {{command: '{command}', cwd: .}}}}]\n"
    runs = [cell["steps"]["it"] for cell in cli.run(cli.write("measure.yaml", steps)).cells]
    return min(run["cpu_s"] for run in runs), min(run["max_rss_bytes"] for run in runs)


def test_ten_times_the_cells_cost_at_most_twelve_times_as_much(cli):
    cli.write("s.yaml", "matrix: {n: '${{ range(100) }}'}\nsteps: [record: {n: matrix.n}, assert: matrix.n >= 0]")
    small, large = (cost(cli, f"runner run s.yaml --reps {reps}", 2)[0] for reps in (10, 100))
    assert large <= 12 * small


def test_validate_costs_at_most_two_and_a_half_times_its_libraries_import(cli):
    imports = cost(cli, f'{sys.executable} -c "import yaml, jsonschema, jinja2, click"', 9)[0]
    assert cost(cli, "runner validate etcd/leader-kill", 9)[0] <= 2.5 * imports


def test_memory_is_flat_under_a_gigabyte_of_log(cli):
    cli.write(
        "s.yaml",
        """
        params: {bytes: 1}
        services:
          noisy:
            shell: head -c ${{ params.bytes }} < <(yes 'a line of the log'); echo; echo end=1; sleep 600
            ready: {log: noisy, parse: {regex: 'end=(?P<end>1)'}, until: value | length == 1, timeout: 4m}
        steps: [start: noisy, shell: "rm ${{ services.noisy.log }}"]
        """,
    )
    small, large = (cost(cli, f"runner run s.yaml --set bytes={count}")[1] for count in (10**7, 10**9))
    assert large < 1.1 * small


def test_memory_is_flat_over_ten_times_the_load_with_a_series(cli, serve):
    cli.write(
        "s.yaml",
        f"""
        params: {{duration: 1s}}
        steps:
          - {{background: true, id: series, scrape: {{file: /proc/meminfo, every: 5ms}}}}
          - {{id: load, load: {{http: "{serve().url}", duration: "${{{{ params.duration }}}}"}}}}
          - {{id: own, shell: {{command: "awk '/VmHWM/ {{print $2}}' /proc/$RUNNER/status", parse: json}}}}
          - record: {{own: own.value, generator: load.generator.max_rss_bytes}}
        """,
    )
    peaks = []
    for seconds in (3, 30):
        done = cli.shell(f"RUNNER=$$ exec runner run s.yaml --set duration={seconds}s --out {seconds}")
        done.folder /= str(seconds)
        peaks.append(done.cell["values"])
    assert all(peaks[1][name] < 1.1 * peaks[0][name] for name in ("own", "generator")), peaks
