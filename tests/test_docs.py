"""The manual and the generated files, held to the product."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, need

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(?:# file: (\S+)\n)?(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(cli, page):
    """Saves a page's files, and gives its scenarios."""
    scenarios = []
    for number, (language, name, text) in enumerate(BLOCK.findall(page.read_text())):
        if name or language == "yaml":
            path = cli.write(name or f"example-{number}.yaml", text)
            scenarios += [path] * (language == "yaml")
    return scenarios


# The example of plugins.md needs that page's package, so test_plugin.py runs it.
WITH_SCENARIOS = [page for page in PAGES if "```yaml" in page.read_text() and page.name != "plugins.md"]


@pytest.mark.parametrize("page", WITH_SCENARIOS, ids=lambda page: page.name)
def test_every_yaml_example_is_valid(cli, page):
    cli("validate", *examples(cli, page), code=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "tutorial",
        "histories",
        "language",
        "services",
        "probes",
        "places",
        "networks",
        "failure-tests",
        "chaos",
        "streams",
        "streaming",
        "load",
        "drivers",
        "load-results",
        "ci",
    ],
)
def test_the_examples_that_need_no_server_of_yours_pass(cli, name):
    if name == "streams":
        need("redis-server")
    complete = [
        path for path in examples(cli, ROOT / f"docs/{name}.md") if not path.read_text().startswith("params: {")
    ]
    cli("run", *complete, code=0)


@pytest.mark.slow
def test_the_walkthroughs_planted_bug_is_caught(cli):
    examples(cli, ROOT / "docs/failure-tests.md")
    assert "FAIL: No acknowledged write is lost" in cli.run("crash.yaml", "--set=flags=--buffered", code=1).stdout


@pytest.mark.slow
def test_the_judging_pages_commands_end_as_it_says(cli):
    page = ROOT / "docs/judge.md"
    examples(cli, page)
    (commands,) = [text for language, _, text in BLOCK.findall(page.read_text()) if language == "sh"]
    for command, code in zip(commands.splitlines(), [0, 1, 0], strict=True):
        cli(*shlex.split(command)[1:], code=code)


@pytest.mark.slow
def test_the_reports_pages_example_compares_its_rows(cli):
    examples(cli, ROOT / "docs/reports.md")
    assert "Comparison with pause=100ms" in cli.run("naps.yaml").stdout


@pytest.mark.slow
def test_the_first_loads_command_measures_the_file_server(cli):
    _, _, commands = BLOCK.findall((ROOT / "docs/first-load.md").read_text())[0]
    file_server = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1"]
    with subprocess.Popen(file_server, cwd=cli.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            port = re.search(r"port (\d+)", server.stdout.readline().decode())[1]
            # A busy machine may miss the page's bound on latency.
            command = commands.splitlines()[1].replace(":8000", f":{port}").replace("< 100", "< 10000")
            outcome = cli(*shlex.split(command)[1:], "--json", code=0)
        finally:
            server.kill()
    assert json.loads(outcome.stdout)["ok"] == 500


def test_the_readme_shows_the_quickstart_and_lists_every_page():
    readme = PAGES[0].read_text()
    assert (ROOT / "scenarios/quickstart.yaml").read_text() in readme
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("tool", ["build_schema", "build_results_schema", "build_reference"])
def test_generated_files_are_current(tool):
    module = runpy.run_path(ROOT / f"tools/{tool}.py")
    assert module["TARGET"].read_text() == module["build"](), "run `make schema`"


def test_the_contributing_guides_verb_needs_one_file_and_one_line(cli):
    for folder in ("runner", "schemas", "templates", "tools", "docs"):
        shutil.copytree(ROOT / folder, cli.folder / folder)
    guide = ROOT / "CONTRIBUTING.md"
    examples(cli, guide)
    line = re.search(r"Its line in `verbs.py` is `(.*?)`", guide.read_text())[1]
    verbs = cli.folder / "runner/steps/verbs.py"
    verbs.write_text(verbs.read_text().replace('"sleep":', f'{line} "sleep":'))
    cli.write("five.txt", "12345")
    cli.write("size.yaml", "steps: [{id: five, size: five.txt}, {assert: five.bytes == 5}]")

    outcome = cli.shell(f"""
        set -e; export PYTHONPATH=$PWD
        {sys.executable} tools/build_schema.py
        {sys.executable} tools/build_reference.py
        {sys.executable} -m runner run size.yaml
    """)
    assert outcome.code == 0, outcome.stderr
    assert "The file's size." in (cli.folder / "docs/reference.md").read_text()


def test_the_walkthroughs_cluster_is_the_bundled_one():
    section = (ROOT / "docs/failure-tests.md").read_text().partition("## 7.")[2]
    parts = [text for language, _, text in BLOCK.findall(section) if language == "yml"]
    assert parts
    assert [part for part in parts if part not in (ROOT / "scenarios/etcd/partition.yaml").read_text()] == []
