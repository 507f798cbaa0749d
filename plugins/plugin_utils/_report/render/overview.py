# SPDX-License-Identifier: GPL-3.0-or-later
"""What a reader must learn first, in the sentences that the page, the Markdown and the terminal share."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..._inputs.variables import CHANGING, MEASURING
from ..._model import report as content
from ..._model.facts import State
from ..._model.left import in_words, remedy
from ..._model.report import Report
from ..._statistics.verdicts import ESTABLISHED
from .. import wording
from ..analyse.comparisons import Results
from ..analyse.protection import SAFE_STATES
from ..model import collected, grouped
from ..wording import count, listing, tally
from . import measured
from .flaws import of_cve
from .selections import Selection, listed

Tone = Literal["bad", "warn", "good", "plain"]

_MOST_CVES = 6
EXPOSED: tuple[State, ...] = ("vulnerable", "partial")
_GAPS: tuple[tuple[Tone, tuple[State, ...], str], ...] = (
    ("bad", EXPOSED, "Vulnerable or only partly mitigated"),
    ("warn", ("unknown", "unreported"), "Unknown or unreported, which is not safe,"),
)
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
    """For a summary, in which an experiment leaves the hosts' exposure to the report."""
    left_out = ["exposure"] * is_experiment(report)
    return [one for section, own in statements_by_section(report).items() if section not in left_out for one in own]


def statements_by_section(report: Report) -> dict[str, list[Statement]]:
    parts: dict[str, Sequence[Callable[[Report], Iterator[Statement]]]] = {
        "answer": [_stranded],
        "updates": [_updates],
        "cve": [_cve],
        "policy": [_policy],
        "readiness": [_holds, _readiness],
        "changes": [_changes],
        "budget": [_budget],
        "exposure": [_exposure, _advisories],
        "since": [_baseline],
        "gaps": [_gaps, _age],
    }
    return {section: [one for part in own for one in part(report)] for section, own in parts.items()}


def as_time(time: str) -> str:
    return f"{time[:16].replace('T', ' ')} UTC"


def _hosts(names: Sequence[str], singular: str, plural: str) -> str:
    return f"{count(len(names), 'host')} {singular if len(names) == 1 else plural}"


def _stranded(report: Report) -> Iterator[Statement]:
    hosts = report["hosts"]
    for left, names in collected((tuple(host["left"]), name) for name, host in hosts.items() if host["left"]).items():
        text = f"{_hosts(names, 'is', 'are')} left {in_words(left)}: {listing(names)}. {remedy(left)}"
        yield Statement("bad", text, Selection("left", in_words(left), names))
    if names := [name for name, host in hosts.items() if host["restored"] is False]:
        text = f"{_hosts(names, 'is', 'are')} not verified back on the default boot: {listing(names)}."
        text = text if all(hosts[name]["left"] for name in names) else f"{text} {remedy([])}"
        yield Statement("bad", text, Selection("left", "not verified back on the default boot", names))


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
        yield Statement("good" if is_complete(report) else "plain", f"Every host is safe from {listing(closed)}.")


def _one_cve(cve: content.CveHosts, report: Report) -> Iterator[Statement]:
    hosts = of_cve(cve)
    if cve["exposed"]:
        text = f"{_hosts(cve['exposed'], 'is', 'are')} exposed: {listing(cve['exposed'])}"
        yield Statement("bad", f"{cve['id']}: {text}.", hosts.exposed)
    if cve["unknown"]:
        text = f"{_hosts(cve['unknown'], 'does', 'do')} not say, and may be exposed: {listing(cve['unknown'])}"
        yield Statement("warn", f"{cve['id']}: {text}.", hosts.unknown)
    if cve["safe"]:
        tone: Tone = "plain" if cve["exposed"] or cve["unknown"] or not is_complete(report) else "good"
        yield Statement(tone, f"{cve['id']}: {_hosts(cve['safe'], 'is', 'are')} mitigated or not affected.", hosts.safe)


def _policy(report: Report) -> Iterator[Statement]:
    if not (policy := report["policy"]):
        return
    unjudged, breaking = unjudged_hosts(report), breaking_hosts(report)
    checked = sum(policy["statuses"].values())
    counts = f" Of {checked:,} checked: {tally(policy['statuses'])}." if checked else ""
    if breaking.hosts:
        yield Statement("bad", f"{_hosts(breaking.hosts, 'breaks', 'break')} the policy.{counts}", breaking)
    if fixable := policy["fixable"]:
        first = policy["actions"][0]
        text = f"Kernel parameters or a reboot would fix findings on {count(len(fixable), 'host')}."
        yield Statement(
            "warn", f"{text} First, {wording.action(first)} ({listing(first['hosts'])}).", fixable_hosts(policy)
        )
    if unjudged:
        text = f"{count(len(unjudged), 'host')} could not be judged by the policy, which is no pass"
        yield Statement(
            "bad", f"{text}: {listing(unjudged)}.{'' if breaking.hosts else counts}", listed(NOT_JUDGED, unjudged)
        )
    if not (breaking.hosts or unjudged):
        passes = "passed the policy when it was last read" if read_earlier(report) else "passes the policy"
        yield Statement("good" if is_complete(report) else "plain", f"Every checked host {passes}.{counts}")
    if unread := policy["boot_unread"]:
        text = f"The boot files of {count(len(unread), 'host')} could not be read, so the next boot is not judged"
        yield Statement("warn", f"{text}: {listing(unread)}.", listed(BOOT_UNREAD, unread))
    yield from (Statement("warn", warning["text"]) for warning in policy["warnings"][:2])
    if len(policy["warnings"]) > 2:
        yield Statement("warn", f"The policy has {count(len(policy['warnings']) - 2, 'more warning')}.")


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


