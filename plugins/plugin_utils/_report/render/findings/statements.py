# SPDX-License-Identifier: GPL-3.0-or-later
"""What a reader must learn first, in the sentences that the page, the Markdown and the terminal share."""

from collections.abc import Callable, Iterator, Sequence

from ...._model import report as content
from ...._model.facts import State
from ...._model.left import in_words, remedy
from ...._model.report import Report
from ... import wording
from ...model import collected
from ...wording import count, listing, tally
from .. import measured, overview
from ..overview import EXPOSED, Statement, Tone
from . import baseline
from .flaws import of_cve
from .selections import Selection, listed

_MOST_CVES = 6
_GAPS: tuple[tuple[Tone, tuple[State, ...], str], ...] = (
    ("bad", EXPOSED, "Vulnerable or only partly mitigated"),
    ("warn", ("unknown", "unreported"), "Unknown or unreported, which is not safe,"),
)


def for_summary(report: Report) -> list[Statement]:
    """For a summary, in which an experiment or a restore leaves the hosts' exposure to the report."""
    is_restore = [run["playbook"] for run in report["runs"][-1:]] == ["restore"]
    left_out = ["exposure"] * (overview.is_experiment(report) or is_restore)
    return [one for section, own in by_section(report).items() if section not in left_out for one in own]


def by_section(report: Report) -> dict[str, list[Statement]]:
    parts: dict[str, Sequence[Callable[[Report], Iterator[Statement]]]] = {
        "answer": [_stranded],
        "updates": [_updates],
        "cve": [_cve],
        "policy": [_policy],
        "readiness": [_holds, _readiness],
        "changes": [_changes],
        "budget": [_budget],
        "exposure": [_exposure, _advisories],
        "since": [baseline.statements],
        "gaps": [_gaps, _age],
    }
    return {section: [one for part in own for one in part(report)] for section, own in parts.items()}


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


def _updates(report: Report) -> Iterator[Statement]:
    """The hosts that changed have the answer. The others are its controls, unless they are all there is."""
    updates = measured.updates(report)
    for update in ([one for one in updates if one["changes"]] or updates)[:2]:
        for sentence in measured.answer(update):
            yield Statement("warn" if sentence == measured.NO_CONTROLS else "plain", sentence)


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
        yield Statement(
            "good" if overview.is_complete(report) else "plain", f"Every host is safe from {listing(closed)}."
        )


def _one_cve(cve: content.CveHosts, report: Report) -> Iterator[Statement]:
    hosts = of_cve(cve)
    if cve["exposed"]:
        text = f"{_hosts(cve['exposed'], 'is', 'are')} exposed: {listing(cve['exposed'])}"
        yield Statement("bad", f"{cve['id']}: {text}.", hosts.exposed)
    if cve["unknown"]:
        text = f"{_hosts(cve['unknown'], 'does', 'do')} not say, and may be exposed: {listing(cve['unknown'])}"
        yield Statement("warn", f"{cve['id']}: {text}.", hosts.unknown)
    if cve["safe"]:
        tone: Tone = "plain" if cve["exposed"] or cve["unknown"] or not overview.is_complete(report) else "good"
        yield Statement(tone, f"{cve['id']}: {_hosts(cve['safe'], 'is', 'are')} mitigated or not affected.", hosts.safe)


