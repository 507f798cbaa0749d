# SPDX-License-Identifier: GPL-3.0-or-later
"""Planning for one host: which workloads it can run, at which size, and what it lacks."""

import os
from typing import Any, Dict, List

from .._errors import MitigationError
from .._host import Host
from . import packages, registry
from .hiding import hide, spellings
from .readiness import fix_sizes, require_ready
from .workload import Program, Workload


def check_workloads(host: Host, entries: List[Dict[str, Any]], install: bool, check_mode: bool) -> Dict[str, Any]:
    """The workload_tools module's result."""
    labelled = {entry.get("label") or entry["name"]: entry for entry in entries}
    if len(labelled) < len(entries):
        raise MitigationError("Two workloads have the same label. Give each a label of its own.")
    workloads = {label: registry.create(entry["name"], entry.get("options"), 1) for label, entry in labelled.items()}

    installed: List[str] = []
    failures: List[str] = []
    wanted = [program for workload in workloads.values() for program in _missing(workload) if _packages(host, program)]
    if install and wanted and not check_mode:
        if os.geteuid() != 0:
            raise MitigationError("Installing benchmark tools needs root. Use become, or install them yourself.")
        installed = packages.install(host, packages.package_manager(host) or "", wanted, failures)

    findings = {}
    for label, workload in workloads.items():
        options = registry.check_options(labelled[label]["name"], labelled[label].get("options"))
        options.update(fix_sizes(workload))
        findings[label] = dict(_examine(host, workload, failures), options=options)
    changed = bool(installed or (install and check_mode and wanted))
    return {"changed": changed, "workloads": findings, "installed": installed}


def _missing(workload: Workload) -> List[Program]:
    return [program for program in workload.programs() if not program.find()]


def _packages(host: Host, program: Program) -> List[str]:
    return next(iter(packages.ways_to_get(program, packages.package_manager(host))), [])


def _examine(host: Host, workload: Workload, failures: List[str]) -> Dict[str, Any]:
    missing = _missing(workload)
    if not missing:
        try:
            require_ready(workload)
        except MitigationError as error:
            return {"problem": hide(str(error), spellings(workload.secrets())), "packages": []}
        doubt = workload.foresee()
        foreseen = {"doubt": hide(doubt, spellings(workload.secrets()))} if doubt else {}
        return {"problem": None, "packages": [], **foreseen}
    cures = [_packages(host, program) for program in missing]
    names = sorted({name for cure in cures for name in cure}) if all(cures) else []
    problem = f"This host lacks {' and '.join(program.names[0] for program in missing)}."
    if not names:
        remedy = "No package is known to provide that here: put it there yourself."
    else:
        remedy = " ".join(dict.fromkeys(failures)) or f"Install {' and '.join(names)}."
    return {"problem": f"{problem} {remedy}", "packages": names}