def _holds(report: Report) -> Iterator[Statement]:
    if names := held_hosts(report):
        yield Statement("warn", f"Held since a rollback, and skipped by enforcement: {listing(names)}.", held(report))


def _readiness(report: Report) -> Iterator[Statement]:
    if not (readiness := report["readiness"]):
        return
    yield Statement("plain", f"Readiness to be tried and changed: {tally(readiness['statuses'])}.")
    refused = refused_hosts(report)
    if names := refused.hosts:
        text = f"As things are, enforcement would refuse {_hosts(names, 'that breaks', 'that break')} the policy"
        yield Statement("warn", f"{text}: {listing(names)}.", refused)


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
    if not exposure["groups"]:
        return
    total = count(sum(len(group["hosts"]) for group in exposure["groups"]), "host")
    gaps = False
    for tone, states, what in _GAPS:
        groups = [group for group in exposure["groups"] if {*(group["states"].values() or ["unknown"])} & {*states}]
        titles = [one["title"] for one in exposure["vulnerabilities"] if any(one["hosts"][state] for state in states)]
        if groups:
            gaps = True
            hosts = listed(f"{what} going by the kernel", [host for group in groups for host in group["hosts"]])
            yield Statement(
                tone, f"{what} on {len(hosts.hosts):,} of {total}: {listing(titles) or 'everything'}.", hosts
            )
    if not gaps:
        tone = "good" if is_complete(report) and not open_advisories(report) else "plain"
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
    findings = open_advisories(report)
    for tone, states, what in _GAPS:
        if own := [(one["title"], finding["hosts"]) for one, finding in findings if finding["state"] in states]:
            hosts = listed(f"{what} going by advisories", sorted({host for __, names in own for host in names}))
            titles = listing(list(dict.fromkeys(title for title, __ in own)))
            yield Statement(
                tone,
                f"{what} on {count(len(hosts.hosts), 'host')}, of the flaws that no kernel reports: {titles}.",
                hosts,
            )
    lacking = lacking_fixes(report)
    if names := lacking.hosts:
        yield Statement(
            "warn", f"{_hosts(names, 'runs', 'run')} microcode that lacks a fix: {listing(names)}.", lacking
        )


def lacking_fixes(report: Report) -> Selection:
    return listed("microcode lacks a fix", [name for name, host in report["hosts"].items() if host["missing_fixes"]])


def earlier_run(baseline: content.Baseline) -> str:
    """Its name and date. Of merged runs, the newest."""
    if not baseline["runs"]:
        return "the earlier run"
    *others, last = baseline["runs"]
    when = f" of {as_time(last['time'])}" if last["time"] else ""
    return f"run {last['id']}{when}" + (f", and {len(others):,} before it" if others else "")


def which_moved(row: content.CostChange) -> str:
    if not row["sides"]:
        return "a crossover cannot tell which profile moved"
    moved = [
        f"'{name}' became {side['verdict']} ({wording.percent(side['change_percent'], '+')})"
        for name, side in row["sides"].items()
        if side["verdict"] in ESTABLISHED
    ]
    return " and ".join(moved) or "neither profile is shown to have moved"


def _largest_move(baseline: content.Baseline) -> Iterator[Statement]:
    costs = [row for row in baseline["cost"] if row["verdict"] in ("rose", "fell")]
    speeds = [row for row in baseline["speed"] if row["verdict"] in ESTABLISHED]
    if cost := max(costs, key=lambda row: abs(row["cost_percent"] - row["cost_before_percent"]), default=None):
        size = " to ".join(map(wording.percent, (cost["cost_before_percent"], cost["cost_percent"])))
        text = f"The cost of '{cost['cost_of']}' moved most for {_where(cost)}: it {cost['verdict']} from {size}"
        yield Statement("warn", f"{text}, and {which_moved(cost)}.")
    elif speed := max(speeds, key=lambda row: abs(row["change_percent"]), default=None):
        figures = wording.from_to(speed["before_value"], speed["value"], speed["unit"])
        text = f"The speed of '{speed['profile']}' moved most for {_where(speed)}"
        yield Statement("warn", f"{text}: {figures}, or {wording.movement(speed)}.")


def _where(row: content.Paired) -> str:
    hosts = row["name"] if row["scope"] == "host" else count(row["hosts"], "host")
    return f"{row['workload']} on {hosts}" + " (emulated)" * row["emulated"]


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
    text = f"Since {earlier_run(baseline)} (before and after, not balanced)"
    yield Statement("warn" if parts else "plain", f"{text}: {'; '.join(parts) or 'no change is established'}.")
    yield from _largest_move(baseline)


def _gaps(report: Report) -> Iterator[Statement]:
    lost = [name for name, host in report["hosts"].items() if host["status"] in ("failed", "unreachable")]
    lost = sorted(set(lost).difference(report["policy"]["failing"] if report["policy"] else ()))
    if lost:
        yield Statement(
            "warn",
            f"{_hosts(lost, 'failed or was', 'failed or were')} unreachable: {listing(lost)}.",
            listed("failed or unreachable", lost),
        )
    if unread := sorted(set(unread_hosts(report)).difference(lost)):
        text = f"The newest run did not read {count(len(unread), 'host')}, whose present state is unknown"
        yield Statement("warn", f"{text}: {listing(unread)}.", listed("not read by the newest run", unread))


def _age(report: Report) -> Iterator[Statement]:
    if earlier := read_earlier(report):
        names, oldest = list(earlier), as_time(min(earlier.values()))
        text = f"{_hosts(names, 'was', 'were')} last read before the newest of these runs, as long ago as {oldest}"
        yield Statement("warn", f"{text}: {listing(names)}.", listed(READ_EARLIER, names))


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
