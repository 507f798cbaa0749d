# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading each host's variables. No host is touched until this has passed for all of them."""

import hashlib
import json
from collections.abc import Iterable, Mapping

from ...module_utils._convert import place
from ...module_utils._errors import MitigationError
from .._inputs import domains, variables
from .._inputs.settings import settings_from, without_secrets
from .._inputs.values import plain
from .._model.settings import Playbook, Settings
from .batches import hooks
from .context import HostContext
from .scratch import HostInputs


def read_inputs(host: HostContext, playbook: Playbook) -> None:
    """Check one host's variables. A mistake is only noted, so that checked_settings() can report it once."""
    visible, scratch = host.ansible.variables, host.scratch
    groups = list(map(str, visible["group_names"]))
    note: HostInputs = {"groups": groups, "failure_domains": [], "key": "", "run_wide": {}, "error": None}
    try:
        variables.refuse_misspellings(name for name in visible if name.startswith("mitigation"))
        given = given_values(host, variables.used_by(playbook))
        with place(variables.PREFIX + domains.NAME):
            note["failure_domains"] = domains.parse(given.pop(domains.NAME, None))
        note["run_wide"] = {name: given.get(name) for name in variables.RUN_WIDE}
        key = note["key"] = hashlib.sha256(json.dumps([playbook, given]).encode()).hexdigest()
        # Most hosts have the same variables, and each distinct set is checked once.
        if not scratch.settings.has(key):
            settings = settings_from(given, playbook, visible["groups"]["all"])
            scratch.hooks_vary.put(_check_hooks(host, settings), key)
            scratch.settings.put(without_secrets(settings), key)
        elif scratch.hooks_vary.get(key):
            _check_hooks(host, scratch.settings.get(key))
    except MitigationError as error:
        note["error"] = str(error)
    scratch.inputs.put(note, host.name)


def given_values(
    host: HostContext, names: Iterable[str], visible: Mapping[str, object] | None = None
) -> dict[str, object]:
    """The values as the user gave them, secrets included."""
    visible = host.ansible.variables if visible is None else visible
    given = {}
    for name in names:
        if variables.PREFIX + name in visible:
            try:
                value = host.ansible.template(visible[variables.PREFIX + name])
                if name == domains.NAME:
                    value = domains.with_names_filled_in(value, host.ansible.template)
                given[name] = plain(value)
            except MitigationError as error:
                raise MitigationError(f"{variables.PREFIX}{name} cannot be worked out: {error}") from error
    return given


def _check_hooks(host: HostContext, settings: Settings) -> bool:
    """Returns whether what they include depends on the host."""
    files = hooks.all_parts(settings)
    if files and not host.scratch.callback_is_loaded.has():
        raise MitigationError(
            "Hooks need the collection's callback, which tells the run why one failed. "
            "Add specfleet.mitigations.fleet_report to callbacks_enabled."
        )
    vary = False
    for file, variable, __ in files:
        try:
            vary |= host.ansible.check_hook(file)
        except MitigationError as error:
            raise MitigationError(f"{variable} names {file}, which Ansible cannot run. Correct it: {error}") from error
    return vary


def checked_settings(hosts: list[HostContext]) -> Settings:
    """Raise the first mistake in any host's variables. Returns settings that hold the run-wide values."""
    notes = {host.name: host.scratch.inputs.get(host.name) for host in hosts}
    first = hosts[0].name
    errors = {note["error"] for note in notes.values()}
    for name, note in notes.items():
        if note["error"]:
            raise MitigationError(f"For {name}: {note['error']}" if len(errors) > 1 else note["error"])
        for variable, value in note["run_wide"].items():
            if value != notes[first]["run_wide"][variable]:
                raise MitigationError(
                    f"{variables.PREFIX}{variable} differs between {first} and {name}, "
                    "but it applies to the whole run. Give it once, with -e."
                )
    return hosts[0].settings
