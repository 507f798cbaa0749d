# SPDX-License-Identifier: GPL-3.0-or-later
"""The hosts as other tools take them: hosts.csv, and inventory.yml for the next playbook."""

import re
from collections.abc import Iterator

import yaml

from ..._model.report import CveHosts, Report
from ..analyse.exposure import ANSWERS
from ..model import collected
from . import overview
from .samples import as_csv, guarded

# Ansible would read such a name as a range of hosts, a host with a port, or a template.
_NOT_LITERAL = re.compile(r"[\[\]{}]|^[^:]*:\d+$")


def open_flaws(report: Report) -> dict[str, list[tuple[str, str]]]:
    """By host, each flaw that it is not known to be safe from, with its state."""
    findings = [(one["name"], finding["state"], hosts) for one, finding, hosts in overview.open_findings(report)]
    findings += [(one["name"], finding["state"], finding["hosts"]) for one, finding in overview.open_advisories(report)]
    return collected((host, (name, state)) for name, state, hosts in sorted(findings) for host in hosts)


def hosts_csv(report: Report) -> Iterator[str]:
    """What is not known of a host is empty."""
    flaws, answers = open_flaws(report), {cve["id"]: _by_host(cve) for cve in report["cves"]}
    actions = collected((host, row["action"]) for row in overview.actions(report) for host in row["hosts"])
    header = ["host", "status", "reason", "groups", "cpu", "guest", "kernel", "microcode", "microcode_status"]
    yield as_csv(
        [[*header, "missing_fixes", "exposed_to", "unknown", "policy", "to_do", "readiness", *map(guarded, answers)]]
    )
    for name, host in report["hosts"].items():
        own = flaws.get(name, [])
        row = [
            name,
            host["status"],
            host["reason"],
            " ".join(group for group in host["groups"] if group != "all"),
            host["cpu"],
            {True: "yes", False: "no", None: ""}[host["guest"]],
            host["kernel"],
            host["microcode"],
            host["microcode_status"],
            " ".join(host["missing_fixes"] or ()),
            " ".join(flaw for flaw, state in own if state in overview.EXPOSED),
            " ".join(flaw for flaw, state in own if state not in overview.EXPOSED) if host["read_in"] else "all",
            host["policy"] or ("unchecked" if report["policy"] else ""),
            " | ".join(actions.get(name, ())),
            host["readiness"]["status"] if host["readiness"] else "",
            *(by_host[name] for by_host in answers.values()),
        ]
        yield as_csv([[guarded(cell or "") for cell in row]])


def _by_host(cve: CveHosts) -> dict[str, str]:
    return {host: answer for answer in ANSWERS for host in cve[answer]}


def inventory_text(report: Report) -> str:
    """A group with no hosts is there too, so that a playbook which names it does not fail."""
    hosts, flaws = report["hosts"], open_flaws(report)
    groups = {
        "mitigations_unread": overview.unread_hosts(report),
        "mitigations_exposed": [name for name, own in flaws.items() if any(s in overview.EXPOSED for __, s in own)],
        "microcode_outdated": [name for name, host in hosts.items() if host["microcode_status"] == "outdated"],
        "microcode_missing_fixes": [name for name, host in hosts.items() if host["missing_fixes"]],
    }
    if policy := report["policy"]:
        groups |= {"policy_failing": policy["failing"] + policy["unchecked"], "policy_fixable": policy["fixable"]}
    for cve in report["cves"]:
        group = re.sub(r"^(?![a-z])", "cve_", re.sub(r"[^a-z0-9]+", "_", cve["id"].lower()))
        for name, members in ((group, cve["exposed"]), (f"{group}_unknown", cve["unknown"])):
            groups[name] = groups.get(name, []) + members
    odd = set(filter(_NOT_LITERAL.search, hosts))
    children = {group: {"hosts": dict.fromkeys(sorted(set(names) - odd))} for group, names in groups.items()}
    heading = "# Give this after your own inventory, which says how to reach the hosts: -i inventory -i inventory.yml\n"
    if odd:
        heading += f"# Left out, since Ansible would misread their names: {len(odd):,} of the hosts in hosts.csv.\n"
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return heading + yaml.dump({"all": {"children": children}}, Dumper=dumper, sort_keys=False)
