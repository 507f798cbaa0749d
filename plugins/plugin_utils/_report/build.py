# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds report.json's content. It is a pure function of the records: the same records give the same bytes."""

import contextlib
import datetime
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast, get_args

from ...module_utils._errors import MitigationError
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._record import FORMAT
from .._experiment.cohorts import check_cohort_keys, cpu_name
from .._model.policy import Policy
from .._model.records import Record, RunOptions, Status
from .._model.report import BootEntry, HostEntry, Problem, Remark, Report
from .._model.settings import CveQuestion
from .._model.store import file_name
from .analyse.answers import describe_cohort
from .analyse.as_found.levels import measurement
from .analyse.attribution import attribute
from .analyse.budget import check_budget
from .analyse.cohorts import form_cohorts
from .analyse.comparisons import Results, compare, significant
from .analyse.compliance import change_entry, policy_section
from .analyse.exposure import answer_cve, audit
from .analyse.protection import contrast
from .analyse.readiness import holds, readiness_section
from .analyse.recommendation import recommend
from .model import Cohort, Host, ScoredBoot, by_hosts
from .read.collate import Collator, Run, collate_runs
from .read.hosts import read_hosts
from .read.inputs import Inputs
from .read.judgement import Judge

DEFAULT_MARGIN_PERCENT = 1.0
DAMAGE = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
"""What reading a document raises when a field is missing or of the wrong kind."""


def build_report(
    inputs: Inputs,
    overrides: RunOptions,
    policy: Policy | None = None,
    own_policies: Mapping[str, Policy] | None = None,
) -> tuple[Report, list[Cohort]]:
    """`overrides` replace the options that the runs recorded, unless they are None. A policy judges anew."""
    with _reading(None):
        runs = collate_runs(inputs.runs)
    options = _options(runs.values(), overrides)
    cohort_by = [str(key) for key in options["cohort_by"] or ()]
    check_cohort_keys(cohort_by)
    margin, budget = (_percentage(key, options[key]) for key in ("margin_percent", "budget_percent"))
    margin = DEFAULT_MARGIN_PERCENT if margin is None else margin
    catalogue = Catalogue(options["catalogue"])
    collator = Collator(runs, cohort_by, catalogue)

    def collate(name: str, records: list[Record]) -> Host:
        with _reading(name):
            chosen = (own_policies or {}).get(name, policy)
            return collator.host(name, records, Judge(chosen, catalogue, datetime.date.today()) if chosen else None)

    hosts, torn = read_hosts(inputs, collate)
    cohorts = form_cohorts(hosts, cohort_by)
    # A run's warnings are about its own policy.
    standing = [run for run in runs.values() if not (run.replaced_by or policy)]
    notes: list[Remark] = [{"text": note, "hosts": [host.name]} for host in hosts for note in host.notes]
    asked = [_asked_again(question, catalogue) for question in options["cves"] or ()]
    answers = [answer_cve(question, hosts, catalogue) for question in asked]
    report: Report = {
        "format": FORMAT,
        "runs": [run.entry() for run in runs.values()],
        "study": options["study"],
        "margin_percent": margin,
        "cohort_by": cohort_by,
        "statuses": {status: sum(host.status == status for host in hosts) for status in get_args(Status)},
        "emulated": any(series.emulated for host in hosts for series in host.series),
        "warnings": list(dict.fromkeys(inputs.warnings + torn + [text for run in standing for text in run.warnings])),
        "hosts": _host_entries(hosts, cohorts),
        "cohorts": [],
        "comparisons": [],
        "indexes": [],
        "measurement": measurement(cohorts),
        "attribution": [],
        "recommendations": [],
        "budget": {"percent": budget, "breaches": [], "unproven": []},
        "problems": _problems(hosts),
        "notes": by_hosts(notes),
        "exposure": audit(hosts, catalogue, asked),
        "cve": {**answers[0], "vulnerabilities": asked[0]["vulnerabilities"]} if asked else None,
        "cves": answers,
        "policy": policy_section(hosts),
        "readiness": readiness_section(hosts),
        "holds": holds(hosts),
        "changes": by_hosts(change_entry(host.name, record) for host in hosts for record in host.changes),
        "baseline": None,
    }
    costs = [row for cohort in cohorts for row in _add_cohort(report, cohort, catalogue).comparisons]
    report["budget"] = check_budget(cohorts, costs, budget)
    return report, cohorts


def _asked_again(question: CveQuestion, catalogue: Catalogue) -> CveQuestion:
    """Since the run stored it, the catalogue may have gained an advisory for the same CVE."""
    names = [*question["vulnerabilities"], *catalogue.flaws_called(question["id"])]
    return {"id": question["id"], "vulnerabilities": list(dict.fromkeys(names))}


