# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders report.html and report.md. Whatever a template prints is escaped for its format."""

import base64
import functools
import hashlib
import html
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..._model.report import Report
from .. import wording
from ..analyse.protection import SAFE_STATES
from ..model import collected
from . import overview, plots, tables
from .overview import CohortView

MOST_COHORTS = 60

_TEMPLATES = Path(__file__).with_name("templates")
# An underscore inside a word is no emphasis. Escaping the colon and the dot keeps text from becoming a link.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=](?=[-+= ]|$)")


def render_page(report: Report, views: Sequence[CohortView]) -> str:
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    data = json.dumps(_host_data(report, views), separators=(",", ":")).replace("<", "\\u003c")
    template = _environment(is_html=True).get_template("page.html.j2")
    return template.render(
        report=report,
        views=views[:MOST_COHORTS],
        style=Markup((_TEMPLATES / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        host_data=Markup(data),
    )


def render_markdown(report: Report, views: Sequence[CohortView]) -> str:
    text = _environment(is_html=False).get_template("report.md.j2").render(report=report, views=views[:MOST_COHORTS])
    return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


def render_plan(template: str, **parts: object) -> str:
    """A rollout's plan.md, or a part of it."""
    return re.sub(r"\n{3,}", "\n\n", _environment(is_html=False).get_template(template).render(parts)).rstrip() + "\n"


@functools.cache
def _environment(is_html: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_for_html if is_html else _for_markdown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(mark_names=_mark_names, preformatted=_preformatted, code_block=_code_block)
    environment.globals.update(overview=overview, plots=plots, tables=tables, wording=wording)
    return environment


def _for_html(value: object) -> object:
    return wording.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _mark_names(sentence: str, names: Iterable[str]) -> Markup:
    """Sets the quoted profile names of a sentence apart, since a name like current or off reads as a word."""
    pieces = re.split(f"'({'|'.join(map(re.escape, names))})'", wording.printable(sentence))
    return Markup().join(Markup("<var>{}</var>").format(one) if place % 2 else one for place, one in enumerate(pieces))


def _for_markdown(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    return Markup(html.escape(_MARKDOWN_SYNTAX.sub(r"\\\g<0>", wording.one_line(value)), quote=False))


def _preformatted(text: str) -> Markup:
    return Markup(f"<pre>{html.escape(wording.printable(text), quote=False)}</pre>")


def _code_block(text: str) -> Markup:
    """Indented, since the text could close a fence."""
    return Markup(re.sub(r"(?m)^", "    ", wording.printable(text).rstrip()))


def _host_data(report: Report, views: Sequence[CohortView]) -> dict[str, object]:
    """The host table, which page.js draws a page at a time. Texts are places in `texts`, to keep the file small."""
    texts: dict[str, int] = {}

    def text(value: str | None) -> int:
        return texts.setdefault(value or "", len(texts))

    compared = ((view, contrast["profile"]) for view in views for contrast in reversed(view.cohort["contrasts"]))
    rows = collected((row["name"], row) for view, profile in compared for row in view.host_rows(profile))
    gaps: dict[str, list[int] | None] = {}
    for group in report["exposure"]["groups"]:
        unsafe = [text(f"{name} {state}") for name, state in group["states"].items() if state not in SAFE_STATES]
        gaps.update(dict.fromkeys(group["hosts"], unsafe if group["states"] else None))
    remarks = {name: list(host["confounders"]) for name, host in report["hosts"].items()}
    for finding in report["policy"]["findings"] if report["policy"] else ():
        for name in finding["hosts"]:
            remarks[name].append(finding["reason"])
    hosts = [
        {
            "name": wording.printable(name),
            "about": [text(host[key]) for key in ("status", "cohort", "reason", "kernel", "microcode", "policy")],
            "groups": [text(group) for group in host["groups"] if group != "all"],
            "remarks": [text(remark) for remark in remarks[name]],
            "gaps": gaps.get(name),
            "emulated": int(host["emulated"]),
            "boots": [
                [boot["boot"], text(boot["profile"]), [[text(key), value] for key, value in boot["values"].items()]]
                for boot in host["boots"]
            ],
            "results": [
                [
                    text(f"{row['profile']} against {row['reference']}"),
                    text(wording.subject(row)),
                    text(wording.flagged_verdict(row)),
                    row["change_percent"],
                    wording.movement(row),
                    wording.interval(row) if row["interval_percent"] else "",
                    text("" if "workloads" in row else row["workload"]),
                ]
                for row in rows.get(name, ())
            ],
        }
        for name, host in report["hosts"].items()
    ]
    units = {
        row["workload"]: ", ".join(filter(None, (row["unit"], f"{row['better']} is better")))
        for view in views
        for row in view.deciding.comparisons
        if row["primary"]
    }
    profiles = list(dict.fromkeys(profile for view in views for profile in view.cohort["profiles"]))
    return {"texts": list(texts), "hosts": hosts, "units": list(units.items()), "profiles": profiles}
