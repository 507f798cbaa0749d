# SPDX-License-Identifier: GPL-3.0-or-later
"""The interface of a workload. A subclass is named after its workload: StressNg for stress_ng."""

import glob
import hashlib
import math
import os
import re
from typing import TYPE_CHECKING, Any, Callable, ClassVar, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .._errors import MitigationError
from .._host import Host
from .bench import Bench
from .options import Option, absolute_path, cpu_list, duration

if TYPE_CHECKING:
    from ...plugin_utils._model.records import Better, Category

# Fixed work may take this many times its usual time before it counts as hung: emulated hosts are that slow.
_SLOWEST_HOST = 60

COMMON_OPTIONS = {"cpus": Option(cpu_list), "scratch_dir": Option(absolute_path), "timeout": Option(duration)}


class Metric(NamedTuple):
    name: str
    unit: str
    better: "Better" = "higher"


Figures = List[Tuple[Metric, float]]


class Seconds(NamedTuple):
    timed: float = 0  # The part of a run that lasts as long as it is told to.
    fixed: float = 0  # The part of a run that does a fixed amount of work.
    setup: float = 0


class Program(NamedTuple):
    """A tool, and for each package manager the ways to get it, best first. One way may be several packages."""

    names: Sequence[str]
    apt: Sequence[str] = ()
    dnf: Sequence[str] = ()
    zypper: Sequence[str] = ()
    folders: Sequence[str] = ()  # Patterns for folders outside PATH, which are searched first.

    def find(self) -> Optional[str]:
        for pattern in self.folders:
            found = glob.glob(os.path.join(pattern, self.names[0]))
            if found:
                return max(found, key=lambda path: [int(number) for number in re.findall("[0-9]+", path)])
        return Host().which(*self.names)

    def path(self) -> str:
        found = self.find()
        if found is None:
            raise MitigationError(f"{self.names[0]} is not installed, or not executable.")
        return found


def packaged(name: str) -> Program:
    """A tool whose package has the same name everywhere."""
    return Program([name], apt=[name], dnf=[name], zypper=[name])


class Workload:
    tool: ClassVar[str]  # Workloads of one tool share one vote in an overall figure.
    category: ClassVar["Category"]
    needs: ClassVar[Sequence[Program]] = ()  # Where that depends on the options, override programs().
    version_arguments: ClassVar[Sequence[str]] = ("--version",)
    accepts: ClassVar[Mapping[str, Option]] = {}
    runs_from_scratch: ClassVar[bool] = False  # Needs a scratch folder that is not mounted noexec.

    def __init__(self, options: Dict[str, Any], seconds: float) -> None:
        known = dict(COMMON_OPTIONS, **self.accepts)
        self.options = {name: options.get(name, option.default) for name, option in known.items()}
        self.given = set(options)
        self.seconds = seconds
        self.whole_seconds = math.ceil(seconds)  # For tools that take no fraction.

    # These need no host, and also run on the controller.

    def check(self) -> None:
        """Refuse options that are valid one by one but not together."""

    def usual_seconds(self) -> Seconds:
        return Seconds(timed=self.seconds)

    def run_limit(self) -> float:
        usual = self.usual_seconds()
        return float(self.options["timeout"] or 30 + 3 * usual.timed + _SLOWEST_HOST * usual.fixed)

    def setup_limit(self) -> float:
        return 60 + _SLOWEST_HOST * self.usual_seconds().setup

    def limit(self, runs: int) -> float:
        """For the set-up, the warm-up and these runs."""
        return self.setup_limit() + (1 + runs) * self.run_limit()

    def secrets(self) -> List[str]:
        """Values that no message or output may show."""
        return []

    def scripts(self) -> List[str]:
        """The user's own commands, which shells repeat in their errors."""
        return []

    # These look at the host and change nothing.

    def programs(self) -> Sequence[Program]:
        return self.needs

    def account(self) -> Optional[str]:
        """Who runs the tools; None for whoever runs the module."""
        return self.options.get("user") or ("nobody" if self.programs() and os.geteuid() == 0 else None)

    def sizes(self, cpus: int) -> Dict[str, int]:
        """Defaults that depend on the host. They are fixed at planning, so that nosmt does not change them."""
        return {"threads": cpus} if "threads" in self.accepts else {}

    def scratch_megabytes(self) -> int:
        return 0

    def check_host(self) -> None:
        """Refuse a host that has the programs and still cannot run this."""

    def foresee(self) -> Optional[str]:
        """Why it would fail on the host as that is now. A hook or a profile's own command may yet cure it."""
        return None

    # These do the work.

    def version(self, bench: Bench) -> str:
        return bench.version([self.programs()[0].path(), *self.version_arguments])

    def prepare(self, bench: Bench) -> None:
        """Write files and start servers. Nothing needs undoing: the supervisor removes it all."""

    def run(self, bench: Bench) -> Figures:
        """One run's figures, the primary one first."""
        raise NotImplementedError

    def clean_up(self) -> None:
        """Undo what was done to a named server. The supervisor calls it on its own copy, however the work ended."""


def number_after(label: str, output: str) -> float:
    """The number that follows the last match of a pattern."""
    found = re.findall(label + r"\s*([0-9]+(?:\.[0-9]+)?)", output)
    if not found:
        raise MitigationError("The tool's output has no result in it.")
    return float(found[-1])


def count_lasting(seconds: float, rate_of: Callable[[int], float], least: int) -> int:
    """For a tool that takes a count and reports a rate: the count that lasts about this long on this host."""
    count = least
    while True:
        rate = rate_of(count)
        # A count too small for the tool's clock gives an infinite rate, and is raised like any other.
        if not rate > 0:
            raise MitigationError("The tool reported a rate of 0.")
        if count / rate >= min(0.1, seconds / 4):
            return max(least, int(rate * seconds))
        count *= 4


def require_duration(took: float, asked: float) -> None:
    if took < asked / 2:
        raise MitigationError(f"The tool stopped after {took:g} of {asked:g} seconds.")


def is_older(version: str, than: Tuple[int, ...]) -> bool:
    numbers = tuple(int(number) for number in re.findall("[0-9]+", version))
    return bool(numbers) and numbers < than


def fingerprint(path: str) -> str:
    """Stands for the version of a program that the user built."""
    return "sha256 " + hashlib.sha256(Host().read_bytes(path) or b"").hexdigest()[:12]
