# SPDX-License-Identifier: GPL-3.0-or-later
"""Findings in the order of action: the hosts that need one remedy are one row, and what can be fixed comes first."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from ..._model.policy import ActionKind
from ..._model.report import ActionEntry
from ..._policy.actions import Action
from ..model import grouped

KINDS: tuple[ActionKind, ...] = get_args(ActionKind)


class Need(NamedTuple):
    action: Action
    subject: str
    hosts: list[str]


def in_order_of_action(needs: Iterable[Need]) -> list[ActionEntry]:
    rows: list[ActionEntry] = [
        {
            "kind": action.kind,
            "action": action.text,
            "subjects": sorted({need.subject for need in own}),
            "hosts": sorted({host for need in own for host in need.hosts}),
        }
        for action, own in grouped(needs, lambda need: need.action).items()
    ]
    return sorted(rows, key=lambda row: (KINDS.index(row["kind"]), -len(row["hosts"]), row["action"]))