def catalogue_of(inputs: Inputs, overrides: RunOptions) -> Catalogue:
    """The one that build_report uses."""
    return Catalogue(_options(collate_runs(inputs.runs).values(), overrides)["catalogue"])


@contextlib.contextmanager
def _reading(host: str | None) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        whose = "the run" if host is None else f"host {host}"
        raise MitigationError(
            f"A record of {whose} is damaged ({error!r}). Restore it, or delete its line. "
            f"In a run's folder it is in records/{file_name(host)}."
        ) from error


def _options(runs: Iterable[Run], overrides: RunOptions) -> RunOptions:
    options: dict[str, object] = dict.fromkeys(RunOptions.__annotations__)
    for given in (*(run.options for run in runs), overrides):
        if question := given.get("cve"):
            options["cves"] = [question]
        options.update({key: value for key, value in given.items() if value not in (None, "", [])})
    return cast(RunOptions, options)


def _percentage(name: str, value: object) -> float | None:
    if value is None:
        return None
    try:
        number = float(str(value).removesuffix("%"))
    except ValueError:
        number = math.nan
    # Planning refuses 100, but earlier runs have it in their records.
    if not 0 <= number <= 100:
        raise MitigationError(f"mitigation_{name} is '{value}'. Give a number from 0 to under 100, such as 2.5.")
    return number


def _add_cohort(report: Report, cohort: Cohort, catalogue: Catalogue) -> Results:
    """Returns the results that decide for it."""
    margin, profiles = report["margin_percent"], list(cohort.profiles)
    others = profiles[1:] if cohort.reference in profiles else []
    contrasts = [contrast(cohort, cohort.reference, profile) for profile in others]
    results = compare(cohort, contrasts, margin)
    deciding = results.deciding()
    report["cohorts"].append(describe_cohort(cohort, contrasts, deciding, margin))
    report["comparisons"] += results.comparisons
    report["indexes"] += results.indexes
    if attribution := attribute(cohort, deciding, margin):
        report["attribution"].append(attribution)
    report["recommendations"].append(recommend(cohort, contrasts, deciding, margin, catalogue))
    return deciding


def _host_entry(host: Host) -> HostEntry:
    facts = host.facts
    return {
        "status": host.status,
        "reason": host.reason,
        "restored": host.restored,
        "left": host.left,
        "cohort": host.cohort_name,
        "groups": host.groups,
        "emulated": bool(facts and facts["virtual"]["emulated"]) or any(one.emulated for one in host.series),
        "cpu": cpu_name(facts) if facts else None,
        "guest": facts["virtual"]["guest"] if facts else None,
        "kernel": facts["kernel"]["release"] if facts else None,
        "microcode": facts["microcode"]["running"] if facts and not facts["virtual"]["guest"] else None,
        "microcode_status": facts["microcode"]["status"] if facts else None,
        "missing_fixes": host.missing_fixes,
        "policy": host.policy["status"] if host.policy else None,
        "readiness": host.readiness,
        "read_in": host.read_in,
        "change": host.changes[-1]["result"] if host.changes else None,
        "confounders": [found["text"] for one in host.series for found in one.confounders],
        "boots": [],
    }


def _host_entries(hosts: Sequence[Host], cohorts: Sequence[Cohort]) -> dict[str, HostEntry]:
    entries = {host.name: _host_entry(host) for host in hosts}
    # Backwards, so that a host which was in several experiments is listed under its largest cohort.
    for cohort in reversed(cohorts):
        for host in cohort.unmeasured:
            entries[host.name]["cohort"] = cohort.name
        for series in cohort.members:
            entries[series.host]["cohort"] = cohort.name
            entries[series.host]["boots"][:0] = [_boot_entry(boot, cohort) for boot in series.boots]
    return entries


def _boot_entry(boot: ScoredBoot, cohort: Cohort) -> BootEntry:
    # Side by side, a crossover's values would pass the change between its periods off as the profile's.
    scores = {} if cohort.design == "crossover" else boot.scores
    values = {one.workload: significant(one.value(score)) for one, score in scores.items() if one.primary}
    return {"boot": boot.number, "profile": boot.profile, "cohort": cohort.name, "values": values}


def _problems(hosts: Sequence[Host]) -> list[Problem]:
    """Like problems are one row, with the first output as the example. The records keep every host's."""
    problems = (problem for host in hosts for problem in host.problems)
    rows = by_hosts(problems, lambda one: (one["kind"], one["subject"], one["reason"]))
    return sorted(rows, key=lambda row: row["kind"])
