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
