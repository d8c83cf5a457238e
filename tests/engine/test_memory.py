"""Memory against the size of a run."""

import pytest

pytestmark = pytest.mark.slow


def peak_bytes(cli, command):
    return cli.run(cli.write("measure.yaml", f"steps: [{{id: it, run: {command}}}]")).cell["steps"]["it"][
        "max_rss_bytes"
    ]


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
    small, large = (peak_bytes(cli, f"runner run s.yaml --set bytes={count}") for count in (10**7, 10**9))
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
