# SPDX-License-Identifier: GPL-3.0-or-later
"""The tables of exposure, policy and what happened to hosts. Each row carries its hosts, for the page to link to."""

from collections.abc import Sequence

from ...._model import report as content
from ...._model.facts import ReadinessStatus
from ...._model.policy import ActionKind
from ...._model.report import Report
from ... import wording
from ...analyse.exposure import UNSAFE_STATES
from ...analyse.protection import SAFE_STATES
from ...model import collected
from ...wording import words
from .. import overview
from ..tables import Table, table
from .flaws import Flaw, of_cve
from .selections import Cell, Facet, Selection, counted, listed, named, noted

_ENFORCED: tuple[ActionKind, ...] = ("parameter", "reboot")
# Never "current": the newest revision on disk may be years old.
_LOADED = {"current": "same as on disk", "outdated": "older than on disk", "mixed": "differs between CPUs"}
_READINESS: dict[ReadinessStatus, str] = {
    "ready": "It can be measured and changed.",
    "needs_kexec": "Set mitigation_boot_method to kexec for it.",
    "needs_drain": "Give a hook that drains it.",
    "measure_only": "Change its kernel command line with its own tools.",
    "blocked": "Clear what stands in the way.",
    "unknown": "Audit it again as root.",
}


def _titled(one: content.Protection) -> Cell:
    return Cell(one["title"], ", ".join(one["cves"]))


def exposure(flaws: Sequence[Flaw]) -> Table:
    rows = (
        (
            Cell(one.title, one.also_called),
            counted(one.exposed()),
            counted(one.in_state("partial")),
            counted(one.unknown()),
            counted(one.in_state("mitigated")),
            counted(one.in_state("not_affected")),
            counted(listed(f"{one.title}: not listed for their CPU", one.unlisted)),
        )
        for one in flaws
    )
    counts = (
        "Exposed",
        "Of those, partly mitigated",
        "Unknown",
        "Mitigated",
        "Not affected",
        "Not listed for their CPU",
    )
    return table(("Vulnerability", *counts), rows, counts)


def remedies(report: Report) -> Table:
    rows = []
    for one, finding, names in overview.open_findings(report):
        detail, remedy = finding["hole"] or finding["text"], finding["remedy"]
        hosts = noted(f"{one['title']} is {finding['state']}" + f": {detail}" * bool(detail), names)
        rows.append((_titled(one), finding["state"], detail, remedy and remedy["text"], named(hosts)))
    return table(("Vulnerability", "State", "Detail", "What to do", "Hosts"), rows)


def advisories(report: Report) -> Table:
    rows = []
    for one, finding in overview.open_advisories(report):
        hosts = noted(f"{one['title']} is {finding['state']}: {finding['text']}", finding["hosts"])
        rows.append((_titled(one), finding["state"], finding["text"], finding["action"], one["date"], named(hosts)))
    return table(("Vulnerability", "State", "Detail", "What to do", "Lists as of", "Hosts"), rows)


def of_action(row: content.ActionEntry, facet: Facet = "todo") -> Selection:
    return Selection(facet, row["action"], row["hosts"])


def actions(report: Report) -> Table:
    """With a policy, those that it calls for."""
    refused, held = set(overview.refused_hosts(report).hosts), set(overview.held_hosts(report))
    rows = []
    for one in overview.actions(report):
        enforced = one["hosts"] if report["policy"] and one["kind"] in _ENFORCED else ()
        stuck = [host for host in enforced if host in refused or host in held]
        passed_over = listed(f"to {one['action']}, but refused or held", stuck)
        rows.append((one["action"], ", ".join(one["subjects"]), named(of_action(one)), counted(passed_over)))
    return table(("To do", "For", "Hosts", "Refused or held"), rows, ["Refused or held"])


def exposure_actions(report: Report) -> Table:
    rows = report["exposure"]["actions"] if report["policy"] else ()
    cells = ((one["action"], ", ".join(one["subjects"]), named(of_action(one, "remedy"))) for one in rows)
    return table(("To do", "For", "Hosts"), cells)


def like_hosts(group: content.HostGroup) -> Selection:
    return listed(f"like hosts: {group['name']}", group["hosts"])


def host_groups(report: Report) -> Table:
    rows = []
    for group in report["exposure"]["groups"]:
        unsafe = [", ".join(name for name, own in group["states"].items() if own == state) for state in UNSAFE_STATES]
        safe = sum(state in SAFE_STATES for state in group["states"].values())
        rows.append((group["name"], named(like_hosts(group)), *unsafe, f"{safe} of {len(group['states'])}"))
    return table(("Like hosts", "Hosts", *map(str.capitalize, UNSAFE_STATES), "Mitigated or not affected"), rows)


