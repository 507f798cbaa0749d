# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders report.md and plan.md. Whatever a template prints is escaped for its format."""

import functools
import html
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..._model.report import Report
from .. import wording
from . import measured, overview, tables
from .findings import baseline, flaws, fleet_tables, selections, statements
from .overview import CohortView

MOST_COHORTS = 60

_TEMPLATES = Path(__file__).with_name("templates")
# An underscore inside a word is no emphasis. Escaping the colon and the dot keeps text from becoming a link.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=](?=[-+= ]|$)")


def render_markdown(report: Report, views: Sequence[CohortView]) -> str:
    return _render("report.md.j2", outline(report, views, flaws.every_flaw(report)))


def render_plan(template: str, **parts: object) -> str:
    """A rollout's plan.md, or a part of it."""
    return _render(template, parts)


def _render(template: str, parts: dict[str, object]) -> str:
    return re.sub(r"\n{3,}", "\n\n", _markdown().get_template(template).render(parts)).rstrip() + "\n"


def outline(report: Report, views: Sequence[CohortView], every_flaw: list[flaws.Flaw]) -> dict[str, object]:
    """What sections.j2 works from."""
    return {
        "report": report,
        "every_view": views,
        "views": views[:MOST_COHORTS],
        "every_flaw": every_flaw,
        "statements": statements.by_section(report),
    }


def environment(finalize: Callable[[object], object], *folders: Path) -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, _TEMPLATES]),
        autoescape=True,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Each template is compiled for one use, so optimising it takes longer than it saves.
        optimized=False,
    )
    made.globals.update(flaws=flaws, fleet_tables=fleet_tables, measured=measured, overview=overview)
    made.globals.update(earlier=baseline, selections=selections, tables=tables, wording=wording)
    return made


@functools.cache
def _markdown() -> jinja2.Environment:
    made = environment(_for_markdown)
    made.filters.update(preformatted=_preformatted, code_block=_code_block)
    return made


def _for_markdown(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    return Markup(html.escape(_MARKDOWN_SYNTAX.sub(r"\\\g<0>", wording.one_line(value)), quote=False))


def _preformatted(text: str) -> Markup:
    return Markup(f"<pre>{html.escape(wording.printable(text), quote=False)}</pre>")


def _code_block(text: str) -> Markup:
    """Indented, since the text could close a fence."""
    return Markup(re.sub(r"(?m)^", "    ", wording.printable(text).rstrip()))
