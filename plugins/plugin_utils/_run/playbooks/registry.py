# SPDX-License-Identifier: GPL-3.0-or-later
"""Each playbook's behaviour, by its name."""

from ..._model.settings import DesignName, Playbook
from ..batches.sequence import BootSequence
from ..context import HostContext
from .audit import Audit
from .behaviour import Behaviour
from .crossover import Crossover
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
_READING: dict[Playbook, Behaviour] = {"audit": Audit(), "report": Reporting()}
_CROSSOVER = Crossover()


def behaviour_for(playbook: Playbook, design: DesignName) -> Behaviour:
    return _READING.get(playbook) or _rebooting(playbook, design)


def _rebooting(playbook: Playbook, design: DesignName) -> Rebooting:
    return _CROSSOVER if design == "crossover" else _REBOOTING[playbook]


def behaviour_of(host: HostContext) -> Behaviour:
    return behaviour_for(host.run.playbook, host.run.design)


def rebooting_behaviour_of(host: HostContext) -> Rebooting:
    return _rebooting(host.run.playbook, host.run.design)


def sequence_of(host: HostContext) -> BootSequence:
    return BootSequence(host) if host.follow_up == "return" else rebooting_behaviour_of(host).sequence(host)
