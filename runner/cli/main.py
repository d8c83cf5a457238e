"""Where the `runner` command starts. It imports nothing until it can take a Ctrl-C without a traceback."""


def main() -> None:
    try:
        from runner.cli.starting import exit_at_ctrl_c, nothing_to_undo

        with nothing_to_undo():
            from runner.cli.commands import dispatch
        try:
            dispatch()
        finally:
            exit_at_ctrl_c()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
