# SPDX-License-Identifier: GPL-3.0-or-later
"""As much of PromQL as it takes to fill in a query's placeholders and to find the series that it reads."""

import re
from typing import NamedTuple

from ...module_utils._errors import MitigationError

LABEL = r"[A-Za-z_][A-Za-z0-9_]*"
STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
_NAME = r"[A-Za-z_:][A-Za-z0-9_:]*"
_MATCHERS = rf"""(?:{STRING}|[^{{}}"'`])*"""
_HOST = re.compile(r"\$host\b|\$\{host\}")
_PART = re.compile(rf"(?P<operator>[=!]~|=)?\s*(?P<string>{STRING})|\$(?P<placeholder>\w*)")
_SELECTOR = re.compile(
    rf"{STRING}|(?P<counter>\b(?:i?rate|increase)\s*\(\s*)?"
    rf"(?:(?<![\w:])(?!(?:and|or|unless|bool|group_left|group_right)\b)(?P<name>{_NAME})\s*)?"
    rf"\{{(?P<matchers>{_MATCHERS})\}}(?P<range>\s*\[)?"
)


class Subject(NamedTuple):
    """What `$host` stands for."""

    label: str
    name: str

    def matcher(self) -> str:
        """With any port, since each exporter of a host has its own."""
        name, port = _literal(self.name), "(:[0-9]+)?"
        is_ipv6 = self.name.count(":") > 1 and not self.name.startswith("[")
        pattern = rf"{name}|\[{name}\]{port}" if is_ipv6 else name + port
        return f"{self.label}=~{quoted(pattern)}"


class Selector(NamedTuple):
    name: str
    matchers: str
    is_counter: bool = False
    has_range: bool = False

    def __str__(self) -> str:
        return f"{self.name}{{{self.matchers}}}"

    def narrowed(self, *matchers: str) -> "Selector":
        return self._replace(matchers=", ".join(filter(None, (self.matchers, *matchers))))

    @property
    def names_host(self) -> bool:
        return bool(_HOST.search(self.matchers))


def normalised(query: str) -> str:
    """On one line, without comments, and with each placeholder outside strings in its short spelling."""
    plain = re.sub(rf"({STRING})|(?:\s|#.*)+", lambda found: found[1] or " ", query).strip()
    return re.sub(rf"({STRING})|\$\{{(\w+)\}}", lambda found: found[1] or f"${found[2]}", plain)


def selectors(query: str) -> list[Selector]:
    """Those with braces. A bare name cannot be told from a label's without parsing the whole language."""
    found = (one for one in _SELECTOR.finditer(query) if one["matchers"] is not None)
    return [
        Selector(one["name"] or "", one["matchers"].strip(" ,"), bool(one["counter"]), bool(one["range"]))
        for one in found
    ]


def lone_selector(text: str) -> Selector | None:
    found = re.fullmatch(rf"({_NAME}) ?(?:\{{({_MATCHERS})\}})?", text)
    return Selector(found[1], (found[2] or "").strip(" ,")) if found else None


def fill(query: str, subject: Subject, seconds: int) -> str:
    values = {"host": subject.matcher(), "window": f"{seconds}s", "seconds": str(seconds)}

    def filled(part: re.Match[str]) -> str:
        if part["string"]:
            return part[0].removesuffix(part["string"]) + _with_name(part["string"], part["operator"], subject.name)
        if part["placeholder"] not in values:
            raise MitigationError(f"There is no placeholder {part[0]}. Write $host, $window or $seconds.")
        return values[part["placeholder"]]

    return _PART.sub(filled, query)


def _with_name(string: str, operator: str | None, name: str) -> str:
    if not _HOST.search(string):
        return string
    if not operator:
        raise MitigationError('$host must stand among labels: alone, as in up{$host}, or as in up{node="$host"}.')
    if operator != "=":
        if re.search(rf"(?:{_HOST.pattern})\.[*+]", string):
            raise MitigationError('"$host.*" would give web1 the figures of web10 too. Write "$host:.*", or {$host}.')
        name = _literal(name)
    if string.startswith("`"):
        string = quoted(string[1:-1])
    return _HOST.sub(lambda __: _escaped(name, string[0]), string)


def equals(label: str, value: str) -> str:
    return f"{label if re.fullmatch(LABEL, label) else quoted(label)}={quoted(value)}"


def quoted(text: str) -> str:
    return '"' + _escaped(text, '"') + '"'


def _escaped(text: str, quote: str) -> str:
    return text.replace("\\", "\\\\").replace(quote, "\\" + quote).replace("\n", "\\n")


def _literal(text: str) -> str:
    """A regular expression that matches only this text."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
