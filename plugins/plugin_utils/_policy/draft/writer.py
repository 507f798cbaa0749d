# SPDX-License-Identifier: GPL-3.0-or-later
"""Writing a policy for people to read and edit: a draft, or an experiment's recommendation."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence

import yaml

WIDTH = 100
_LONG_LIST = 8


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def generate_anchor(self, node: yaml.Node) -> str:
        self.last_anchor_id += 1
        return f"list{self.last_anchor_id}"

    def choose_scalar_style(self) -> str:
        """A selector is easier to read without doubled apostrophes."""
        return '"' if "'" in getattr(self.event, "value", "") else str(super().choose_scalar_style())

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        super().write_double_quoted(text, False)


def comment(text: str, indent: str = "") -> str:
    """Whatever the text holds, it stays a comment."""
    words = "".join(letter if letter.isprintable() else " " for letter in text)
    hanging = "  " if words.startswith("- ") else ""
    lines = textwrap.wrap(words, WIDTH - len(indent) - 2, subsequent_indent=hanging, break_on_hyphens=False)
    return "".join(f"{indent}# {line}\n" for line in lines) or "#\n"


def policy_yaml(heading: Iterable[str], rules: Sequence[Mapping[str, object]], remarks: Sequence[str] = ()) -> str:
    """The `heading` goes on top, and each of the `remarks` above its rule. A long list is written only once."""
    lists: dict[str, object] = {}

    def shared(value: object) -> object:
        return lists.setdefault(repr(value), value) if isinstance(value, list) and len(value) > _LONG_LIST else value

    document = {"rules": [{key: shared(value) for key, value in rule.items()} for rule in rules]}
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=WIDTH)
    above = (comment(remark, "  ") for remark in remarks)
    return "".join(map(comment, heading)) + re.sub(r"(?m)^(?=  - )", lambda __: next(above, ""), text)