def microcode(report: Report, flaws: Sequence[Flaw]) -> Table:
    titles, hosts = {flaw.name: flaw.title for flaw in flaws}, report["hosts"]
    wanted = collected(
        (host, one["name"])
        for one, finding, names in overview.open_findings(report)
        if finding["remedy"] and finding["remedy"]["kind"] == "microcode"
        for host in names
    )
    rows = []
    for model in report["exposure"]["microcode"]:
        cpu = Cell(model["cpu"], "not uniform" * model["differs"])
        for one in model["revisions"]:
            fixes = {
                fix for host in one["hosts"] for fix in (*wanted.get(host, ()), *(hosts[host]["missing_fixes"] or ()))
            }
            loaded = _LOADED.get(one["status"] or "", "unknown")
            state = Cell("lacks fixes", loaded) if fixes else loaded
            lacking = ", ".join(sorted(titles.get(fix, fix) for fix in fixes))
            names = named(listed(f"microcode {one['running']} on {model['cpu']}", one["hosts"]))
            rows.append((cpu, one["running"], one["on_disk"], state, lacking, names))
    return table(("CPU", "Running", "On disk", "State", "Needs newer microcode for", "Hosts"), rows)


def cves(report: Report) -> Table:
    rows = (
        (
            Cell(cve["id"], ", ".join(question["vulnerabilities"])),
            *(named(one) if one.hosts else "none" for one in of_cve(cve)),
        )
        for cve, question in zip(report["cves"], report["exposure"]["asked"], strict=True)
    )
    return table(("CVE", "Exposed", "Unknown", "Mitigated or not affected"), rows)


def policy_findings(policy: content.Compliance) -> Table:
    rows = []
    for one in policy["findings"]:
        value = f"{one['subject']}: {words(one['status'])}" + (f" by {one['rule']}" if one["rule"] else "")
        hosts = Selection("finding", value, one["hosts"], f"{value}. {one['reason']}", [one["subject"]])
        rule = Cell(one["rule"] or "", ", ".join(one.get("ids", ())))
        rows.append((words(one["status"]), one["subject"], one["reason"], rule, named(hosts)))
    return table(("State", "Subject", "Reason", "Rule", "Hosts"), rows)


def rules(policy: content.Compliance) -> Table:
    rows = (
        (
            Cell(one["name"], ", ".join(one["ids"])),
            counted(of_rule(one)),
            counted(listed(f"excepted from {one['name']}", one["excepted"])),
            counted(listed(f"passes {one['name']}", one["passing"])),
        )
        for one in policy["rules"]
    )
    counts = ("Failing", "Excepted", "Passing")
    return table(("Rule", *counts), rows, counts)


def of_rule(rule: content.RuleEntry) -> Selection:
    label = wording.rule(rule["name"], rule["ids"])
    return Selection("rule", rule["name"], rule["failing"], label, [rule["name"], *rule["ids"]])


def expiries(policy: content.Compliance) -> Table:
    rows = []
    for one in policy["expiries"]:
        hosts = noted(f"The exception for {one['subject']} has its last day on {one['expires']}.", one["hosts"])
        rows.append((words(one["state"]), one["expires"], one["subject"], one["approved_by"], named(hosts)))
    return table(("State", "Last day", "Exception for", "Approved by", "Hosts"), rows)


def readiness(fleet: content.FleetReadiness) -> Table:
    rows = []
    for one in fleet["groups"]:
        status, obstacles = words(one["status"]), " ".join(one["obstacles"])
        hosts = noted(obstacles, one["hosts"]) if obstacles else listed(f"{status}, by {one['tried_by']}", one["hosts"])
        rows.append((status, one["tried_by"], obstacles, _READINESS[one["status"]], named(hosts)))
    return table(("State", "Tried by", "What stands in the way", "What follows", "Hosts"), rows)


def remarks(rows: Sequence[content.Remark], header: str) -> Table:
    return table((header, "Hosts"), ((one["text"], named(noted(one["text"], one["hosts"]))) for one in rows))


def of_change(row: content.ChangeEntry) -> Selection:
    return noted(wording.change(row) + (f": {row['reason']}" if row["reason"] else ""), row["hosts"])


def changes(report: Report) -> Table:
    rows = []
    for one in report["changes"]:
        added, removed = " ".join(one["added"]), " ".join(one["removed"])
        rows.append((one["result"], one["action"], added, removed, one["reason"], named(of_change(one))))
    return table(("State", "Action", "Added", "Removed", "Reason", "Hosts"), rows)


def outcomes(report: Report) -> Table:
    rows = ((status, reason, named(noted(reason, names))) for status, reason, names in overview.without_result(report))
    return table(("State", "Reason", "Hosts"), rows)


def problems(report: Report) -> Table:
    rows = []
    for one in report["problems"]:
        what = wording.PROBLEM_NAMES[one["kind"]]
        hosts = noted(f"{what} {one['subject']}: {one['reason']}", one["hosts"])
        rows.append((what, one["subject"], one["reason"], named(hosts)))
    return table(("What", "Which", "Reason", "Hosts"), rows)


def runs(report: Report) -> Table:
    rows = []
    for run in report["runs"]:
        provenance = "; ".join(f"{words(key)}: {value}" for key, value in run["provenance"].items() if value)
        started = run["time"] and overview.as_time(run["time"])
        rows.append((run["id"], run["playbook"], started, f"{run['hosts']:,}", provenance))
    return table(("Run", "Kind", "Started", "Hosts", "Provenance"), rows, ["Hosts"])
