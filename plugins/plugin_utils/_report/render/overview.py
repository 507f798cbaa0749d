# SPDX-License-Identifier: GPL-3.0-or-later
"""What a reader must learn first, in the sentences that the page, the Markdown and the terminal share."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..._inputs.variables import CHANGING, MEASURING
from ..._model import report as content
from ..._model.facts import State
from ..._model.left import in_words, remedy
from ..._model.report import Report
from .. import wording
from ..analyse.comparisons import Results
from ..analyse.protection import SAFE_STATES
from ..model import collected, grouped
from ..wording import count, listing, tally
from . import measured

Tone = Literal["bad", "warn", "good", "plain"]

_MOST_CVES = 6
EXPOSED: tuple[State, ...] = ("vulnerable", "partial")
_GAPS: tuple[tuple[Tone, tuple[State, ...], str], ...] = (
    ("bad", EXPOSED, "Vulnerable or only partly mitigated"),
    ("warn", ("unknown", "unreported"), "Unknown or unreported, which is not safe,"),
)
REFUSED = ("needs_kexec", "needs_drain", "measure_only", "blocked")
_TITLES = {"enforce": "Policy enforcement", "rollback": "Policy rollback", "restore": "Restoring hosts"}
_CHANGED = {"applied": "changed", "staged": "staged", "planned": "to change", "unchanged": "unchanged", "held": "held"}


class Statement(NamedTuple):
    tone: Tone
    text: str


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
    playbook = report["runs"][-1]["playbook"] if report["runs"] else None
    found = collected((_outcome(host, playbook), name) for name, host in report["hosts"].items())
    order = dict.fromkeys([*_CHANGED.values(), "clean", *report["statuses"]])
    counts = {outcome: len(found.get(outcome, ())) for outcome in order}
    return f"{count(len(report['hosts']), 'host')}: {tally(counts) or 'none'}"


def _outcome(host: content.HostEntry, playbook: str | None) -> str:
    """A host's status says only whether it was measured, so other playbooks have words of their own."""
    status, change = host["status"], host["change"]
    if playbook in CHANGING and change and status == ("skipped" if change == "planned" else "audited"):
        return _CHANGED.get(change, status)
    return "clean" if playbook == "restore" and status == "audited" else status


def statements(report: Report) -> list[Statement]:
    parts = (
        _stranded,
        _updates,
        _cve,
        _policy,
        _holds,
        _readiness,
        _changes,
        _budget,
        _exposure,
        _advisories,
        _baseline,
        _gaps,
        _age,
    )
    return [statement for part in parts for statement in part(report)]


def _hosts(names: list[str], singular: str, plural: str) -> str:
    return f"{count(len(names), 'host')} {singular if len(names) == 1 else plural}"


def _stranded(report: Report) -> Iterator[Statement]:
    hosts = report["hosts"]
    for left, names in collected((tuple(host["left"]), name) for name, host in hosts.items() if host["left"]).items():
        yield Statement("bad", f"{_hosts(names, 'is', 'are')} left {in_words(left)}: {listing(names)}. {remedy(left)}")
    if names := [name for name, host in hosts.items() if host["restored"] is False]:
        text = f"{_hosts(names, 'is', 'are')} not verified back on the default boot: {listing(names)}."
        yield Statement("bad", text if all(hosts[name]["left"] for name in names) else f"{text} {remedy([])}")


def _cve(report: Report) -> Iterator[Statement]:
    if len(report["cves"]) <= 2:
        yield from (statement for cve in report["cves"] for statement in _one_cve(cve, report))
        return
    open_cves = [cve for cve in report["cves"] if cve["exposed"] or cve["unknown"]]
    open_cves.sort(key=lambda cve: (-len(cve["exposed"]), -len(cve["unknown"])))
    for cve in open_cves[:_MOST_CVES]:
        counts = tally({"exposed": len(cve["exposed"]), "unknown": len(cve["unknown"]), "safe": len(cve["safe"])})
        yield Statement("bad" if cve["exposed"] else "warn", f"{cve['id']}: {counts}.")
    if more := [cve["id"] for cve in open_cves[_MOST_CVES:]]:
        yield Statement("warn", f"Hosts are also exposed or unknown for {listing(more)}.")
    if closed := [cve["id"] for cve in report["cves"] if not (cve["exposed"] or cve["unknown"])]:
        yield Statement("good" if _is_complete(report) else "plain", f"Every host is safe from {listing(closed)}.")


def _one_cve(cve: content.CveHosts, report: Report) -> Iterator[Statement]:
    if cve["exposed"]:
        text = f"{_hosts(cve['exposed'], 'is', 'are')} exposed: {listing(cve['exposed'])}"
        yield Statement("bad", f"{cve['id']}: {text}.")
    if cve["unknown"]:
        text = f"{_hosts(cve['unknown'], 'does', 'do')} not say, and may be exposed: {listing(cve['unknown'])}"
        yield Statement("warn", f"{cve['id']}: {text}.")
    if cve["safe"]:
        tone: Tone = "plain" if cve["exposed"] or cve["unknown"] or not _is_complete(report) else "good"
        yield Statement(tone, f"{cve['id']}: {_hosts(cve['safe'], 'is', 'are')} mitigated or not affected.")


