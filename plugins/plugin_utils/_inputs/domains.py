# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_failure_domains, in each of the ways that it can be written."""

import re
from collections.abc import Callable, Mapping

from ...module_utils._convert import Invalid, place, shown
from ...module_utils._errors import MitigationError
from . import values

NAME = "failure_domains"


def parse(value: object) -> list[tuple[str, str]]:
    """Each domain with its limit, as a number or a percentage. A domain may come twice."""
    if isinstance(value, str) and re.search(r":\s", value):
        value = values.structure(value)
    found = []
    for item in values.items(value):
        for name, limit in item.items() if isinstance(item, Mapping) else [(item, 1)]:
            with place(f"the limit of {shown(name)}"):
                allowed = values.serial(re.sub(r"\s+%", "%", values.word(limit)))
            found.append((_name(name), allowed))
    return found


def _name(value: object) -> str:
    name = "" if value is None else values.sentence(value)
    if "{{" in name or "{%" in name:
        raise MitigationError(f"Ansible does not fill in {shown(name)} where it comes from. Write it in a YAML file.")
    if not name:
        raise Invalid("a domain's name, a list of names, or a mapping of names to limits", value)
    if "," in name:
        # pylint: disable-next=raising-format-tuple
        raise Invalid("one name for each domain, as in [rack-1, {api: 2}]", value)
    # The limit would otherwise become a part of the name.
    if re.search(r"[=:]\s*\d+%$|=\s*\d+$", name):
        # pylint: disable-next=raising-format-tuple
        raise Invalid("a mapping such as {api: 25%} to give a limit", value)
    return name


def with_names_filled_in(value: object, template: Callable[[object], object]) -> object:
    """Ansible fills in the values of a mapping, but leaves a key such as `rack-{{ rack }}` as it is."""
    if isinstance(value, Mapping):
        return [{values.word(template(name)): limit} for name, limit in value.items()]
    if isinstance(value, list | tuple):
        return [one for item in value for one in values.listed(with_names_filled_in(item, template)) or [item]]
    return value
