import os


def test_a_commands_input_output_and_exit_code(cli):
    (cli.folder / "sub").mkdir()
    outcome = cli.run("""
        steps:
          - id: a
            shell:
              command: cat; echo "$WHO in ${PWD##*/}" >&2; exit 3
              stdin: '{"n": ${{ 1 + 1 }}}'
              env: {WHO: "$(me); 'x'"}
              cwd: sub
              parse: json
              ok: [0, 3]
    """)
    step = outcome.cell["steps"]["a"]
    assert (step["exit_code"], step["value"], step["stderr"]) == (3, {"n": 2}, "$(me); 'x' in sub\n")


def test_output_beyond_the_limit_is_no_data_and_never_a_part_of_it(cli):
    outcome = cli.run(
        """
        steps:
          - {id: a, shell: "head -c 17000000 /dev/zero; echo FAILED"}
          - assert: "'FAILED' not in a.stdout"
        """,
        code=1,
    )
    (check,) = outcome.cell["checks"]
    assert (check["verdict"], "16 MiB" in check["reason"]) == ("no_data", True)


def test_a_background_command_can_be_stopped(cli):
    outcome = cli.run("""
        steps:
          - {id: a, background: true, shell: "echo up; sleep 600"}
          - wait: {file: "${{ a.log }}", until: "'up' in value"}
          - join: {id: a, stop: true}
    """)
    assert outcome.cell["steps"]["a"]["value"] == "up"


def test_a_file_is_written_from_a_template_and_appended_to(cli):
    cli.write("in.conf", "port ${{ 40 +\n 2 }}; $host {x}\n")
    cli.run('steps:\n- file: {path: a/b.conf, from: in.conf}\n- file: {path: a/b.conf, text: "é", append: true}\n')
    assert (cli.folder / "a/b.conf").read_text() == "port 42; $host {x}\né"


def test_a_mistake_in_a_template_is_found_at_its_line(cli):
    cli.write("in.conf", "fine\n${{ parms.port }}\n")
    assert "in.conf:2:1: unknown name 'parms'" in cli.refused("steps: [file: {path: out, from: in.conf}]")


def test_null_unsets_a_variable_wherever_a_command_has_an_env(cli):
    cli.write("show", 'echo "${OURS-unset},${FILED-unset},${EMPTY-unset},${KEPT-unset}"')
    cli.write(".env", "FILED=filed")
    outcome = cli.run(
        """
        env_file: .env
        services:
          a:
            shell: sh show; sleep 600
            env: &env {OURS: null, FILED: "${{ none if run.id else 'x' }}", EMPTY: "", NEVER_SET: null}
            ready: {log: a, until: "'kept' in value"}
        steps:
          - start: a
          - {id: service, scrape: {log: a}}
          - {id: ran, run: {command: sh show, env: *env}}
          - {id: script, shell: {command: sh show, env: *env}}
          - {id: probe, scrape: {command: {command: sh show, env: *env}}}
          - {id: whole, run: {command: sh show, env: "${{ {'OURS': none, 'FILED': none, 'EMPTY': ''} }}"}}
          - {id: later, run: sh show}
        """,
        env={"OURS": "ours", "KEPT": "kept"},
    )
    seen = {name: step["value"].strip() for name, step in outcome.cell["steps"].items() if "value" in step}
    assert seen.pop("later") == "ours,filed,unset,kept"
    assert seen == dict.fromkeys(["service", "ran", "script", "probe", "whole"], "unset,unset,,kept")


def test_an_absent_key_does_not_unset_a_variable(cli):
    outcome = cli.run("steps: [run: {command: 'true', env: {A: '${{ env.NO_SUCH_VARIABLE }}'}}]\n", code=1)
    assert "no key 'NO_SUCH_VARIABLE'" in outcome.cell["reason"]


def test_a_program_is_not_looked_for_on_a_path_that_was_unset(cli):
    cli.write("bin/mine", "#!/bin/sh").chmod(0o755)
    path = f"{cli.folder}/bin:{os.environ['PATH']}"
    outcome = cli.run("steps: [run: mine, run: {command: mine, env: {PATH: null}}]\n", code=1, env={"PATH": path})
    assert "it is not on PATH" in outcome.cell["reason"]