def _policy(report: Report) -> Iterator[Statement]:
    if not (policy := report["policy"]):
        return
    unjudged = unjudged_hosts(report)
    breaking = sorted(set(policy["failing"]).difference(unjudged))
    checked = sum(policy["statuses"].values())
    counts = f" Of {checked:,} checked: {tally(policy['statuses'])}." if checked else ""
    if breaking:
        yield Statement("bad", f"{_hosts(breaking, 'breaks', 'break')} the policy.{counts}")
    if fixable := policy["fixable"]:
        first = policy["actions"][0]
        text = f"Kernel parameters or a reboot would fix findings on {count(len(fixable), 'host')}."
        yield Statement("warn", f"{text} First, {wording.action(first)} ({listing(first['hosts'])}).")
    if unjudged:
        text = f"{count(len(unjudged), 'host')} could not be judged by the policy, which is no pass"
        yield Statement("bad", f"{text}: {listing(unjudged)}.{'' if breaking else counts}")
    if not (breaking or unjudged):
        passes = "passed the policy when it was last read" if _read_earlier(report) else "passes the policy"
        yield Statement("good" if _is_complete(report) else "plain", f"Every checked host {passes}.{counts}")
    if unread := policy["boot_unread"]:
        text = f"The boot files of {count(len(unread), 'host')} could not be read, so the next boot is not judged"
        yield Statement("warn", f"{text}: {listing(unread)}.")
    yield from (Statement("warn", warning["text"]) for warning in policy["warnings"][:2])
    if len(policy["warnings"]) > 2:
        yield Statement("warn", f"The policy has {count(len(policy['warnings']) - 2, 'more warning')}.")


def held_hosts(report: Report) -> list[str]:
    return sorted(name for hold in report["holds"] for name in hold["hosts"])


def _holds(report: Report) -> Iterator[Statement]:
    if names := held_hosts(report):
        yield Statement("warn", f"Held since a rollback, and skipped by enforcement: {listing(names)}.")


def _readiness(report: Report) -> Iterator[Statement]:
    if not (readiness := report["readiness"]):
        return
    yield Statement("plain", f"Readiness to be tried and changed: {tally(readiness['statuses'])}.")
    hindered = {name for one in readiness["groups"] if one["status"] in REFUSED for name in one["hosts"]}
    if names := sorted(hindered.intersection(report["policy"]["failing"] if report["policy"] else ())):
        text = f"As things are, enforcement would refuse {_hosts(names, 'that breaks', 'that break')} the policy"
        yield Statement("warn", f"{text}: {listing(names)}.")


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


def _read_earlier(report: Report) -> dict[str, str]:
    newest = max((run["time"] or "" for run in report["runs"]), default="")
    return {name: time for name, time in read_times(report).items() if time < newest}


def _is_complete(report: Report) -> bool:
    """Whether good news holds for every host, now."""
    return not (unread_hosts(report) or _read_earlier(report))


def _changes(report: Report) -> Iterator[Statement]:
    if report["changes"]:
        hosts = collected((change["result"], host) for change in report["changes"] for host in change["hosts"])
        results = ", ".join(f"{result} on {count(len(set(own)), 'host')}" for result, own in hosts.items())
        yield Statement("bad" if hosts.keys() & {"reverted", "unknown"} else "plain", f"Boot parameters: {results}.")


def _budget(report: Report) -> Iterator[Statement]:
    budget = report["budget"]
    if budget["breaches"]:
        more = f" There are {len(budget['breaches']):,} breaches in all." if len(budget["breaches"]) > 1 else ""
        yield Statement("bad", budget["breaches"][0] + more)
    elif budget["unproven"]:
        yield Statement("warn", f"The budget is not shown to be kept. {budget['unproven'][0]}")
    elif budget["percent"] is not None:
        yield Statement("good", f"No application's measured cost is over the budget of {budget['percent']:g}%.")


def _exposure(report: Report) -> Iterator[Statement]:
    exposure = report["exposure"]
    if is_experiment(report) or not exposure["groups"]:
        return
    total = count(sum(len(group["hosts"]) for group in exposure["groups"]), "host")
    gaps = False
    for tone, states, what in _GAPS:
        groups = [group for group in exposure["groups"] if {*(group["states"].values() or ["unknown"])} & {*states}]
        titles = [one["title"] for one in exposure["vulnerabilities"] if any(one["hosts"][state] for state in states)]
        if groups:
            gaps = True
            hosts = sum(len(group["hosts"]) for group in groups)
            yield Statement(tone, f"{what} on {hosts:,} of {total}: {listing(titles) or 'everything'}.")
    if not gaps:
        tone = "good" if _is_complete(report) and not open_advisories(report) else "plain"
        what = "every vulnerability that the kernel reports" if open_advisories(report) else "every vulnerability"
        yield Statement(tone, f"On the {total} read, {what} is mitigated or does not affect the CPU.")
    for model in [model for model in exposure["microcode"] if model["differs"]][:2]:
        revisions = sorted({revision["running"] or "unknown" for revision in model["revisions"]})
        yield Statement("warn", f"Microcode is not uniform on {model['cpu']}: {listing(revisions)}.")


