# SPDX-License-Identifier: GPL-3.0-or-later
"""The first screen: a panel for each question that the report answers, in counts that lead to their hosts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...._model.report import ChangeEntry, Compliance, Report
from ...._policy.actions import editing
from ...model import collected
from ...wording import count, listing
from .. import overview
from ..findings import fleet_tables
from ..findings.flaws import Flaw, Standing, of_cve
from ..findings.selections import Selection, listed, noted
from ..overview import Tone
from . import facets

_MOST_LINES = 3
_UNKNOWN = "unknown, which is not safe"


class Line(NamedTuple):
    hosts: Selection
    text: str
    tone: Tone = "plain"
    detail: str = ""


class Panel(NamedTuple):
    section: str
    """Where the rest of the answer is."""
    heading: str
    lead: Line | None
    lines: list[Line]
    more: str
    shares: Sequence[Line] = ()
    """The whole fleet, for a bar."""
    advice: str = ""


def panels(report: Report, flaws: list[Flaw], standing: Standing) -> list[Panel]:
    found = (
        _outcomes(report),
        _cves(report) if report["cves"] else None,
        _exposure(report, flaws, standing) if report["exposure"]["groups"] else None,
        _policy(report, report["policy"]) if report["policy"] else None,
        _next_steps(report),
    )
    return [panel for panel in found if panel]


def _some(lines: Iterable[Line]) -> list[Line]:
    return [line for line in lines if line.hosts.hosts]


def _step(hosts: Selection, text: str, tone: Tone = "plain", detail: str = "") -> Line:
    """A bare number before it would read as its place in a list."""
    return Line(hosts, f"{'host' if len(hosts.hosts) == 1 else 'hosts'}: {text}", tone, detail)


def _lead(report: Report, hosts: Selection, doubtful: Selection) -> Line:
    """None is good news only if every host has just said so."""
    tone: Tone = "bad" if hosts.hosts else "warn" if doubtful.hosts or not overview.is_complete(report) else "good"
    return Line(hosts, f"of {count(len(report['hosts']), 'host')}", tone)


def _outcomes(report: Report) -> Panel | None:
    """Of a run that was neither an audit nor a measurement."""
    if report["changes"]:
        return _changes(report["changes"])
    if report["cohorts"] or not any(run["playbook"] not in ("audit", "import") for run in report["runs"]):
        return None
    lines = [
        _step(noted(reason, hosts), status, "bad" if status in ("failed", "unreachable") else "plain", reason)
        for status, reason, hosts in overview.without_result(report)
    ]
    return Panel("gaps", "What happened", None, lines[:_MOST_LINES], "Every outcome") if lines else None


def _changes(changes: list[ChangeEntry]) -> Panel:
    tones: dict[str, Tone] = {"applied": "good", "reverted": "bad", "unknown": "bad"}
    lines = []
    for one in changes:
        edits = editing(one["added"], one["removed"]).text
        lines.append(_step(fleet_tables.of_change(one), one["result"], tones.get(one["result"], "plain"), edits))
    lines.sort(key=lambda line: line.tone != "bad")
    is_preview = {one["result"] for one in changes} - {"unchanged", "held"} == {"planned"}
    more = f"All {len(lines)} kinds of change" if len(lines) > _MOST_LINES else "The reasons"
    return Panel("changes", "What would change" if is_preview else "What was changed", None, lines[:_MOST_LINES], more)


def _cves(report: Report) -> Panel:
    cves = sorted(report["cves"], key=lambda cve: (-len(cve["exposed"]), -len(cve["unknown"])))
    if len(cves) == 1:
        (exposed, unknown, safe), heading, lines = of_cve(cves[0]), f"Exposed to {cves[0]['id']}", []
    else:
        some = {host for cve in cves for host in cve["exposed"]}
        unsure = {host for cve in cves for host in cve["unknown"]} - some
        exposed = listed("exposed to a CVE asked", sorted(some))
        unknown = listed("unknown for a CVE asked", sorted(unsure))
        safe = listed("safe from every CVE asked", sorted(set(report["hosts"]) - some - unsure))
        heading = "Exposed to a CVE asked"
        lines = [Line(of_cve(cve).exposed, cve["id"], "bad" if cve["exposed"] else "plain") for cve in cves]
    others = [Line(unknown, _UNKNOWN, "warn"), Line(safe, "mitigated or not affected", "good")]
    lead = _lead(report, exposed, unknown)
    more = f"All {len(cves)} answers" if len(cves) > _MOST_LINES else "Each answer"
    return Panel("cve", heading, lead, lines[:_MOST_LINES] + _some(others), more, [lead, *others])


def _exposure(report: Report, flaws: list[Flaw], standing: Standing) -> Panel:
    open_flaws = _some(
        Line(one.exposed(), one.title, "bad" if one.having("vulnerable") else "warn", _about(one)) for one in flaws
    )
    unsure = set(standing.unknown.hosts)
    doubts = [one.title for one in flaws if not unsure.isdisjoint(one.unknown().hosts)]
    unknown = Line(standing.unknown, _UNKNOWN, "warn", f"for {listing(doubts)}" if 0 < len(doubts) <= 3 else "")
    others = [
        unknown,
        Line(overview.lacking_fixes(report), "lacking a microcode fix", "warn"),
        Line(listed(overview.READ_EARLIER, list(overview.read_earlier(report))), overview.READ_EARLIER, "warn"),
    ]
    lead = _lead(report, standing.exposed, standing.unknown)
    if partial := standing.partial.hosts:
        lead = lead._replace(detail=f"On {len(partial):,} of them, only through a partial mitigation")
    shares = [lead, unknown, Line(standing.safe, "safe", "good")]
    more = f"All {len(open_flaws)} open vulnerabilities" if len(open_flaws) > _MOST_LINES else "Each vulnerability"
    heading = "Exposed as found" if report["cohorts"] else "Exposed"
    heading = "Exposed to any flaw" if report["cves"] else heading
    return Panel("exposure", heading, lead, open_flaws[:_MOST_LINES] + _some(others), more, shares)


def _about(flaw: Flaw) -> str:
    cves = flaw.cves if len(flaw.cves) == 1 else [f"{len(flaw.cves)} CVEs"] * bool(flaw.cves)
    return ", ".join([*flaw.other_names[:2], *cves])


def _policy(report: Report, policy: Compliance) -> Panel:
    statuses = {one.value: one for one in facets.policy_statuses(report)}
    unjudged = Line(
        listed(overview.NOT_JUDGED, overview.unjudged_hosts(report)), "not judged, which is no pass", "warn"
    )
    expiries = collected((str(one["state"]), host) for one in policy["expiries"] for host in one["hosts"])
    lapsing = (
        Line(
            listed(f"an exception {verb}", sorted(set(expiries.get(state, ())))),
            f"whose exception {verb}",
            "warn",
        )
        for state, verb in (("expired", "has expired"), ("expiring", "expires soon"))
    )
    excepted = Line(statuses["excepted"], "allowed by an exception")
    lines = [
        Line(overview.fixable_hosts(policy), "with a fixable finding", "bad", "by a parameter or a reboot"),
        Line(statuses["not_fixable"], "that enforcement cannot fix", "bad"),
        unjudged,
        Line(listed(overview.BOOT_UNREAD, policy["boot_unread"]), "whose next boot is not judged", "warn"),
        excepted,
        *lapsing,
    ]
    lead = _lead(report, overview.breaking_hosts(report), unjudged.hosts)
    shares = [lead, unjudged, excepted, Line(statuses["compliant"], "compliant", "good")]
    return Panel("policy", "Breaking the policy", lead, _some(lines), "Every finding", shares)


def _next_steps(report: Report) -> Panel | None:
    actions = overview.actions(report)
    advised = sorted({host for one in report["recommendations"] if one["profile"] for host in one["hosts"]})
    profiles = list(dict.fromkeys(one["profile"] for one in report["recommendations"] if one["profile"]))
    lost = [name for name, host in report["hosts"].items() if host["status"] in ("failed", "unreachable")]
    lines = [
        _step(
            listed("has a recommendation", advised),
            f"faster with {listing(profiles, 2)}",
            "good",
            "review recommended-policy.yml",
        ),
        *(_step(fleet_tables.of_action(one), one["action"]) for one in actions[:_MOST_LINES]),
        _step(overview.refused_hosts(report), "enforcement would refuse", "warn"),
        _step(overview.held(report), "held since a rollback", "warn"),
        _step(listed("failed or unreachable", lost), "failed or unreachable", "bad"),
    ]
    if not _some(lines):
        return None
    if not actions:
        return Panel("hosts", "What to do next", None, _some(lines), "Every host")
    more = f"All {len(actions)} steps" if len(actions) > _MOST_LINES else "What each step is for"
    return Panel("todo", "What to do next", None, _some(lines), more, advice=_next_command(report))


def _next_command(report: Report) -> str:
    if report["policy"]:
        return "mitigation_enforce.yml previews the fixes." if report["policy"]["fixable"] else ""
    return "" if overview.is_experiment(report) else "mitigation_draft_policy=true writes a first policy."
