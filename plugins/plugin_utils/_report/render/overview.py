# SPDX-License-Identifier: GPL-3.0-or-later
"""The title of a report, the sets of hosts that several formats speak of, and each cohort with its results."""

from collections import Counter
from typing import Literal, NamedTuple

from ..._inputs.variables import CHANGING, MEASURING
from ..._model import report as content
from ..._model.facts import State
from ..._model.report import Report
from .. import wording
from ..analyse.comparisons import Results
from ..analyse.protection import SAFE_STATES
from ..model import collected, grouped
from ..wording import count, listing, tally
from . import measured
from .findings.selections import Selection, listed

Tone = Literal["bad", "warn", "good", "plain"]

EXPOSED: tuple[State, ...] = ("vulnerable", "partial")
REFUSED = ("needs_kexec", "needs_drain", "measure_only", "blocked")
NOT_JUDGED = "not judged by the policy"
READ_EARLIER = "last read by an earlier run"
BOOT_UNREAD = "boot files not read"
_TITLES = {"enforce": "Policy enforcement", "rollback": "Policy rollback", "restore": "Restoring hosts"}
_CHANGED = {"applied": "changed", "staged": "staged", "planned": "to change", "unchanged": "unchanged", "held": "held"}


class Statement(NamedTuple):
    tone: Tone
    text: str
    hosts: Selection | None = None


def title(report: Report) -> str:
    if measured.updates(report):
        return "Before and after"
    if any(cohort["method"] != "as_found" for cohort in report["cohorts"]):
        return "What the mitigations cost"
    if report["runs"] and report["runs"][-1]["playbook"] == "measure":
        return "The hosts as they are" + ("" if report["cohorts"] else ": no measurements")
    if report["cohorts"]:
        return "The hosts as they are"
    if report["runs"] and report["runs"][-1]["self_test"]:
        return _self_test_title(report)
    if is_experiment(report):
        return "Mitigation experiment: no measurements"
    last = report["runs"][-1]["playbook"] if report["runs"] else None
    return _TITLES.get(last or "", "Policy check" if report["policy"] else "Mitigation audit")


def _self_test_title(report: Report) -> str:
    statuses = report["statuses"]
    passed = sum(host["status"] == "audited" and bool(host["restored"]) for host in report["hosts"].values())
    if lost := statuses["failed"] + statuses["unreachable"]:
        return f"Self-test failed on {count(lost, 'host')}"
    return f"Self-test passed on {count(passed, 'host')}" if passed else "Self-test: no host was tried"


def is_experiment(report: Report) -> bool:
    return bool(report["cohorts"]) or any(run["playbook"] in MEASURING for run in report["runs"])


def fleet(report: Report) -> str:
    counts = {outcome: len(hosts) for outcome, hosts in outcomes(report).items()}
    return f"{count(len(report['hosts']), 'host')}: {tally(counts) or 'none'}"


def outcomes(report: Report) -> dict[str, list[str]]:
    playbook = report["runs"][-1]["playbook"] if report["runs"] else None
    found = collected((_outcome(host, playbook), name) for name, host in report["hosts"].items())
    return {
        outcome: found[outcome] for outcome in (*_CHANGED.values(), "clean", *report["statuses"]) if outcome in found
    }


def _outcome(host: content.HostEntry, playbook: str | None) -> str:
    """A host's status says only whether it was measured, so other playbooks have words of their own."""
    status, change = host["status"], host["change"]
    if playbook in CHANGING and change and status == ("skipped" if change == "planned" else "audited"):
        return _CHANGED.get(change, status)
    return "clean" if playbook == "restore" and status == "audited" else status


def as_time(time: str) -> str:
    return f"{time[:16].replace('T', ' ')} UTC"


def breaking_hosts(report: Report) -> Selection:
    names = set(report["policy"]["failing"] if report["policy"] else ()).difference(unjudged_hosts(report))
    return Selection("policy", "failing", sorted(names), "breaks the policy", ["failing"], is_trait=False)


def fixable_hosts(policy: content.Compliance) -> Selection:
    """Their status may be worse, for another finding."""
    return Selection("policy", "has_fixable", policy["fixable"], "has a finding that can be fixed", is_trait=False)


def refused_hosts(report: Report) -> Selection:
    """Those that break the policy, and that enforcement would not take."""
    groups = report["readiness"]["groups"] if report["readiness"] else []
    hindered = {name for one in groups if one["status"] in REFUSED for name in one["hosts"]}
    names = sorted(hindered.intersection(report["policy"]["failing"] if report["policy"] else ()))
    return listed("breaks the policy, and enforcement would refuse it", names)