def _policy(report: Report) -> Iterator[Statement]:
    if not (policy := report["policy"]):
        return
    unjudged, breaking = overview.unjudged_hosts(report), overview.breaking_hosts(report)
    checked = sum(policy["statuses"].values())
    counts = f" Of {checked:,} checked: {tally(policy['statuses'])}." if checked else ""
    if breaking.hosts:
        yield Statement("bad", f"{_hosts(breaking.hosts, 'breaks', 'break')} the policy.{counts}", breaking)
    if fixable := policy["fixable"]:
        first = policy["actions"][0]
        text = f"Kernel parameters or a reboot would fix findings on {count(len(fixable), 'host')}."
        yield Statement(
            "warn",
            f"{text} First, {wording.action(first)} ({listing(first['hosts'])}).",
            overview.fixable_hosts(policy),
        )
    if unjudged:
        text = f"{count(len(unjudged), 'host')} could not be judged by the policy, which is no pass"
        yield Statement(
            "bad",
            f"{text}: {listing(unjudged)}.{'' if breaking.hosts else counts}",
            listed(overview.NOT_JUDGED, unjudged),
        )
    if not (breaking.hosts or unjudged):
        passes = "passed the policy when it was last read" if overview.read_earlier(report) else "passes the policy"
        yield Statement("good" if overview.is_complete(report) else "plain", f"Every checked host {passes}.{counts}")
    if unread := policy["boot_unread"]:
        text = f"The boot files of {count(len(unread), 'host')} could not be read, so the next boot is not judged"
        yield Statement("warn", f"{text}: {listing(unread)}.", listed(overview.BOOT_UNREAD, unread))
    yield from (Statement("warn", f"On {listing(one['hosts'])}: {one['text']}") for one in policy["warnings"][:2])
    if len(policy["warnings"]) > 2:
        yield Statement("warn", f"The policy has {count(len(policy['warnings']) - 2, 'more warning')}.")


def _holds(report: Report) -> Iterator[Statement]:
    if names := overview.held_hosts(report):
        yield Statement(
            "warn", f"Held since a rollback, and skipped by enforcement: {listing(names)}.", overview.held(report)
        )


def _readiness(report: Report) -> Iterator[Statement]:
    if not (readiness := report["readiness"]):
        return
    yield Statement("plain", f"Readiness to be tried and changed: {tally(readiness['statuses'])}.")
    refused = overview.refused_hosts(report)
    if names := refused.hosts:
        text = f"As things are, enforcement would refuse {_hosts(names, 'that breaks', 'that break')} the policy"
        yield Statement("warn", f"{text}: {listing(names)}.", refused)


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
        tone = "good" if overview.is_complete(report) and not overview.open_advisories(report) else "plain"
        what = (
            "every vulnerability that the kernel reports" if overview.open_advisories(report) else "every vulnerability"
        )
        yield Statement(tone, f"On the {total} read, {what} is mitigated or does not affect the CPU.")
    for model in [model for model in exposure["microcode"] if model["differs"]][:2]:
        revisions = sorted({revision["running"] or "unknown" for revision in model["revisions"]})
        yield Statement("warn", f"Microcode is not uniform on {model['cpu']}: {listing(revisions)}.")


def _advisories(report: Report) -> Iterator[Statement]:
    findings = overview.open_advisories(report)
    for tone, states, what in _GAPS:
        if own := [(one["title"], finding["hosts"]) for one, finding in findings if finding["state"] in states]:
            hosts = listed(f"{what} going by advisories", sorted({host for __, names in own for host in names}))
            titles = listing(list(dict.fromkeys(title for title, __ in own)))
            yield Statement(
                tone,
                f"{what} on {count(len(hosts.hosts), 'host')}, of the flaws that no kernel reports: {titles}.",
                hosts,
            )
    lacking = overview.lacking_fixes(report)
    if names := lacking.hosts:
        yield Statement(
            "warn", f"{_hosts(names, 'runs', 'run')} microcode that lacks a fix: {listing(names)}.", lacking
        )


def _gaps(report: Report) -> Iterator[Statement]:
    lost = [name for name, host in report["hosts"].items() if host["status"] in ("failed", "unreachable")]
    lost = sorted(set(lost).difference(report["policy"]["failing"] if report["policy"] else ()))
    if lost:
        yield Statement(
            "warn",
            f"{_hosts(lost, 'failed or was', 'failed or were')} unreachable: {listing(lost)}.",
            listed("failed or unreachable", lost),
        )
    if unread := sorted(set(overview.unread_hosts(report)).difference(lost)):
        text = f"The newest run did not read {count(len(unread), 'host')}, whose present state is unknown"
        yield Statement("warn", f"{text}: {listing(unread)}.", listed("not read by the newest run", unread))


def _age(report: Report) -> Iterator[Statement]:
    if earlier := overview.read_earlier(report):
        names, oldest = list(earlier), overview.as_time(min(earlier.values()))
        text = f"{_hosts(names, 'was', 'were')} last read before the newest of these runs, as long ago as {oldest}"
        yield Statement("warn", f"{text}: {listing(names)}.", listed(overview.READ_EARLIER, names))
