# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads every host of a report's inputs. That is most of the work, so several processes share a large fleet."""

from collections.abc import Callable, Sequence

from ..._model.records import Record
from ..model import Host
from ..processes import MOST_PARTS, shared_out
from .attempts import drop_earlier_attempts
from .inputs import Inputs

_Collate = Callable[[str, list[Record]], Host]


def read_hosts(inputs: Inputs, collate: _Collate) -> tuple[list[Host], list[str]]:
    """The hosts by name, and the warnings about their files."""
    names = inputs.host_names()
    size = len(names) // MOST_PARTS + 1
    parts = [names[start : start + size] for start in range(0, len(names), size)]
    results = shared_out(lambda part: _read_part(inputs, part, collate), parts, len(names))
    hosts = [host for own, __ in results for host in own]
    drop_earlier_attempts(hosts)
    return hosts, [warning for __, warnings in results for warning in warnings]


def _read_part(inputs: Inputs, names: Sequence[str], collate: _Collate) -> tuple[list[Host], list[str]]:
    warnings: list[str] = []
    return [collate(name, records) for name, records in inputs.by_host(names, warnings.append)], warnings