def held_hosts(report: Report) -> list[str]:
    return sorted(name for hold in report["holds"] for name in hold["hosts"])


def held(report: Report) -> Selection:
    return listed("held since a rollback", held_hosts(report))._replace(words=["held"])


def unjudged_hosts(report: Report) -> list[str]:
    return [name for name, host in report["hosts"].items() if host["policy"] in (None, "unjudged")]


def unread_hosts(report: Report) -> list[str]:
    """Those of which nothing current is known. Imported numbers never claimed to know."""
    if all(run["playbook"] == "import" for run in report["runs"]):
        return []
    return [name for name, host in report["hosts"].items() if not host["read_in"]]


def read_times(report: Report) -> dict[str, str]:
    """By host, when the run that last read it started."""
    started: dict[str | None, str | None] = {run["id"]: run["time"] for run in report["runs"]}
    return {name: time for name, host in report["hosts"].items() if (time := started.get(host["read_in"]))}


def read_earlier(report: Report) -> dict[str, str]:
    newest = max((run["time"] or "" for run in report["runs"]), default="")
    return {name: time for name, time in read_times(report).items() if time < newest}


def is_complete(report: Report) -> bool:
    """Whether good news holds for every host, now."""
    return not (unread_hosts(report) or read_earlier(report))


def lacking_fixes(report: Report) -> Selection:
    return listed("microcode lacks a fix", [name for name, host in report["hosts"].items() if host["missing_fixes"]])


def without_result(report: Report) -> list[tuple[str, str, list[str]]]:
    """Each status and reason with its hosts, failures first."""
    hosts = report["hosts"]
    names = [name for name, one in hosts.items() if one["status"] != "measured"]
    names = [name for name in names if hosts[name]["status"] != "audited" or hosts[name]["reason"]]
    alike = grouped(names, lambda name: (hosts[name]["status"], hosts[name]["reason"] or "No reason was recorded."))
    rows = [(status, reason, own) for (status, reason), own in alike.items()]
    return sorted(rows, key=lambda row: (row[0] in ("skipped", "audited"), -len(row[2])))


def open_findings(report: Report) -> list[tuple[content.VulnerabilityEntry, content.ExposureFinding, list[str]]]:
    """Every exposure with its hosts."""
    groups = report["exposure"]["groups"]
    return [
        (vulnerability, finding, sorted(host for number in finding["groups"] for host in groups[number]["hosts"]))
        for vulnerability in report["exposure"]["vulnerabilities"]
        for finding in vulnerability["findings"]
        if finding["state"] not in SAFE_STATES
    ]


def open_advisories(report: Report) -> list[tuple[content.AdvisoryEntry, content.AdvisoryFinding]]:
    advisories = report["exposure"]["advisories"]
    return [(one, finding) for one in advisories for finding in one["findings"] if finding["state"] not in SAFE_STATES]


def actions(report: Report) -> list[content.ActionEntry]:
    """A policy says which exposures matter."""
    return report["policy"]["actions"] if report["policy"] else report["exposure"]["actions"]


