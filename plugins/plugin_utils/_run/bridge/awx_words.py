# SPDX-License-Identifier: GPL-3.0-or-later
"""What a job says under AWX, where there is no command line, the run's folder is deleted, and long output is cut."""

import functools
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.module_utils.common.yaml import yaml_load

from ..._inputs.files import COLLECTION
from ..context import HostContext
from . import awx

# AWX shows 1,024 bytes of each event, and each call of display() is one.
_EVENT_BYTES = 1000
_PHRASES = {
    r"run the same command( again)?": "launch the job again",
    r"-e (?=mitigation_)": "",
    r"with -e\b": "in the survey or in the template's variables",
    r"with --check --diff": "with a preview",
    r"run it without --check": "launch it with the job type Run",
    r"--limit ('![^']*')": r"add \1 to mitigation_hosts",
    r",? or (use )?--limit": "",
    r"with --limit": "with mitigation_hosts",
    r"dd --forks (\d+)": r"llow \1 forks in the template",
    r"adding --ask-become-pass": "with the password in the machine credential",
}
_IN_A_SLICE = (
    " This job is a slice, which sees only its own share of the inventory. Set the template's job slicing to 1, "
    "or leave delivery to a report job after the slices."
)
FILES_ARE_DELETED = "This job's files are deleted when it ends."


def reword(text: str, variables: Mapping[str, Any]) -> str:
    if not awx.is_awx(variables):
        return text
    if awx.is_slice(variables) and re.search(r"not (in|a host of) the inventory\.$", text):
        text += _IN_A_SLICE
    for phrase, instead in _PHRASES.items():
        text = re.sub(phrase, instead, text)
    return re.sub(r"\b(mitigation_\w+)(=[^\s,;]*[^\s,;.])?", _with_field, text)


def _with_field(mention: re.Match[str]) -> str:
    field = _fields().get(mention[1])
    return f"{mention[0]} ('{field}' in the survey)" if field else mention[0]


@functools.cache
def _fields() -> dict[str, str]:
    path = COLLECTION / "awx/surveys.yml"
    questions = yaml_load(path.read_bytes())["mitigation_awx_questions"].values() if path.exists() else ()
    return {question["variable"]: question["question_name"] for question in questions}


def events(text: str) -> Iterator[str]:
    """The text in pieces that AWX shows whole."""
    piece = ""
    for whole in text.split("\n"):
        # A character has up to four bytes.
        is_long = len(whole.encode()) > _EVENT_BYTES - 2
        for line in textwrap.wrap(whole, 200, subsequent_indent="    ", break_on_hyphens=False) if is_long else [whole]:
            # Runner's terminal ends a line with two bytes.
            if len(f"{piece}{line}\n".replace("\n", "\r\n").encode()) > _EVENT_BYTES:
                yield piece
                piece = ""
            piece += f"{line}\n"
    yield piece


def is_thrown_away(first: HostContext) -> bool:
    """A folder that the user has named is taken to be mounted into the job's container."""
    return awx.is_awx(first.ansible.variables) and not first.settings["output_dir"]


def file_lines(first: HostContext, what: str, name: str) -> list[str]:
    """Where a file of the run's folder can be found once the job has ended, if anywhere."""
    settings, folder = first.settings, first.run.folder
    if not is_thrown_away(first):
        return [f"{what} is {folder / name}"]
    if settings["deliver_host"]:
        return [f"{what} is delivered to {settings['deliver_host']}:{settings['deliver_dir']}/{folder.name}/{name}"]
    return []


def results_line(first: HostContext, has_artifacts: bool) -> str:
    """For a job that has no file to point to."""
    artifacts = " Its records are in its artifacts, for a report job later in a workflow." if has_artifacts else ""
    advice = " To keep the report's files, set mitigation_deliver_host and mitigation_deliver_dir."
    is_slice = awx.is_slice(first.ansible.variables)
    return f"{FILES_ARE_DELETED} The summary is in its output.{artifacts}{'' if is_slice else advice}"
