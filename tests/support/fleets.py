# SPDX-License-Identifier: GPL-3.0-or-later
"""Synthetic runs for the report's tests and benchmarks. The numbers come from a seeded model, not from any CPU.

tests/unit/plugin_utils/_model/test_declared_types.py holds these records to their declared types.
"""

import copy
import itertools
import math
import random

from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.cohorts import (
    planning_cohort,
)
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.schedules import InterleavedBoots
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.facts import Condition
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.records import stamped
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.settings import ExperimentSettings
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.store import save_records

VULNERABILITIES = {
    "meltdown": ("Meltdown", ["CVE-2017-5754"], "Mitigation: PTI"),
    "spectre_v1": ("Spectre v1", ["CVE-2017-5753"], "Mitigation: usercopy/swapgs barriers"),
    "spectre_v2": ("Spectre v2", ["CVE-2017-5715"], "Mitigation: IBRS; IBPB: conditional; STIBP: disabled"),
    "retbleed": ("Retbleed", ["CVE-2022-29900", "CVE-2022-29901"], "Mitigation: IBRS"),
    "mds": ("MDS", ["CVE-2018-12126", "CVE-2018-12130"], "Mitigation: Clear CPU buffers; SMT disabled"),
    "gather_data_sampling": ("Downfall", ["CVE-2022-40982"], "Mitigation: Microcode"),
    "srbds": ("SRBDS", ["CVE-2020-0543"], "Not affected"),
}
EFFECTS_ON_STATE = {
    "mitigations=off": {name: "Vulnerable" for name in VULNERABILITIES if name != "srbds"},
    "pti=off": {"meltdown": "Vulnerable"},
    "mds=off": {"mds": "Vulnerable; SMT disabled"},
    "retbleed=off": {"retbleed": "Vulnerable"},
    "retbleed=stuff": {"retbleed": "Mitigation: Stuffing"},
}
CPU = {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4, "logical_cpus": 32, "cores": 32}
MICROCODE = {"firmware": None, "loaded_early": True, "status": "current", "reason": ""}
EXPERIMENT = {
    **dict.fromkeys(ExperimentSettings.__annotations__),
    "counters": False,
    "self_test": False,
    "run_seconds": 3,
    "settle_seconds": 0,
    "boot_method": "loader",
    "design": "interleaved",
    "period_seconds": 1800,
    "warm_up_seconds": 300,
}
PROFILES = {"current": {"parameters": []}, "unmitigated": {"parameters": ["mitigations=off"]}}
WORKLOADS = {"syscall": ("micro", 1.0), "redis": ("application", 0.3), "compute": ("control", 0.0)}
"""By label: the category, and how much of a profile's gain it shows."""


def state_of(text):
    if text.startswith("Mitigation"):
        return "partial" if "vulnerable" in text else "mitigated"
    return {"Not affected": "not_affected", "": "unreported", "Unknown": "unknown"}.get(text, "vulnerable")


def make_facts(model="Xeon Gold 6130", microcode="0x2007006", kernel="6.1.0-28", virtual=None, **texts):
    vulnerabilities = {}
    for name, (title, cves, usual) in VULNERABILITIES.items():
        text = texts.get(name, usual)
        remedy = {"kind": "microcode", "text": "Install newer microcode and reboot.", "add": [], "remove": []}
        vulnerabilities[name] = {
            "state": state_of(text),
            "text": text,
            "title": title,
            "cves": cves,
            "remedy": None if state_of(text) in ("mitigated", "not_affected") else remedy,
        }
    return {
        "architecture": "x86_64",
        "cpu": {**CPU, "model_name": model, "flags": []},
        "kernel": {"release": kernel, "cmdline": "ro quiet", "log": [], "pti": True},
        "smt": {"control": "off", "active": False},
        "virtual": {"guest": bool(virtual), "container": False, "emulated": virtual == "emulated", "hypervisor": None},
        "microcode": {"running": microcode, "on_disk": microcode, "revisions": {microcode: 32}, **MICROCODE},
        "vulnerabilities": vulnerabilities,
    }