class CohortView(NamedTuple):
    """A cohort with its share of the report's other sections."""

    cohort: content.CohortEntry
    everything: Results
    deciding: Results
    attribution: content.Attribution | None
    recommendation: content.Recommendation
    levels: list[content.Level]
    hosts: list[str]
    """With those that were not measured."""
    groups: list[str]
    """The inventory groups by which its hosts are known."""

    def selection(self) -> Selection:
        return Selection("cohort", self.cohort["name"], self.hosts, f"{self.title()}: {self.cohort['name']}")

    def measured(self) -> Selection:
        if len(self.cohort["hosts"]) == len(self.hosts):
            return self.selection()
        return listed(f"measured in {self.cohort['name']}", self.cohort["hosts"])

    def title(self) -> str:
        return listing(self.groups or self.hosts, 3)

    def traits(self) -> list[str]:
        """How it was measured, where that is not by boots of a real CPU through the loader."""
        cohort = self.cohort
        traits = {
            "emulated": cohort["emulated"],
            "run-time study": cohort["method"] in ("process_switch", "host_switch"),
            "crossover": cohort["design"] == "crossover",
            "as found": cohort["method"] == "as_found",
            "by kexec": any(setup["boot_method"] == "kexec" for setup in cohort["setups"]),
        }
        return [trait for trait, holds in traits.items() if holds]

    def caveats(self) -> list[Statement]:
        """What must stand beside its figures."""
        caveats = [
            Statement("warn", wording.EMULATED * self.cohort["emulated"]),
            Statement("plain", wording.how_measured(self.cohort)),
        ]
        return [caveat for caveat in caveats if caveat.text]

    def headline_contrasts(self) -> list[content.Answer]:
        """Of a ladder only the far end, since the waterfall tells the rest."""
        earlier = [step["profile"] for step in self.attribution["steps"][:-1]] if self.attribution else []
        return [contrast for contrast in self.cohort["contrasts"] if contrast["profile"] not in earlier]

    def headline(self, profile: str) -> list[content.Comparison]:
        """The figures to lead with. Of live traffic that is the metric itself, such as CPU time for each request."""
        rows = self.deciding.headline(profile)
        if self.cohort["design"] != "crossover":
            return rows
        return [next((one for one in self.deciding.behind(row) if one["primary"]), row) for row in rows]

    def leading_levels(self) -> list[content.Level]:
        """Of hosts as found: the first application's figure, or failing that a microbenchmark's."""
        primary = [row for row in self.levels if row["primary"]]
        lead = min(primary, key=lambda row: ("application", "micro", "control").index(row["category"]), default=None)
        return [row for row in primary if lead and row["workload"] == lead["workload"]]

    def rows(self, profile: str, results: Results | None = None) -> list[content.Comparison]:
        """One profile's comparisons in reading order. An index of one workload would only repeat it."""
        comparisons, indexes = results or self.deciding
        rows = [row for row in indexes if len(row["workloads"]) > 1] + comparisons
        own = [row for row in rows if row["profile"] == profile]
        return sorted(own, key=lambda row: (row["scope"], row["name"], row["category"] == "control"))

    def host_rows(self, profile: str) -> list[content.Comparison]:
        return [row for row in self.rows(profile, self.everything) if row["scope"] == "host" and row["primary"]]

    def largest_step(self) -> str:
        """A sentence on the waterfall with the largest established total, if there is one."""
        waterfalls = self.attribution["waterfalls"] if self.attribution else []
        divided = [waterfall for waterfall in waterfalls if waterfall["steps"][0]["share_percent"] is not None]
        if not divided:
            return ""
        waterfall = max(divided, key=lambda waterfall: waterfall["total"]["change_percent"])
        step, total = max(waterfall["steps"], key=lambda step: step["share_percent"] or 0), waterfall["total"]
        place = wording.place(total, wording.subject(total))
        doubt = "" if step["verdict"] == "faster" else ", though that step alone is not established"
        return f"The largest step for {place} is {step['step']}: {step['share_percent']:.0f}% of the whole cost{doubt}."


def cohort_views(report: Report) -> list[CohortView]:
    comparisons = grouped(report["comparisons"], lambda row: row["cohort"])
    indexes = grouped(report["indexes"], lambda row: row["cohort"])
    ladders = {one["cohort"]: one for one in report["attribution"]}
    members = collected((host["cohort"], name) for name, host in report["hosts"].items())
    sizes = Counter(group for host in report["hosts"].values() for group in host["groups"])
    views, levels = [], measured.levels(report)
    for cohort, advice in zip(report["cohorts"], report["recommendations"], strict=True):
        name = cohort["name"]
        results = Results(comparisons.get(name, []), indexes.get(name, []))
        hosts = list(dict.fromkeys(cohort["hosts"] + members.get(name, [])))
        groups = _telling_groups([report["hosts"][host]["groups"] for host in hosts], sizes)
        views.append(
            CohortView(
                cohort, results, results.deciding(), ladders.get(name), advice, levels.get(name, []), hosts, groups
            )
        )
    return views


def _telling_groups(of_hosts: list[list[str]], sizes: Counter[str]) -> list[str]:
    """Those that hold all of the hosts, the narrowest first. Failing that, the largest, until every host is in one."""
    counts = Counter(group for groups in of_hosts for group in groups if group not in ("all", "ungrouped"))
    if common := [group for group, hosts in counts.items() if hosts == len(of_hosts)]:
        return sorted(common, key=lambda group: (sizes[group], group))[:2]
    largest = (max(groups, key=lambda group: counts[group], default="ungrouped") for groups in of_hosts)
    return [group for group, __ in Counter(largest).most_common()] if counts else []
