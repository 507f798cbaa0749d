# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes the secrets out of records before a report, which people pass around, is built from them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, cast

from ....module_utils._secrets import MASK, mask_all
from ..._model.records import PlanRecord, Record, of_kind
from ..._model.storable import fingerprint

_WITHHELD = "The output can quote the command, so it is only in the records."

_TEXTS = {
    "run": ("provenance", "warnings"),
    "facts": ("warnings", "hold"),
    "plan": ("cohort", "notes", "skipped_profiles"),
    "boot": ("rejected", "objections"),
    "measurement": ("error", "output", "notes"),
    "policy": ("findings", "warnings"),
    "change": ("before", "after", "reason"),
    "failure": ("reason",),
    "outcome": ("reason", "cohort"),
}
"""By kind of record, the fields of free text that a report shows."""
_COMMANDS = ("command", "setup", "before_each", "before")
# The messages of release 1.0.0 that go on to quote what a command printed.
_QUOTED_OUTPUT = re.compile(
    r"""('before' command failed:|The command printed(?= ['"])|The metric '[^']*' is|' takes only) .*""", re.DOTALL
)
# Masking a value as short as "1" would garble every figure in a message, and hide nothing.
_SHORTEST_SECRET = 4


def without_secrets(records: list[Record]) -> list[Record]:
    """One host's records, or the runs' own. Options and profiles are left to `storable`, where they are read."""
    in_clear = {text for plan in of_kind(records, PlanRecord) for text in _in_clear(plan)}
    secrets = sorted(in_clear, key=lambda text: (-len(text), text))
    return [_cleaned(one, secrets) if any(map(one.get, _TEXTS.get(one["kind"], ()))) else one for one in records]


def _in_clear(plan: PlanRecord) -> Iterator[str]:
    """The commands and environment values that a plan of release 1.0.0 holds."""
    profiles = list(plan["profiles"].values())
    overrides = [options for profile in profiles for options in (profile.get("workload_options") or {}).values()]
    settings: Mapping[str, Any]
    for settings in (*profiles, *overrides, *(workload["options"] for workload in plan.get("workloads") or ())):
        for command in filter(None, map(settings.get, _COMMANDS)):
            if fingerprint(command) != command:
                yield command
        if environment := settings.get("environment"):
            yield from (str(value) for value in environment.values() if value != MASK)


def _cleaned(record: Record, secrets: list[str]) -> Record:
    texts: dict[str, Any] = {key: text for key in _TEXTS.get(record["kind"], ()) if (text := record.get(key))}
    if record["kind"] == "measurement" and "output" in texts and (record.get("options") or {}).get("command"):
        texts["output"] = _WITHHELD
    for key in texts.keys() & {"error", "output", "reason"} if secrets else ():
        texts[key] = _QUOTED_OUTPUT.sub(r"\1 ... (the rest is only in the records).", texts[key])
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                texts[key] = texts[key].replace(secret, MASK)
    return cast(Record, dict(record) | {key: mask_all(value) for key, value in texts.items()})