class Run:
    """Collects the records of one run. Change `records` at will, then `save`."""

    def __init__(self, name="run-1", playbook="ab", day=1, seed=1, **options):
        self.name, self.time = name, f"2026-03-{day:02}T09:30:00Z"
        self.random, self.serial, self.records = random.Random(seed), itertools.count(), []
        provenance = {"collection": "1.0.0", "user": "operator"}
        self.header = self.add("run", playbook=playbook, hosts={}, options=options, provenance=provenance, warnings=[])

    def add(self, kind, host=None, **fields):
        record = {"kind": kind, "host": host, **fields} if host else {"kind": kind, **fields}
        self.records.append(stamped(record, self.name, id=f"{self.name}-{next(self.serial)}", time=self.time))
        return self.records[-1]

    def find(self, kind, **fields):
        return [one for one in self.records if one["kind"] == kind and fields.items() <= one.items()]

    def remove(self, kind, **fields):
        unwanted = {record["id"] for record in self.find(kind, **fields)}
        self.records = [record for record in self.records if record["id"] not in unwanted]

    def target(self, host, facts=None, groups=(), status="audited", reason=None, restored=None):
        self.header["hosts"][host] = list(groups)
        if status != "unreachable":
            self.add("facts", host, facts=facts or make_facts(), groups=list(groups), boot=None, warnings=[])
        self.add("outcome", host, status=status, reason=reason, restored=restored)
        return self

    def measure(
        self,
        host,
        gains=None,
        profiles=PROFILES,
        workloads=WORKLOADS,
        facts=None,
        groups=(),
        rounds=4,
        runs=5,
        level=1000.0,
        drift=0.0,
        objections=None,
        options=None,
    ):
        """`gains` are each profile's true gain on the log scale. Boots vary by 1%, and runs by 1.5%."""
        facts, gains = facts or make_facts(), {"unmitigated": 0.3} if gains is None else gains
        schedule = InterleavedBoots().order(profiles, len(self.header["hosts"]), rounds)
        self.target(host, facts, groups, "measured", restored=True)
        planned = [
            {"label": label, "name": label, "options": dict(options or {}), "run_on": None} for label in workloads
        ]
        lines = {name: {**own, "line": f"root=/dev/{host}"} for name, own in copy.deepcopy(profiles).items()}
        plan = {"profiles": lines, "skipped_profiles": {}, "schedule": schedule, "notes": [], "seconds": 3}
        plan["inputs"] = {**EXPERIMENT, "workloads": copy.deepcopy(planned), "runs_per_boot": runs}
        cohort = planning_cohort(facts, groups, [])
        self.add("plan", host, cohort=cohort, reference=next(iter(profiles)), workloads=planned, runs=runs, **plan)
        for number, profile in enumerate(schedule, 1):
            boot_id = f"{self.name}-{host}-{number}"
            verdict = None if objections is None else objections.get(profile, [])
            observed = _observe(facts, profiles[profile]["parameters"])
            self.add("boot", host, boot=number, profile=profile, boot_id=boot_id, objections=verdict, **observed)
            for label, (category, share) in workloads.items():
                score = share * gains.get(profile, 0) + drift * number + self.random.gauss(0, 0.01)
                values = [round(level * math.exp(score + self.random.gauss(0, 0.015)), 3) for _ in range(runs)]
                self.add("measurement", host, boot_id=boot_id, workload=label, **_result(label, category, values))
        return self

    def crossover(
        self,
        hosts=10,
        saving=0.06,
        extra_traffic=0.0,
        profiles=PROFILES,
        facts=None,
        groups=(),
        attempt="first",
        swing=0.08,
        noise=0.015,
        windows=2,
    ):
        """Live traffic on `hosts`, a number or their names. Every other one starts on the second profile.

        On the log scale: that profile's true `saving` of CPU, the `extra_traffic` that it gets, and the `swing` by
        which everything costs more in the second window. Hosts differ by 3%.
        """
        facts, (reference, other) = facts or make_facts(), profiles
        names = [f"web{number}" for number in range(hosts)] if isinstance(hosts, int) else hosts
        workloads = [{"label": "prometheus", "name": "prometheus", "options": {}, "run_on": None}]
        plan = {"design": "crossover", "reference": reference, "workloads": workloads, "runs": 1, "seconds": 1800}
        plan["inputs"] = {**EXPERIMENT, "workloads": workloads, "runs_per_boot": 1}
        plan.update(cohort=planning_cohort(facts, groups, []), profiles=copy.deepcopy(profiles), attempt=attempt)
        for place, host in enumerate(names):
            schedule, level = [other, reference] if place % 2 else [reference, other], self.random.gauss(0, 0.03)
            self.target(host, facts, groups, "measured", restored=True)
            self.add("plan", host, schedule=schedule, **plan)
            for number, profile in enumerate(schedule[:windows], 1):
                ids = {"boot_id": f"{self.name}-{attempt}-{host}-{number}", "attempt": attempt}
                observed = _observe(facts, profiles[profile]["parameters"])
                self.add("boot", host, boot=number, profile=profile, window=f"{attempt}/{number}", **ids, **observed)
                cost = level + swing * (number - 1) - saving * (profile == other)
                load = extra_traffic * (profile == other) + self.random.gauss(0, 0.002)
                figures = _live_result([cost + self.random.gauss(0, noise) for _ in range(2)], load, number)
                self.add("measurement", host, workload="prometheus", **ids, **figures)
        return self

    def save(self, folder):
        """Append the records to the folder, and forget them."""
        for host, own in itertools.groupby(self.records, lambda record: record.get("host")):
            save_records(folder, host, list(own), are_copies=True)
        self.records = []
        return folder


