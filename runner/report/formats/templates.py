"""Jinja, set up so that whatever a template prints is escaped for its format."""

import functools
import traceback
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError, pass_context
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from runner.report import escaping
from runner.report.units import shown
from runner.spec.bundled import bundled
from runner.spec.problems import BadInput, Position, Problem

MARKDOWN, HTML, JUNIT = "results.md", "report.html", "junit.xml"


def target_of(template: Path) -> str:
    """The report that a user's template stands for, by the extension before `.j2`."""
    extension = Path(template.name.removesuffix(".j2").removesuffix(".jinja")).suffix.lower()
    return {".html": HTML, ".xml": JUNIT}.get(extension, MARKDOWN)


@functools.cache
def _environment(*, markdown: bool) -> Environment:
    @pass_context  # or else Jinja would escape constants as HTML when it compiles them
    def finalize(_: object, value: object) -> object:
        if isinstance(value, Markup):
            return value
        return escaping.markdown(value) if markdown else escaping.printable(value)

    environment = SandboxedEnvironment(
        loader=FileSystemLoader(bundled("templates")),
        autoescape=True,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"unit": shown, "code": escaping.code_span, "fenced": escaping.code_block}
    return environment


def render(report: str, data: Mapping[str, object]) -> str:
    """A bundled template, by the name of the file that it gives."""
    return _environment(markdown=report.endswith(".md")).get_template(f"{report}.j2").render(data)


def render_users(template: Path, data: Mapping[str, object] | None) -> str:
    """Without `data` the template is only compiled. Raises BadInput with the line at fault."""
    environment = _environment(markdown=target_of(template) == MARKDOWN)
    try:
        source = template.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"cannot read the template {template}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"the template {template} is not UTF-8: save it as that") from None
    try:
        compiled = environment.from_string(source)
        return "" if data is None else compiled.render(data)
    except TemplateSyntaxError as error:
        line, message = error.lineno, str(error.message)
    except Exception as error:  # a template is a program, and may raise anything
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        line = lines[-1] if lines and lines[-1] else 1
        message = str(error)
        if isinstance(error, TemplateNotFound):
            message = f"'{error.name}' is not a bundled template; choose from {', '.join(environment.list_templates())}"
    raise BadInput([Problem(Position(template, line), message)])
