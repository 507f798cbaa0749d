# SPDX-License-Identifier: GPL-3.0-or-later
"""Workloads and profiles as records keep them: enough to tell whether two are equal, and no secret."""

import hashlib
from collections.abc import Mapping
from typing import Any

from ...module_utils._secrets import MASK, mask, mask_all
from .settings import Profile

_COMMANDS = ("command", "setup", "before_each")
_FINGERPRINT = "fingerprint:"
# How Prometheus is reached. They have no bearing on its figures, and may change before a run is resumed.
_ACCESS = ("username", "password", "token", "ca_file", "client_cert", "client_key", "query_timeout")

# The options that a record cannot give back, so each call takes them from the variables.
FROM_VARIABLES = (*_COMMANDS, "environment", "url")


def fingerprint(command: str) -> str:
    """Enough to notice that a command has changed."""
    if command.startswith(_FINGERPRINT):
        return command
    return _FINGERPRINT + hashlib.sha256(command.encode("utf-8", "surrogatepass")).hexdigest()[:8]


def storable_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """It takes its own result too, and the clear values that older records hold."""
    stored = {name: value for name, value in options.items() if name not in _ACCESS}
    if options.get("url"):
        stored["url"] = mask(options["url"])
    stored |= {name: fingerprint(options[name]) for name in _COMMANDS if options.get(name)}
    if options.get("environment"):
        stored["environment"] = dict.fromkeys(options["environment"], MASK)
    return stored


def storable_profile(profile: Profile) -> Profile:
    stored: Profile = mask_all(profile)
    if profile.get("before"):
        stored["before"] = fingerprint(profile["before"])
    if overrides := profile.get("workload_options"):
        stored["workload_options"] = {label: storable_options(options) for label, options in overrides.items()}
    return stored
