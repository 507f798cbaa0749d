# SPDX-License-Identifier: GPL-3.0-or-later
"""The hosts that are out of service as a run starts, whichever run took them out."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ....module_utils._errors import MitigationError
from ..._inputs.variables import REBOOTING
from ..._model.left import left_after
from ..._model.records import ClaimedRecord, RunRecord, StateRecord, last_of, of_kind
from ..._model.rollout import Outage
from .. import folder
from ..context import HostContext


def find_outages(hosts: list[HostContext]) -> Iterator[Outage]:
    """Of a host that is unreachable or not in this run, only earlier records can tell."""
    first = hosts[0]
    own = {host.name: host for host in hosts}
    unseen = set(map(str, first.ansible.variables["groups"]["all"]))
    for host in hosts:
        was_read = host.scratch.survey.has(host.name)
        if host.history.left or (was_read and host.survey["runs"]["left"]):
            yield Outage(host=host.name, domains=host.domain_names)
        if was_read or host.history.left:
            unseen.discard(host.name)
    if not (unseen and any(host.failure_domains for host in hosts)):
        return
    places = _folders_of_earlier_runs(first.run.folder)
    for name in sorted(unseen):
        if claim := _unreleased_claim(name, [place for place, names in places.items() if name in names]):
            yield Outage(host=name, domains=own[name].domain_names if name in own else claim.get("domains", []))


def _folders_of_earlier_runs(own: Path) -> dict[Path, set[str]]:
    """The run's own and those beside it, the newest first, each with the hosts that its runs could have taken out."""
    runs = {}
    for place in {own, *(file.parents[1] for file in own.parent.glob("*/records/run.jsonl"))}:
        # Most of these folders have nothing to do with this run.
        with contextlib.suppress(MitigationError, OSError):
            found = of_kind(folder.records_of(place, None), RunRecord)
            if rebooting := [run for run in found if run["playbook"] in REBOOTING]:
                runs[place] = rebooting
    in_order = sorted(runs, key=lambda place: (runs[place][-1]["time"] or "", place.stat().st_mtime), reverse=True)
    return {place: {name for run in runs[place] for name in run["hosts"]} for place in in_order}


def _unreleased_claim(name: str, places: list[Path]) -> ClaimedRecord | None:
    """The last run that could read the host says whether it is out. It may not be the one that took it out."""
    for place in places:
        with contextlib.suppress(MitigationError, OSError):
            records = folder.records_of(place, name)
            if last_of(records, StateRecord) and not left_after(records):
                return None
            if claim := last_of(records, ClaimedRecord):
                return claim
    return None
