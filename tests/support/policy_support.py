# SPDX-License-Identifier: GPL-3.0-or-later
"""Short ways to write a policy and a host's boot lines."""

import datetime
import functools

from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.evaluate import evaluate
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.situation import HostPolicy

from tests.support import kernel_trees

CATALOGUE = Catalogue()
TODAY = datetime.date(2027, 1, 15)
BASE = "console=ttyS0 quiet"
NO_SMT = {
    "smt": "off",
    "l1tf": "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT disabled",
    **dict.fromkeys(("mds", "tsx_async_abort", "mmio_stale_data"), "Mitigation: Clear CPU buffers; SMT disabled"),
}
ALL_OFF = {
    **dict.fromkeys(("meltdown", "spectre_v2", "retbleed", "spec_store_bypass", "gather_data_sampling"), "Vulnerable"),
    **dict.fromkeys(("mds", "tsx_async_abort", "mmio_stale_data"), "Vulnerable; SMT vulnerable"),
}


@functools.cache
def facts(line="", machine="skylake", **changes):
    return kernel_trees.facts_of(machine, line, **changes)


def policy(*rules, exceptions=()):
    """Rules are called a, b, c. An exception covers web1 and is far from expiry, unless it says otherwise."""
    approval = {"hosts": "web1", "reason": "measured", "approved_by": "SEC-1", "expires": "2027-12-31"}
    named = [{"name": "abcdef"[index], **rule} for index, rule in enumerate(rules)]
    return load_policy({"rules": named, "exceptions": [approval | entry for entry in exceptions]}, CATALOGUE)


def on_web1(loaded, *groups):
    return HostPolicy(loaded, "web1", groups, CATALOGUE, TODAY)


def judged(loaded, host_facts, lines=None):
    return evaluate(on_web1(loaded, "web"), host_facts, lines)


def boot(default="", **others):
    lines = {"default": default, "next_boot": default, "template": default} | others
    return {"lines": {name: f"{BASE} {line}".strip() for name, line in lines.items()}, "change_refusals": []}
