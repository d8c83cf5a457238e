def test_a_regex_reads_globs_and_logs_of_any_size_and_never_half_a_line(cli):
    cli.write("logs/a.log", "took 1.5 ms\n")
    cli.write("logs/b.log", "noise\ntook 2 ms\ntook 3 ms")
    outcome = cli.run(
        r"""
        services:
          a:
            shell: echo n=1; head -c 20000000 /dev/zero | tr '\0' '\n'; printf 'n=2\nn=3'; touch written; sleep 600
            ready: {file: written}
        steps:
          - start: a
          - {id: files, scrape: {file: logs/*.log, parse: {regex: 'took (?P<ms>\S+)'}}}
          - {id: log, scrape: {log: a, parse: {regex: 'n=(?P<v>\d+)'}}}
          - record: {files: "files.value | fill('{n}:{ms}')", log: "log.value | fill('{n}:{v}')"}
          - scrape: {log: a}
        """,
        code=1,
    )
    assert outcome.cell["values"] == {"files": ["1:1.5", "1:2", "2:3"], "log": ["1:1", "2:2"]}
    assert "16 MiB" in outcome.cell["reason"]
