# SPDX-License-Identifier: GPL-3.0-or-later
"""The workloads by name. A workload's file is imported only when it is asked for, which keeps module calls short."""

import importlib
from typing import TYPE_CHECKING, Any, Dict, Optional, Type

from .._errors import MitigationError, did_you_mean
from . import built_in
from .options import checked
from .workload import COMMON_OPTIONS, Workload

if TYPE_CHECKING:
    # Ansible sends a host only the files that an import statement names.
    from ._suite import (  # noqa: F401
        aim9,
        bonnie,
        command,
        compile,
        coremark,
        fio,
        gather,
        java,
        nginx,
        openssl,
        perf,
        phoronix,
        postgres,
        postmark,
        redis,
        sockperf,
        stress_ng,
        sysbench,
    )

DEFAULT_WORKLOADS = ("syscall", "context_switch", "page_fault", "process_creation", "compute")
BUILT_IN = (*DEFAULT_WORKLOADS, "pipe", "signal", "interpreter")
WORKLOADS = (
    *BUILT_IN,
    *("command", "redis", "nginx", "postgres", "sockperf", "fio", "postmark", "bonnie", "stress_ng", "perf"),
    *("sysbench", "openssl", "compile", "java", "gather", "coremark", "aim9", "phoronix"),
)
# The controller asks a server for its figures, so no host runs it.
LIVE = "prometheus"
ONLY_IN_A_CROSSOVER = (
    f"The workload '{LIVE}' compares hosts while they serve, so it works only in mitigation_ab.yml with "
    "mitigation_design: crossover. Run that, or name a benchmark here."
)

_CLEAN_UP_SECONDS = 60.0


def check_options(name: str, options: Optional[Dict[str, Any]]) -> Dict[str, Any]:
    """The options that were given, validated and converted. Defaults are not filled in."""
    kind = _load(name)
    valid = checked(f"the workload '{name}'", dict(COMMON_OPTIONS, **kind.accepts), options or {})
    kind(valid, 1).check()
    return valid


def create(name: str, options: Optional[Dict[str, Any]], seconds: float) -> Workload:
    return _load(name)(check_options(name, options), seconds)


def is_application(name: str) -> bool:
    return name == LIVE or (name in WORKLOADS and _load(name).category == "application")


def is_control(name: str) -> bool:
    return name != LIVE and _load(name).category == "control"


def expected_seconds(name: str, options: Optional[Dict[str, Any]], runs: int, seconds: float) -> float:
    """What one module call usually takes, with its set-up and warm-up."""
    usual = _for_timing(name, options, seconds).usual_seconds()
    return float(usual.setup + (runs + 1) * (usual.timed + usual.fixed))


def repetition_seconds(name: str, options: Optional[Dict[str, Any]], seconds: float) -> float:
    usual = _for_timing(name, options, seconds).usual_seconds()
    return float(usual.timed + usual.fixed)


def limit_seconds(
    name: str, options: Optional[Dict[str, Any]], runs: int, seconds: float, counters: bool = False
) -> float:
    """The most that one module call can take."""
    return _for_timing(name, options, seconds).limit(runs + counters) + _CLEAN_UP_SECONDS


def _for_timing(name: str, options: Optional[Dict[str, Any]], seconds: float) -> Workload:
    """The options may be a record's, in which a masked URL need not be a valid one. It has no bearing on time."""
    return create(name, {key: value for key, value in (options or {}).items() if key != "url"}, seconds)


def _load(name: str) -> Type[Workload]:
    if name == LIVE:
        raise MitigationError(ONLY_IN_A_CROSSOVER)
    if name not in WORKLOADS:
        raise MitigationError(
            f"There is no workload '{name}'.{did_you_mean(str(name), (*WORKLOADS, LIVE))} "
            f"The workloads are: {', '.join(sorted(WORKLOADS))}."
        )
    file = built_in if name in BUILT_IN else importlib.import_module(f"{__name__.rpartition('.')[0]}._suite.{name}")
    kind: Type[Workload] = getattr(file, name.title().replace("_", ""))
    return kind
