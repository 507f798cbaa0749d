# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a parameter that a rule sets in order to protect leaves one host less protected."""

from collections.abc import Iterator

from ...module_utils._kernel.effects import lowering
from .situation import Situation

# For a parameter: the stronger ones that it replaces or overrides, and what goes with them.
_STRONGER = {
    "spec_store_bypass_disable=seccomp": (("spec_store_bypass_disable=on",), "only some processes stay protected"),
    "spec_store_bypass_disable=prctl": (
        ("spec_store_bypass_disable=on", "spec_store_bypass_disable=seccomp"),
        "only the processes that ask stay protected",
    ),
    "spectre_v2=on": (("spectre_v2=eibrs,retpoline", "spectre_v2=ibrs_always"), "the kernel picks a lighter mode"),
    "mds=full": (("mds=full,nosmt",), "SMT may come back on"),
    "l1tf=flush": (("l1tf=full", "l1tf=full,force"), "the L1 cache is flushed less often"),
}
_ADVICE = {"retbleed": " Setting retbleed=stuff as well closes that again."}


def weakenings(host: Situation) -> Iterator[str]:
    """One that is meant to lower protection, such as retbleed=off, needs no warning."""
    for rule in host.rules:
        for token in rule["parameters"]:
            if not host.catalogue.lowers_protection(token):
                ids = f" ({', '.join(rule['ids'])})" if "ids" in rule else ""
                verb = "weakens" if token in host.running else "would weaken"
                yield from (f"The rule '{rule['name']}'{ids} {verb} the host: {loss}" for loss in _losses(token, host))


def flaws_opened(token: str, host: Situation) -> list[str]:
    """Those whose mitigation the token takes away on this CPU and kernel, in the company of the policy's others."""
    entries = host.facts["vulnerabilities"]

    def would_be_protected(name: str) -> bool:
        remedy = entries[name]["remedy"]
        is_the_cause = bool(remedy and remedy["kind"] == "parameter" and token in remedy["remove"])
        return entries[name]["state"] in ("mitigated", "partial") or is_the_cause

    opened = filter(would_be_protected, host.opened_by(token))
    return [name for name in opened if token in lowering(host.boots[-1], name, "mitigated")]


def _losses(token: str, host: Situation) -> Iterator[str]:
    for name in flaws_opened(token, host):
        yield f"with this CPU and kernel, {token} leaves {host.catalogue.flaw(name).title} open.{_ADVICE.get(name, '')}"
    stronger, loss = _STRONGER.get(token, ((), ""))
    for old in host.running:
        if host.catalogue.canonical(old) in stronger:
            yield f"{token} replaces {old}, so {loss}."
    boot = host.boots[0]
    if token == "mitigations=auto,nosmt" and boot.is_affected("l1tf") and not boot.has_attack_vectors:
        for old in boot.tokens_meaning("l1tf=full", "l1tf=full,force"):
            yield f"before Linux 6.17, {token} overrides {old}, so the L1 cache is flushed less often."
