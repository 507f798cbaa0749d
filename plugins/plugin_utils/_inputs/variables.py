# SPDX-License-Identifier: GPL-3.0-or-later
"""The playbooks' variables, as the table in meta/variables.yml describes them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ansible.module_utils.common.yaml import yaml_load

from ...module_utils import _convert
from ...module_utils._errors import MitigationError
from .._model.settings import Playbook
from . import values
from .files import COLLECTION

PREFIX = "mitigation_"

CHANGING = ("enforce", "rollback")
MEASURING = ("ab", "measure")
REBOOTING = ("ab", "restore", *CHANGING)


class Variable(NamedTuple):
    kind: str
    playbooks: list[Playbook]
    description: str
    limits: list[object] | None = None
    default: object = None
    run_wide: bool = False

    def convert(self, value: object) -> object:
        converter = getattr(values if hasattr(values, self.kind) else _convert, self.kind)
        return converter(*self.limits)(value) if self.limits else converter(value)


VARIABLES = {name: Variable(**row) for name, row in yaml_load((COLLECTION / "meta/variables.yml").read_bytes()).items()}
RUN_WIDE = [name for name, variable in VARIABLES.items() if variable.run_wide]


def used_by(playbook: str) -> list[str]:
    return [name for name, variable in VARIABLES.items() if playbook in variable.playbooks]


def refuse_misspellings(names: Iterable[str]) -> None:
    """`mitigation_host=web1` would otherwise mean every host. Names unlike any of ours are the user's own."""
    for name in sorted(names):
        short = name.removeprefix("mitigations_").removeprefix(PREFIX)
        if short == name or name.removeprefix(PREFIX) in VARIABLES:
            continue
        if closest := difflib.get_close_matches(short, VARIABLES, n=1, cutoff=0.85):
            raise MitigationError(f"There is no variable {name}. Did you mean {PREFIX}{closest[0]}?")


def parse(given: Mapping[str, object]) -> dict[str, Any]:
    """Every variable's value by its name without the prefix. A survey question left blank counts as not given."""
    parsed = {}
    for name, variable in VARIABLES.items():
        value = given.get(name)
        blank = value is None or (isinstance(value, str) and not value.strip())
        with _convert.place(PREFIX + name):
            parsed[name] = variable.default if blank else variable.convert(value)
    return parsed
