# SPDX-License-Identifier: GPL-3.0-or-later
"""Each playbook's behaviour, by its name."""

from ..._model.settings import Playbook
from ..batches.sequence import BootSequence
from ..context import HostContext
from .audit import Audit
from .behaviour import Behaviour
from .enforce import Enforce
from .experiment import Experiment
from .measure import Measure
from .rebooting import Rebooting
from .report import Reporting
from .restore import Restore
from .rollback import Rollback

_REBOOTING: dict[Playbook, Rebooting] = {
    "measure": Measure(),
    "ab": Experiment(),
    "enforce": Enforce(),
    "rollback": Rollback(),
    "restore": Restore(),
}
BEHAVIOURS: dict[Playbook, Behaviour] = {"audit": Audit(), "report": Reporting(), **_REBOOTING}


def behaviour_of(host: HostContext) -> Behaviour:
    return BEHAVIOURS[host.run.playbook]


def rebooting_behaviour_of(host: HostContext) -> Rebooting:
    return _REBOOTING[host.run.playbook]


def sequence_of(host: HostContext) -> BootSequence:
    return BootSequence(host) if host.follow_up == "return" else rebooting_behaviour_of(host).sequence(host)