def _updates(report: Report) -> Iterator[Statement]:
    """The hosts that changed have the answer. The others are its controls, unless they are all there is."""
    updates = measured.updates(report)
    for update in ([one for one in updates if one["changes"]] or updates)[:2]:
        for sentence in measured.answer(update):
            yield Statement("warn" if sentence == measured.NO_CONTROLS else "plain", sentence)


def _advisories(report: Report) -> Iterator[Statement]:
    if is_experiment(report):
        return
    findings = open_advisories(report)
    for tone, states, what in _GAPS:
        if own := [(one["title"], finding["hosts"]) for one, finding in findings if finding["state"] in states]:
            hosts = count(len({host for __, names in own for host in names}), "host")
            titles = listing(list(dict.fromkeys(title for title, __ in own)))
            yield Statement(tone, f"{what} on {hosts}, of the flaws that no kernel reports: {titles}.")
    if lacking := [name for name, host in report["hosts"].items() if host["missing_fixes"]]:
        yield Statement("warn", f"{_hosts(lacking, 'runs', 'run')} microcode that lacks a fix: {listing(lacking)}.")


def _baseline(report: Report) -> Iterator[Statement]:
    if not (baseline := report["baseline"]):
        return
    if report["measurement"] and baseline["hosts_in_both"]:
        for one in baseline["unpaired"][:2]:
            yield Statement("warn", f"{one['workload']} on {listing(one['hosts'])} is not compared. {one['reason']}")
        if len(report["cohorts"]) == len({one["cohort"] for one in report["measurement"]["states"]}):
            return
    if not baseline["hosts_in_both"]:
        yield Statement("warn", "The earlier run has no host in common with this one, so nothing was compared.")
        return
    hosts = collected((change["kind"], host) for change in baseline["changes"] for host in change["hosts"])
    parts = [f"{kind} changed on {count(len(set(own)), 'host')}" for kind, own in hosts.items()]
    moved = {
        "speed fell": {row["workload"] for row in baseline["speed"] if row["verdict"] == "slower"},
        "speed rose": {row["workload"] for row in baseline["speed"] if row["verdict"] == "faster"},
        "the cost rose": {row["workload"] for row in baseline["cost"] if row["verdict"] == "rose"},
        "the cost fell": {row["workload"] for row in baseline["cost"] if row["verdict"] == "fell"},
    }
    parts += [f"{phrase} for {listing(sorted(workloads), 2)}" for phrase, workloads in moved.items() if workloads]
    if unpaired := sorted({row["workload"] for row in baseline["unpaired"]}):
        parts.append(f"{listing(unpaired, 2)} could not be compared for want of equal settings")
    text = f"Since the earlier run (before and after, not balanced): {'; '.join(parts) or 'no change is established'}."
    yield Statement("warn" if parts else "plain", text)


def _gaps(report: Report) -> Iterator[Statement]:
    lost = [name for name, host in report["hosts"].items() if host["status"] in ("failed", "unreachable")]
    lost = sorted(set(lost).difference(report["policy"]["failing"] if report["policy"] else ()))
    if lost:
        yield Statement("warn", f"{_hosts(lost, 'failed or was', 'failed or were')} unreachable: {listing(lost)}.")
    if unread := sorted(set(unread_hosts(report)).difference(lost)):
        text = f"The newest run did not read {count(len(unread), 'host')}, whose present state is unknown"
        yield Statement("warn", f"{text}: {listing(unread)}.")


def _age(report: Report) -> Iterator[Statement]:
    if earlier := _read_earlier(report):
        names, oldest = list(earlier), min(earlier.values())[:16].replace("T", " ")
        text = f"{_hosts(names, 'was', 'were')} last read before the newest of these runs, as long ago as {oldest} UTC"
        yield Statement("warn", f"{text}: {listing(names)}.")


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

    def headline_contrasts(self) -> list[content.Answer]:
        """Of a ladder only the far end, since the waterfall tells the rest."""
        earlier = [step["profile"] for step in self.attribution["steps"][:-1]] if self.attribution else []
        return [contrast for contrast in self.cohort["contrasts"] if contrast["profile"] not in earlier]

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
    views, levels = [], measured.levels(report)
    for cohort, recommendation in zip(report["cohorts"], report["recommendations"], strict=True):
        name = cohort["name"]
        results = Results(comparisons.get(name, []), indexes.get(name, []))
        views.append(
            CohortView(cohort, results, results.deciding(), ladders.get(name), recommendation, levels.get(name, []))
        )
    return views
