# SPDX-License-Identifier: GPL-3.0-or-later
"""The filters that every page has. Its tables add those of their own rows, such as findings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from ...._model.facts import ReadinessStatus
from ...._model.report import Report
from ...analyse.compliance import POLICY_STATUSES
from ...model import collected
from ...wording import words
from .. import overview
from ..findings import fleet_tables
from ..findings.flaws import Flaw, Standing, of_cve
from ..findings.selections import Facet, Selection, noted


def statuses(report: Report) -> list[Selection]:
    hosts = ((host["status"], name) for name, host in report["hosts"].items())
    return _states("status", ("failed", "unreachable", "skipped", "measured", "audited"), hosts)


def outcomes(report: Report) -> list[Selection]:
    """Most are statuses. An enforcement has words of its own, such as "changed"."""
    same = {(one.value, len(one.hosts)): one for one in statuses(report)}
    return [
        same.get((word, len(hosts))) or Selection("list", word, hosts, word, [word], is_trait=False)
        for word, hosts in overview.outcomes(report).items()
    ]


def policy_statuses(report: Report) -> list[Selection]:
    hosts = ((host["policy"] or "unchecked", name) for name, host in report["hosts"].items())
    return _states("policy", ("unchecked", *POLICY_STATUSES), hosts) if report["policy"] else []


def readiness(report: Report) -> list[Selection]:
    hosts = ((host["readiness"]["status"], name) for name, host in report["hosts"].items() if host["readiness"])
    return _states("readiness", get_args(ReadinessStatus)[::-1], hosts) if report["readiness"] else []


def _states(facet: Facet, states: Sequence[str], hosts: Iterable[tuple[str, str]]) -> list[Selection]:
    """The worst first, which is how they sort. One without hosts is kept, so that searching for it finds none."""
    found = collected(hosts)
    return [Selection(facet, state, found.get(state, []), words(state), [state]) for state in states]


def every_selection(
    report: Report, views: Sequence[overview.CohortView], flaws: list[Flaw], standing: Standing
) -> Iterator[Selection]:
    hosts, titles = report["hosts"].items(), {flaw.name: flaw.title for flaw in flaws}
    groups = collected((group, name) for name, host in hosts for group in host["groups"] if group != "all")
    yield from (Selection("group", group, own, words=[group]) for group, own in groups.items())
    yield from (view.selection() for view in views)
    measured = {view.cohort["name"] for view in views}
    cohorts = collected((host["cohort"], name) for name, host in hosts if host["cohort"] not in measured)
    yield from (Selection("cohort", cohort, own) for cohort, own in cohorts.items() if cohort)
    yield from (*statuses(report), *outcomes(report))
    if report["exposure"]["groups"]:
        yield from standing
    yield from (selection for cve in report["cves"] for selection in of_cve(cve))
    yield from (selection for flaw in flaws for selection in (flaw.exposed(), flaw.unknown()))
    if policy := report["policy"]:
        yield from (overview.breaking_hosts(report), overview.fixable_hosts(policy), *policy_statuses(report))
        yield from map(fleet_tables.of_rule, policy["rules"])
    yield from (*readiness(report), overview.held(report))
    for key in ("cpu", "kernel", "microcode"):
        found = collected((host[key], name) for name, host in hosts)
        yield from (Selection(key, value, own, words=[value]) for value, own in found.items() if value)
    fixes = collected((fix, name) for name, host in hosts for fix in host["missing_fixes"] or ())
    yield from (Selection("fix", fix, own, titles.get(fix, fix)) for fix, own in fixes.items())
    confounders = collected((text, name) for name, host in hosts for text in host["confounders"])
    yield from (noted(f"Confounder: {text}", own) for text, own in confounders.items())
    if len(report["runs"]) > 1:
        times = collected((time, name) for name, time in overview.read_times(report).items())
        yield from (noted(f"Last read on {overview.as_time(time)}.", own) for time, own in times.items())
