# SPDX-License-Identifier: GPL-3.0-or-later
"""Which route each rebooting playbook takes."""

from __future__ import annotations

from .boot import Route
from .change import Change
from .experiment import Experiment
from .step import Step

_ROUTES: dict[str, type[Route]] = {"ab": Experiment, "enforce": Change, "rollback": Change, "restore": Route}


def route_of(step: Step) -> Route:
    return _ROUTES[step.run.playbook](step)
