# SPDX-License-Identifier: GPL-3.0-or-later
"""An experiment's plan as the operator reads it before consenting."""

import math
from collections import defaultdict

from ....module_utils._workloads.registry import repetition_seconds
from ..._experiment.schedules import DESIGNS
from ..._model.records import PlanRecord
from ..._model.settings import Workload
from ..._prometheus.options import is_live, questions_of
from ..._report.wording import count
from .. import plan_text
from ..context import HostContext
from ..rollout.estimate import work_of
from .periods import PeriodSequence
from .sequence import ExperimentSequence

_UNMEASURED_BOOTS = 2
_LARGE_COHORT = 20
_SUGGESTED_SAMPLE = 10
_SWITCHING = {
    "process_switch": "Only the workload's own processes are switched.",
    "host_switch": "The whole host is switched, and reboots only if it cannot be switched back.",
}


def describe_plan(hosts: list[HostContext]) -> str:
    planned = [host for host in hosts if not host.history.closed]
    alike = defaultdict(list)
    for host in planned:
        plan = host.history.plan
        alike[plan["cohort"], len(plan["schedule"]), tuple(_outline(plan))].append(host)
    lines = [f"Plan for run {hosts[0].run.id}"]
    for (cohort, __, outline), members in alike.items():
        lines += ["", f"{cohort}: {plan_text.names([host.name for host in members])}", *outline, *_size(members)]
        notes = [(host.name, note) for host in members for note in host.history.plan["notes"]]
        lines += plan_text.grouped(notes, "  Note for ")
    lines += plan_text.pending_kernels(filter(_reboots, planned)) + plan_text.left_out(hosts)
    return "\n".join([*lines, *plan_text.deadline_lines(hosts[0].run)])


def describe_crossover(hosts: list[HostContext], course: list[str]) -> str:
    """`course` says how the hosts will move. Without it they only have to go home."""
    planned = [host for host in hosts if not host.history.closed]
    lines = [f"Plan for run {hosts[0].run.id}, a crossover on live traffic"]
    if course:
        plan = planned[0].history.plan
        lines += ["", f"{plan['cohort']}: {plan_text.names([host.name for host in planned])}"]
        questions = [line for item in plan["workloads"] for line in _questions(item)]
        lines += [*_profiles(plan), *questions, *course, _precision(planned)]
        notes = [(host.name, note) for host in planned for note in host.history.plan["notes"]]
        lines += plan_text.grouped(notes, "  Note for ")
    elif planned:
        lines += ["", f"Both periods are measured. Left to give back: {plan_text.names([one.name for one in planned])}"]
    return "\n".join([*lines, *plan_text.left_out(hosts)])


def _questions(item: Workload) -> list[str]:
    """For whoever approves the run: what it measures, and what stops it."""
    queries, __, guard = questions_of(item["options"])
    limits = [f"at least {guard.least:g}"] if math.isfinite(guard.least) else []
    limits += [f"at most {guard.most:g}"] if math.isfinite(guard.most) else []
    return [
        *(f"  Query:      {query.name}, {query.better} is better: {query.text}" for query in queries),
        f"  Guard:      {' and '.join(limits)} over {guard.seconds} s: {guard.text}",
    ]


def _outline(plan: PlanRecord) -> list[str]:
    if not plan["schedule"]:
        return ["  Self-test:  one harmless trial boot, then the default entry. Nothing is measured."]
    labels = [_workload(item, plan) for item in plan["workloads"]]
    workloads = f"  Workloads:  {', '.join(labels)}; {plan['runs']} repetitions of {plan['seconds']:g} s each"
    if plan.get("method") == "as_found":
        return [workloads, "  Periods:    one, as the host is, with no reboot"]
    lines = [*_profiles(plan), workloads]
    if "method" in plan:
        periods = f"{_rounds(plan)} per profile in balanced order, within one boot. {_SWITCHING[plan['method']]}"
        lines.append(f"  Periods:    {periods}")
    elif plan.get("boot_method") == "kexec":
        lines.append("  Started by: kexec, which skips the firmware and the loader. Going back is a real reboot.")
    return lines


def _profiles(plan: PlanRecord) -> list[str]:
    lines = []
    for name, profile in plan["profiles"].items():
        parts = [" ".join(profile["parameters"])] if profile["parameters"] else []
        parts += [f"without {' '.join(profile['remove'])}"] if profile.get("remove") else []
        parts += [f"on Linux {profile['kernel']}"] if profile.get("kernel") else []
        parts += [f"{switch} {position}" for switch, position in profile.get("run_time", {}).items()]
        role = " (the reference)" if name == plan["reference"] else ""
        lines.append(f"  Profile:    {name}: {', '.join(parts) or 'the default entry'}{role}")
    return lines + [f"  Not tried:  {name}: {reason}" for name, reason in plan["skipped_profiles"].items()]


def _workload(item: Workload, plan: PlanRecord) -> str:
    """With its own length, where that is not the plan's."""
    if is_live(item):
        return item["label"]
    seconds = repetition_seconds(item["name"], item["options"], plan["seconds"])
    remarks = [f"on {item['run_on']}"] if item["run_on"] else []
    remarks += [f"about {seconds:g} s each"] if seconds != plan["seconds"] else []
    return item["label"] + (f" ({', '.join(remarks)})" if remarks else "")


def _size(members: list[HostContext]) -> list[str]:
    first, plan = members[0], members[0].history.plan
    each = f"  Each host:  {count(_reboots(first), 'reboot')}, about {plan_text.duration(_seconds(first))}"
    if not plan["schedule"] or "method" in plan:
        return [each]
    lines = [f"{each}: {_rounds(plan)} per profile, one to test trials and one to go back", _precision(members)]
    if len(members) >= _LARGE_COHORT and not first.settings["sample"]:
        saved = (len(members) - _SUGGESTED_SAMPLE) * _reboots(first)
        lines.append(f"  These hosts are alike: mitigation_sample={_SUGGESTED_SAMPLE} would save {saved:,} reboots.")
    return lines


def _precision(members: list[HostContext]) -> str:
    width = DESIGNS[members[0].run.design].expected_half_width(len(members), _rounds(members[0].history.plan))
    precision = f"about ±{width:.1f}% at typical noise" if width else "none: one boot per profile gives no interval"
    return f"  Precision:  {precision}"


def _rounds(plan: PlanRecord) -> int:
    return len(plan["schedule"]) // len(plan["profiles"])


def _reboots(host: HostContext) -> int:
    plan = host.history.plan
    return 0 if "method" in plan else len(plan["schedule"]) + _UNMEASURED_BOOTS


def _seconds(host: HostContext) -> float:
    work = work_of((ExperimentSequence if _reboots(host) else PeriodSequence)(host), _reboots(host))
    return sum(seconds for __, seconds in work["reboots"]) + work["jobs_seconds"]