def _observe(facts, parameters):
    texts = {name: one["text"] for name, one in facts["vulnerabilities"].items()}
    for parameter in parameters:
        texts.update(EFFECTS_ON_STATE.get(parameter, {}))
    return {
        "cmdline": " ".join([facts["kernel"]["cmdline"], *parameters]),
        "state": {**texts, "smt": "off", "pti": "on" if "PTI" in texts["meltdown"] else "off"},
        "exposure": {name: state_of(text) for name, text in texts.items()},
        "checks": [{"parameter": parameter, "result": "effective", "reason": ""} for parameter in parameters],
        "condition": {
            **dict.fromkeys(Condition.__annotations__),
            "governor": "performance",
            "kernel": facts["kernel"]["release"],
            "microcode": facts["microcode"]["running"],
        },
        "rejected": None,
    }


def _result(label, category, values):
    activity = {
        "context_switches_per_second": 812.5,
        "system_percent": 41.2,
        "steal_percent": 0,
        "other_load_percent": 0.4,
    }
    return {
        "options": {},
        "metrics": [{"name": "rate", "unit": "ops/s", "better": "higher", "primary": True, "values": values}],
        "tool": label,
        "category": category,
        "tool_version": "1.0",
        "activity": [activity] * len(values),
        "counters": {},
    }


def _live_result(costs, load, window):
    levels = (("cpu_per_request", "s", 0.004), ("p99_latency", "s", 0.12))
    metrics = [
        {"name": name, "unit": unit, "better": "lower", "primary": "cpu" in name, "values": [level * math.exp(cost)]}
        for (name, unit, level), cost in zip(levels, costs, strict=True)
    ]
    start = 1772357400 + 2700 * window
    traffic = 400 * window * math.exp(load)
    return {"metrics": metrics, "category": "application", "traffic": traffic, "served": [start, start + 1800]}


def ladder_profiles():
    return {
        "current": {"parameters": []},
        "no_pti": {"parameters": ["pti=off"], "ladder": {"step": "PTI", "opens": ["meltdown"]}},
        "no_mds": {"parameters": ["pti=off", "mds=off"], "ladder": {"step": "Buffer clearing", "opens": ["mds"]}},
        "off": {"parameters": ["mitigations=off"], "ladder": {"step": "Everything else", "opens": ["retbleed"]}},
    }


def add_policy(run, host, status, reason="It boots with mitigations=off.", warnings=()):
    findings = [{"rule": "everywhere", "subject": "mitigations=off", "status": status, "reason": reason}]
    passes = status in ("compliant", "excepted")
    verdict = {"status": status, "passes": passes, "boot_unread": False, "rules": ["everywhere"]}
    run.add("policy", host, findings=[] if status == "compliant" else findings, warnings=list(warnings), **verdict)


def measured_fleet(hosts, run=None, prefix="web", **options):
    run = run or Run()
    for number in range(hosts):
        run.measure(f"{prefix}{number}", **options)
    return run


def only(rows, **fields):
    (row,) = (row for row in rows if fields.items() <= row.items())
    return row


def run_with_everything(name="web"):
    """A run that fills every section of a report, with `name` wherever users or tools can put text."""
    cve = {"id": "CVE-2018-12130", "vulnerabilities": ["mds"]}
    run = Run(cve=cve, budget_percent=15, study=name)
    profiles = {**ladder_profiles(), name: {"parameters": ["retbleed=stuff"]}}
    workloads = {**WORKLOADS, name: ("application", 0.5)}
    gains = {"no_pti": 0.4, "no_mds": 0.55, "off": 0.8, name: 0.2}
    options = {"profiles": profiles, "workloads": workloads, "gains": gains, "groups": [name], "rounds": 1}
    measured_fleet(4, run, name, facts=make_facts(name, virtual="emulated"), **options)
    run.find("measurement", workload=name)[0].update(error=name, output=name)
    run.find("measurement", workload="redis")[0].update(counters={"branch_misses_per_second": 5e6}, notes=[name])
    run.find("measurement", workload="syscall")[0]["activity"] = [{"other_load_percent": 60}]
    run.target(f"{name}-exposed", make_facts(name, "0x1", mds="Vulnerable"), ["db"])
    run.target(f"{name}-current", make_facts(name), ["db"])
    run.target(f"{name}-lost", status="unreachable", reason=name)
    add_policy(run, f"{name}-exposed", "fixable", name, [name])
    run.add("change", f"{name}-exposed", action="enforce", before="a", after="b", result="reverted", reason=name)
    return run
