import os

import pytest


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


def test_size_gives_the_bytes_of_a_file_a_glob_or_a_folder_with_each_file_once(cli):
    for name, size in {"a.db": 1, "b.db": 20, "sub/c.db": 300, "sub/.hidden": 4000, "empty": 0}.items():
        cli.write(f"data/{name}", "x" * size)
    data = cli.folder / "data"
    os.link(data / "a.db", data / "hard")
    os.mkfifo(data / "pipe")
    for name, target in {"soft": "b.db", "broken": "absent", "sub/up": ".."}.items():
        (data / name).symlink_to(target)
    cli.write("plain/sub/a", "é")
    with (cli.folder / "large").open("wb") as file:
        file.truncate(2**25)
    outcome = cli.run("""
        steps:
          - for_each:
              in: {data/b.db: 20, data/empty: 0, data/*.db: 21, data: 4321, plain/**: 2, large: 33554432}
              steps:
                - {id: found, scrape: {file: {path: "${{ item.key }}", size: true}}}
                - assert: found.value == item.value
          - {id: content, scrape: {file: {path: plain/sub/a, size: false}}}
          - assert: content.value == 'é'
    """)
    assert {check["verdict"] for check in outcome.cell["checks"]} == {"pass"}


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent", "there is no file at"),
        ("*.db", "no file matches"),
        ("hollow", "there is no file at"),
        ("hollow/*", "there is no file at"),
        ("tangled", "cannot read"),
        ("", "`path` is empty"),
    ],
)
def test_no_file_is_not_a_size_of_zero_and_a_part_is_not_the_whole(cli, path, message):
    (cli.folder / "hollow/sub").mkdir(parents=True)
    cli.write("tangled/a", "x")
    (cli.folder / "tangled/loop").symlink_to("loop")
    outcome = cli.run(f"steps: [scrape: {{file: {{path: '{path}', size: true}}}}]\n", code=1)
    assert (outcome.cell["status"], message in outcome.cell["reason"]) == ("error", True)


def test_a_wait_outlasts_a_file_that_is_not_there_yet(cli):
    outcome = cli.run("""
        steps:
          - {id: early, wait: {file: {path: grown, size: true}, until: value < 5, within: 100ms}}
          - {background: true, shell: printf 12345 > grown}
          - {id: late, wait: {file: {path: grown, size: true}, until: value == 5}}
          - record: {early: early.met, late: late.value}
    """)
    assert outcome.cell["values"] == {"early": False, "late": 5}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("scrape: {file: {path: a, size: true}, parse: json}", "takes no `parse`"),
        ("{sleep: 1ms, meter: {file: {path: a, size: true}}}", "takes no `parse`"),
        ("scrape: {file: {size: true}}", "needs `path`"),
        ("wait: {file: {path: a, size: true}, until: value == '1'}", "compares a number with text"),
    ],
)
def test_mistakes_with_size_are_refused(cli, step, message):
    assert message in cli.refused(f"steps: [{step}]")


def test_an_expression_cannot_ask_for_the_size(cli):
    outcome = cli.run("""steps: [scrape: {file: "${{ {'path': run.dir, 'size': true} }}"}]\n""", code=1)
    assert "only its path" in outcome.cell["reason"]


def test_brackets_are_a_pattern_unless_a_folder_has_them_in_its_name(cli):
    for name in ("run[1]/a.txt", "run[1]/b.txt", "run2/c.txt", "run3/d.txt"):
        cli.write(name, name[-5])
    scenario = f"""
        steps:
          - {{id: relative, scrape: {{file: "run[1]/*.txt"}}}}
          - {{id: absolute, scrape: {{file: "{cli.folder}/run[1]/*.txt"}}}}
          - {{id: pattern, scrape: {{file: "run[23]/*.txt"}}}}
          - record: {{relative: relative.value, absolute: absolute.value, pattern: pattern.value}}
    """
    assert cli.run(scenario).cell["values"] == {"relative": "ab", "absolute": "ab", "pattern": "cd"}
