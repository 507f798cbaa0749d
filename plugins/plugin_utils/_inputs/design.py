# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether an experiment's other variables go with its design."""

from ...module_utils._errors import MitigationError
from .._model.settings import Settings
from .._prometheus.options import NAME, is_live


def check_design(settings: Settings) -> None:
    benchmarks = [one["label"] for one in settings["workloads"] if not is_live(one)]
    if settings["design"] == "crossover":
        _check_crossover(settings, benchmarks)
    elif len(benchmarks) < len(settings["workloads"]):
        raise MitigationError(
            f"The workload {NAME} measures the traffic that a host serves, and a drained host serves none. "
            "Set mitigation_design to crossover."
        )


def _check_crossover(settings: Settings, benchmarks: list[str]) -> None:
    if benchmarks:
        raise MitigationError(
            f"A crossover measures hosts in service, which {benchmarks[0]} would load. "
            f"Give mitigation_workloads, and name only {NAME} there."
        )
    for name in ("self_test", "boots_per_profile"):
        if settings[name]:
            raise MitigationError(f"mitigation_{name} has no part in a crossover. Leave it out.")
    study, profiles = settings["study"], settings["profiles"] or {}
    if study and (settings["method"] != "boots" or study["ladder"]):
        raise MitigationError(f"A crossover boots two profiles, which the study {study['name']} does not do.")
    if len(names := study["profiles"] if study else profiles) != 2:
        raise MitigationError(
            f"A crossover compares two profiles, not {len(names)} ({', '.join(names)}). Give mitigation_profiles."
        )
    for name, profile in profiles.items():
        if profile.get("kernel"):
            raise MitigationError(
                f"Profile '{name}' boots another kernel, which may lack any mitigation, and no exception can approve "
                "that for real traffic. Compare kernels on drained hosts, without mitigation_design."
            )
        if profile.keys() & {"before", "workload_options"}:
            raise MitigationError(
                f"Profile '{name}' has before or workload_options, which are for benchmarks. In a crossover, "
                "prepare a host in the health hook, where mitigation_boot.profile names its profile."
            )
