# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads every host of a report's inputs. That is most of the work, so several processes share a large fleet."""

import functools
from collections.abc import Callable, Sequence

from ..._model.records import Record
from ..model import Host
from ..processes import processes_for, side_by_side
from .attempts import drop_earlier_attempts
from .inputs import Inputs

_Collate = Callable[[str, list[Record]], Host]


def read_hosts(inputs: Inputs, collate: _Collate) -> tuple[list[Host], list[str]]:
    """The hosts by name, and the warnings about their files."""
    names = inputs.host_names()
    count = processes_for(len(names))
    shares = [names[len(names) * place // count : len(names) * (place + 1) // count] for place in range(count)]
    results = side_by_side([functools.partial(_read_share, inputs, share, collate) for share in shares], len(names))
    hosts = [host for own, __ in results for host in own]
    drop_earlier_attempts(hosts)
    return hosts, [warning for __, warnings in results for warning in warnings]


def _read_share(inputs: Inputs, names: Sequence[str], collate: _Collate) -> tuple[list[Host], list[str]]:
    warnings: list[str] = []
    return [collate(name, records) for name, records in inputs.by_host(names, warnings.append)], warnings
