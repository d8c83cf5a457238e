def test_a_warning_names_the_load_that_it_is_about(cli):
    cli.write("op.py", "import asyncio\n\nasync def op(op):\n    await asyncio.sleep(0.05)\n")
    outcome = cli.run("""
        steps:
          - {id: easy, load: {python: "op.py:op", count: 1}}
          - {id: queued, load: {python: "op.py:op", rate: 100, count: 20, concurrency: 1}}
    """)
    waited = [text for text in outcome.cell["warnings"] if "every worker was busy" in text]
    assert [text.partition(":")[0] for text in waited] == ["Load 'queued'"]
    assert "Load 'queued': Operations waited" in outcome.markdown
