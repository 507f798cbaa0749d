# SPDX-License-Identifier: GPL-3.0-or-later
"""The settings behind a cohort's figures, and whether those of two reports are equal."""

from collections.abc import Iterator, Mapping, Sequence

from ..._model.report import Report, Setup, WorkloadSetup
from ..._model.settings import Profile
from ..model import Series, by_hosts, grouped
from ..wording import listing

_UNPLANNED: WorkloadSetup = {"name": "", "options": {}, "run_on": None, "tool_version": None}


def describe_setups(members: Sequence[Series]) -> list[Setup]:
    """Imported numbers come without one."""
    # Like hosts share a few plan objects, so few setups need to be described.
    alike = grouped((one for one in members if one.facts), lambda one: (id(one.plan), *one.tool_versions.items()))
    return by_hosts(_setup(same[0], [series.host for series in same]) for same in alike.values())


def _setup(series: Series, hosts: list[str]) -> Setup:
    workloads: dict[str, WorkloadSetup] = {
        one["label"]: {
            "name": one["name"],
            "options": one["options"],
            "run_on": one["run_on"],
            "tool_version": series.tool_versions.get(one["label"]),
        }
        for one in series.plan["workloads"]
    }
    return {
        "profiles": series.plan["profiles"],
        "workloads": workloads,
        "runs": series.plan["runs"],
        "seconds": series.plan["seconds"],
        "boot_method": series.plan["boot_method"],
        "hosts": hosts,
    }


def setups_by_host(report: Report) -> dict[tuple[str, str], Setup | None]:
    """By cohort and host. None for imported numbers. A report of release 1.0.0 has no entries."""
    found: dict[tuple[str, str], Setup | None] = {}
    for cohort in (one for one in report["cohorts"] if "setups" in one):
        known = {host: setup for setup in cohort["setups"] for host in setup["hosts"]}
        found.update(((cohort["name"], host), known.get(host)) for host in cohort["hosts"])
    return found


def mismatch(old: Setup | None, new: Setup | None, workload: str, profiles: Sequence[str] = ()) -> str | None:
    """Why a figure of the same name in two reports is not of the same thing."""
    if not old or not new:
        return "Imported numbers do not say what their settings were." if old or new else None
    differing = list(_differences(old, new, workload, profiles))
    return f"The runs differ in {listing(differing, 6)}." if differing else None


def _differences(old: Setup, new: Setup, label: str, names: Sequence[str]) -> Iterator[str]:
    before, after = (setup["workloads"].get(label, _UNPLANNED) for setup in (old, new))
    if before["tool_version"] != after["tool_version"]:
        yield f"the tool's version ({before['tool_version']}, now {after['tool_version']})"
    if before["name"] != after["name"]:
        yield "the kind of workload"
    if before["run_on"] != after["run_on"]:
        yield "run_on"
    yield from (f"the option {name}" for name in _unequal(before["options"], after["options"]))
    if old["runs"] != new["runs"]:
        yield "mitigation_runs_per_boot"
    if old["seconds"] != new["seconds"]:
        yield "mitigation_run_seconds"
    # A report from before there was a choice lacks it.
    if old.get("boot_method", "loader") != new["boot_method"]:
        yield "mitigation_boot_method"
    for name in names:
        profiles = (_bearing_on(label, setup["profiles"][name]) for setup in (old, new))
        yield from (f"'{key}' of the profile {name}" for key in _unequal(*profiles))


def _bearing_on(label: str, profile: Profile) -> Mapping[str, object]:
    return {**profile, "ladder": None, "workload_options": profile.get("workload_options", {}).get(label)}


def _unequal(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    """An option that is unset equals one that an earlier release did not have."""
    first, second = ({key: value for key, value in own.items() if value not in (None, [], {})} for own in (one, other))
    return sorted(key for key in {*first, *second} if first.get(key) != second.get(key))
