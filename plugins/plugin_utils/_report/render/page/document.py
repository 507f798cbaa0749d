# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders report.html: one file, with its styles, its scripts and the data of its host list inside."""

import base64
import functools
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from ...._model.report import Report
from ... import wording
from ..documents import environment, outline
from ..findings.flaws import every_flaw, standing
from ..overview import CohortView
from . import facets, plots
from .host_figures import host_figures
from .index import HostIndex
from .panels import panels

_HERE = Path(__file__).parent
_STYLES = ("colours", "base", "answer", "tables", "plots", "hosts", "print")
# They share one scope, and each uses only those before it.
_SCRIPTS = ("dom", "fleet", "figures", "search", "address", "charts", "details", "rows", "export", "controls", "main")


def render_page(report: Report, views: Sequence[CohortView]) -> str:
    flaws, index = every_flaw(report), HostIndex(report["hosts"])
    exposure = standing(report, flaws)
    for selection in facets.every_selection(report, views, flaws, exposure):
        index.add(selection)
    script = _joined("scripts", _SCRIPTS, "js")
    return (
        _environment()
        .get_template("page.html.j2")
        .render(
            outline(report, views, flaws),
            index=index,
            standing=exposure,
            panels=panels(report, flaws, exposure),
            figures=host_figures(report, views),
            style=_joined("styles", _STYLES, "css"),
            script=script,
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _joined(folder: str, names: Sequence[str], suffix: str) -> Markup:
    return Markup("".join((_HERE / folder / f"{name}.{suffix}").read_text("utf-8") for name in names))


@functools.cache
def _environment() -> jinja2.Environment:
    made = environment(_printable, _HERE / "templates")
    made.filters.update(mark_names=_mark_names, break_before_values=_break_before_values, script_data=_script_data)
    made.globals.update(facets=facets, plots=plots)
    return made


def _printable(value: object) -> object:
    return wording.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _mark_names(sentence: str, names: Iterable[str]) -> Markup:
    """Sets the quoted profile names of a sentence apart, since a name like current or off reads as a word."""
    pieces = re.split(f"'({'|'.join(map(re.escape, names))})'", wording.printable(sentence))
    return Markup().join(Markup("<var>{}</var>").format(one) if place % 2 else one for place, one in enumerate(pieces))


def _break_before_values(text: str) -> Markup:
    """A kernel parameter that is too long for its line would otherwise break anywhere, as in =of and f."""
    return Markup("<wbr>=").join(wording.printable(text).split("="))


def _script_data(data: object) -> Markup:
    """Without a `<`, no text can end the script element."""
    return Markup(json.dumps(data, separators=(",", ":"), check_circular=False).replace("<", "\\u003c"))
