# SPDX-License-Identifier: GPL-3.0-or-later
"""The records that stand for one cohort of imported numbers."""

import hashlib
import statistics
from collections.abc import Iterator
from typing import Literal

from ....module_utils._errors import MitigationError
from ..._model import records as stored
from ..._model.records import MetricValues, PlanRecord, Record, Relation, stamped
from ..model import grouped
from .csv_labels import Runs

MOST_PROFILES = 100


def _plan(cohort: str, table: list[Runs]) -> PlanRecord:
    relations: dict[str, Relation | Literal["reference"]] = {
        runs.labels.profile: runs.labels.relation or "unknown" for runs in table
    }
    if len(relations) > MOST_PROFILES:
        raise MitigationError(f"{table[-1].place}: there are more than the limit of {MOST_PROFILES} profiles.")
    marked = [profile for profile, relation in relations.items() if relation == "reference"]
    if len(marked) > 1:
        raise MitigationError(f"{table[0].place}: both {marked[0]} and {marked[1]} are marked reference. Mark one.")
    reference = marked[0] if marked else "current" if "current" in relations else next(iter(relations))
    return {
        "kind": "plan",
        "cohort": cohort,
        "method": table[0].labels.measured_by,
        "design": "crossover" if table[0].labels.period else "interleaved",
        "reference": reference,
        "profiles": {profile: {} for profile in relations},
        "relations": {name: one for name, one in relations.items() if name != reference and one != "reference"},
    }


def cohort_records(cohort: str, table: list[Runs]) -> Iterator[Record]:
    """Ids come from the content, so the same numbers count once however often and in whatever form they are given."""
    digest = hashlib.sha256()
    for runs in table:
        # The newer columns count only where they say something, so that a file keeps the id that it had without them.
        *labels, method, period = runs.labels
        newer = [one for one in (method, period, runs.traffic) if one and one != "boots"]
        digest.update(ascii((tuple(labels), runs.values, *newer)).encode())
    run = f"csv-{digest.hexdigest()[:12]}"
    for serial, record in enumerate(_unstamped(cohort, table)):
        yield stamped(record, run, id=f"{run}-{serial}", time=None)


def _unstamped(cohort: str, table: list[Runs]) -> Iterator[Record]:
    primaries = {runs.labels.workload: runs.labels.metric for runs in reversed(table)}  # The first of each.
    plan, hosts = _plan(cohort, table), grouped(table, lambda runs: runs.labels.host)
    yield stored.RunRecord(kind="run", playbook="import", hosts={host: [] for host in hosts})
    for host, own in hosts.items():
        emulated = any(runs.labels.emulated in ("yes", "true") for runs in own)
        yield PlanRecord({"host": host, "emulated": emulated, **plan})
        for in_boot in grouped(own, lambda runs: (runs.labels.boot, runs.labels.period)).values():
            yield from _boot(in_boot, primaries)
        yield stored.OutcomeRecord(kind="outcome", host=host, status="measured", reason=None, restored=None)


def _boot(table: list[Runs], primaries: dict[str, str]) -> Iterator[Record]:
    """One boot of a host, or the part of it that lies in one period."""
    first = table[0].labels
    boot = stored.BootRecord(
        kind="boot", host=first.host, boot=first.boot, boot_id=str(first.boot), profile=first.profile
    )
    if first.period:
        boot["window"], boot["period"] = first.period, f"{first.boot}/{first.period}"
    yield boot
    for workload, same in grouped(table, lambda runs: runs.labels.workload).items():
        measurement = stored.MeasurementRecord(
            kind="measurement",
            host=first.host,
            boot_id=boot["boot_id"],
            workload=workload,
            metrics=[_metric(runs, primaries[workload]) for runs in same],
            tool=same[0].labels.tool,
            category=same[0].labels.category,
        )
        if first.period:
            measurement["period"] = boot["period"]
        if rates := [rate for runs in same for rate in runs.traffic if rate]:
            measurement["traffic"] = statistics.mean(rates)
        yield measurement


def _metric(runs: Runs, primary: str) -> MetricValues:
    name, unit, better = runs.labels.metric, runs.labels.unit, runs.labels.better
    return {"name": name, "unit": unit, "better": better, "primary": name == primary, "values": runs.values}
