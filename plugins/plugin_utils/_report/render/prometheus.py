# SPDX-License-Identifier: GPL-3.0-or-later
"""metrics.prom, for node_exporter's textfile collector."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import get_args

from ..._model.left import STATES
from ..._model.policy import ExpiryState
from ..._model.report import Comparison, ExpiryEntry, Level, Report
from ..analyse.exposure import ANSWERS
from ..analyse.exposure import STATES as FLAW_STATES
from ..wording import printable
from . import measured
from .lists import open_flaws
from .overview import CohortView, held_hosts, read_times, unjudged_hosts, unread_hosts

_HELP = {
    "run_timestamp_seconds": "When the newest run in the report started.",
    "oldest_facts_timestamp_seconds": "When the oldest run started whose facts stand for a host.",
    "hosts": "Targeted hosts, by status.",
    "unread_hosts": "Hosts that the newest run for them could not read, or left out.",
    "unrestored_hosts": "Hosts that are not verified back on their default boot.",
    "left_hosts": "Hosts that a run has left locked, drained or in a trial, by state.",
    "vulnerability_hosts": "Hosts by vulnerability and state.",
    "cve_hosts": "Hosts by their answer about each CVE that was asked for.",
    "advisory_hosts": "Hosts by state, for each vulnerability that no status file reports.",
    "host_read": "1 if the newest run for the host read it.",
    "host_vulnerability": "1 for each vulnerability that the host is not known to be safe from, with its state.",
    "host_cve": "1 for the host's answer about each CVE that was asked for.",
    "host_microcode_outdated": "1 if newer microcode is on the host's disk than it runs.",
    "host_microcode_missing_fixes": "Known fixes that the host's running microcode lacks.",
    "host_policy_failing": "1 if the host breaks the policy, or could not be judged by it.",
    "host_policy_fixable": "1 if kernel parameters or a reboot would fix any of the host's findings.",
    "policy_hosts": "Hosts by policy status; unchecked ones have no verdict.",
    "policy_failing_hosts": "Hosts that break the policy, or could not be judged by it.",
    "policy_unjudged_hosts": "Hosts that could not be judged by the policy.",
    "policy_boot_unread_hosts": "Hosts whose boot files could not be read, so that only the running kernel was judged.",
    "policy_exception_hosts": "Hosts with an exception in that state; an expiring one has 30 days or fewer left.",
    "policy_next_expiry_timestamp_seconds": "The end, in UTC, of the last day of the next exception to expire.",
    "held_hosts": "Audited hosts that a rollback holds against enforcement.",
    "readiness_hosts": "Audited hosts by whether they can be tried and changed.",
    "budget_breaches": "Applications' established costs that are over the budget; 1 if none was measured.",
    "performance_change_ratio": "Performance of the profile against the reference; 0.05 is 5% faster. "
    "With emulated=\"true\" it is the emulator's cost, not a processor's.",
    "workload_value": "A metric in its own unit, under a profile.",
    "cohort_info": "How a cohort was measured: by boots, as found, or by a switch at run time, and in which design.",
    "traffic_share_per_host_ratio": "In a period of a crossover, a host's mean share of the traffic under the profile.",
    "verdict_withheld": "1 for a crossover's figure that is left out, since the period or the load may explain it.",
    "update_change_ratio": "Performance against the baseline's, less the control hosts' drift; 0.05 is 5% faster.",
    "update_value": "A metric in its own unit, before and after.",
    "update_control_hosts": "Unchanged hosts that show the drift. With none, it cannot be told from the update.",
    "update_changed_hosts": "Hosts whose microcode, kernel or state changed since the baseline.",
    "capacity_cost_hosts": "Hosts' worth of a cohort's throughput that the profile in cost_of takes.",
}
_BOUNDS = ("estimate", "low", "high")

_Sample = tuple[str, Mapping[str, object], float]


def prometheus_text(report: Report, views: Sequence[CohortView]) -> str:
    # One repeated series would make node_exporter drop the whole file.
    series: dict[str, dict[str, float]] = defaultdict(dict)
    for name, labels, value in itertools.chain(_updates(report), _fleet(report), _hosts(report), *map(_cohort, views)):
        series[name][_labels(labels)] = value
    return "".join(map(_gauge, series, series.values()))


def _gauge(name: str, series: Mapping[str, float]) -> str:
    metric = f"specfleet_mitigations_{name}"
    samples = "".join(f"{metric}{labels} {value:.12g}\n" for labels, value in series.items())
    return f"# HELP {metric} {_HELP[name]}\n# TYPE {metric} gauge\n{samples}"


def _labels(labels: Mapping[str, object]) -> str:
    return "{" + ",".join(map(_label, labels, labels.values())) + "}" if labels else ""


@functools.lru_cache(maxsize=65536, typed=True)
def _label(name: str, value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else printable(value)
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{name}="{escaped}"'


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp()


def _fleet(report: Report) -> Iterator[_Sample]:
    if times := [run["time"] for run in report["runs"] if run["time"]]:
        yield "run_timestamp_seconds", {}, _seconds(max(times))
    if read := read_times(report):
        yield "oldest_facts_timestamp_seconds", {}, _seconds(min(read.values()))
    yield "unread_hosts", {}, len(unread_hosts(report))
    yield from (("hosts", {"status": status}, number) for status, number in report["statuses"].items())
    for left in STATES:
        yield "left_hosts", {"state": left}, sum(left in host["left"] for host in report["hosts"].values())
    yield "unrestored_hosts", {}, sum(host["restored"] is False for host in report["hosts"].values())
    for vulnerability in report["exposure"]["vulnerabilities"]:
        for state, number in vulnerability["hosts"].items():
            yield "vulnerability_hosts", {"vulnerability": vulnerability["name"], "state": state}, number
    for advisory in report["exposure"]["advisories"]:
        for state in FLAW_STATES:
            number = sum(len(finding["hosts"]) for finding in advisory["findings"] if finding["state"] == state)
            yield "advisory_hosts", {"vulnerability": advisory["name"], "state": state}, number
    for cve in report["cves"]:
        for answer in ANSWERS:
            yield "cve_hosts", {"cve": cve["id"], "answer": answer}, len(cve[answer])
    if policy := report["policy"]:
        yield from (("policy_hosts", {"status": status}, number) for status, number in policy["statuses"].items())
        yield "policy_hosts", {"status": "unchecked"}, len(policy["unchecked"])
        yield "policy_failing_hosts", {}, len(policy["failing"]) + len(policy["unchecked"])
        yield "policy_unjudged_hosts", {}, len(unjudged_hosts(report))
        yield "policy_boot_unread_hosts", {}, len(policy["boot_unread"])
        yield from _expiries(policy["expiries"])
    if readiness := report["readiness"]:
        yield "held_hosts", {}, len(held_hosts(report))
        yield from (("readiness_hosts", {"status": status}, number) for status, number in readiness["statuses"].items())
    if report["budget"]["percent"] is not None:
        yield "budget_breaches", {}, len(report["budget"]["breaches"])


def _updates(report: Report) -> Iterator[_Sample]:
    for number, update in enumerate(measured.updates(report), 1):
        changed = ",".join(one["subject"] for one in update["changes"])
        group = {"cohort": update["cohort"], "group": number, "changed": changed}
        for row in update["effects"]:
            labels = group | {key: row[key] for key in ("workload", "metric", "emulated")}
            for bound, value in zip(_BOUNDS, [row["change_percent"], *(row["interval_percent"] or ())], strict=False):
                yield "update_change_ratio", labels | {"bound": bound}, value / 100
            yield "update_value", labels | {"unit": row["unit"], "when": "before"}, row["before_value"]
            yield "update_value", labels | {"unit": row["unit"], "when": "after"}, row["value"]
            yield "update_control_hosts", labels, row["control_hosts"]
        for one in update["changes"]:
            texts = {"subject": one["subject"], "before": one["before"] or "", "after": one["after"] or ""}
            yield "update_changed_hosts", group | texts, len(update["hosts"])


def _values(view: CohortView) -> Iterator[_Sample]:
    def labels(row: Comparison | Level, profile: str) -> dict[str, object]:
        own = {key: row[key] for key in ("cohort", "workload", "metric", "unit", "emulated")}
        return own | {"host": row["name"] if row["scope"] == "host" else "", "profile": profile}

    for level in view.levels:
        yield "workload_value", labels(level, view.cohort["reference"]), level["value"]
    for row in (one for one in view.deciding.comparisons if "withheld" not in one):
        yield "workload_value", labels(row, row["reference"]), row["reference_value"]
        yield "workload_value", labels(row, row["profile"]), row["profile_value"]


def _hosts(report: Report) -> Iterator[_Sample]:
    """What is not known of a host has no series, so that it never reads as 0."""
    unread, flaws, policy = set(unread_hosts(report)), open_flaws(report), report["policy"]
    failing, fixable = ({*policy["failing"], *policy["unchecked"]}, {*policy["fixable"]}) if policy else ((), ())
    for name, host in report["hosts"].items():
        labels = {"host": name}
        yield "host_read", labels, name not in unread
        for flaw, state in flaws.get(name, ()):
            yield "host_vulnerability", {**labels, "vulnerability": flaw, "state": state}, 1
        if host["microcode_status"] in ("current", "outdated"):
            yield "host_microcode_outdated", labels, host["microcode_status"] == "outdated"
        if host["missing_fixes"] is not None:
            yield "host_microcode_missing_fixes", labels, len(host["missing_fixes"])
        if policy:
            yield "host_policy_failing", labels, name in failing
            yield "host_policy_fixable", labels, name in fixable
    for cve in report["cves"]:
        for answer in ANSWERS:
            yield from (("host_cve", {"host": name, "cve": cve["id"], "answer": answer}, 1) for name in cve[answer])


def _expiries(expiries: Sequence[ExpiryEntry]) -> Iterator[_Sample]:
    for state in get_args(ExpiryState):
        hosts = {name for one in expiries if one["state"] == state for name in one["hosts"]}
        yield "policy_exception_hosts", {"state": state}, len(hosts)
    if days := [one["expires"] for one in expiries if one["state"] != "expired"]:
        yield "policy_next_expiry_timestamp_seconds", {}, _seconds(f"{min(days)}T23:59:59Z")


def _cohort(view: CohortView) -> Iterator[_Sample]:
    yield (
        "cohort_info",
        {"cohort": view.cohort["name"], "method": view.cohort["method"], "design": view.cohort["design"]},
        1,
    )
    yield from _values(view)
    for number, period in enumerate(view.cohort["periods"], 1):
        for side in period["sides"]:
            if share := side["share_per_host_percent"]:
                where = {"cohort": view.cohort["name"], "period": number, "profile": side["profile"]}
                yield "traffic_share_per_host_ratio", where, share / 100
    for row in view.deciding.indexes + view.deciding.comparisons:
        labels: dict[str, object] = {key: row[key] for key in ("cohort", "reference", "profile", "workload", "metric")}
        host = row["name"] if row["scope"] == "host" else ""
        labels.update(host=host, aa_check=row["aa_check"], emulated=row["emulated"])
        values = [row["change_percent"], *(row["interval_percent"] or ())] if row["primary"] else []
        if "withheld" in row:
            yield "verdict_withheld", {**labels, "cause": row["withheld"]}, 1
            continue
        for bound, value in zip(_BOUNDS, values, strict=False):
            yield "performance_change_ratio", {**labels, "bound": bound}, value / 100
    for contrast in view.cohort["contrasts"]:
        if capacity := contrast["capacity"]:
            labels = {"cohort": view.cohort["name"], "reference": contrast["reference"], "profile": contrast["profile"]}
            labels.update(cost_of=capacity["cost_of"], emulated=view.cohort["emulated"])
            for bound, value in zip(_BOUNDS, [capacity["hosts"], *capacity["interval_hosts"]], strict=True):
                yield "capacity_cost_hosts", {**labels, "bound": bound}, value
