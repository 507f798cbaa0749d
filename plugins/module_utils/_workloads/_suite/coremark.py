# SPDX-License-Identifier: GPL-3.0-or-later
"""CoreMark, from a binary that the user has built: a control."""

from typing import List

from ..._errors import MitigationError
from ..bench import Bench
from ..options import Option, absolute_path, option_table
from ..workload import Figures, Metric, Program, Workload, fingerprint, number_after


class Coremark(Workload):
    tool = "coremark"
    category = "control"
    accepts = option_table(path=Option(absolute_path))

    def check(self) -> None:
        if not self.options["path"]:
            raise MitigationError("The workload 'coremark' needs the option path: where coremark.exe is on the host.")

    def timed_seconds(self) -> float:
        return 25  # It sizes itself to pass the 10 seconds that its rules require.

    def programs(self) -> List[Program]:
        return [Program([self.options["path"]])]

    def version(self, bench: Bench) -> str:
        return fingerprint(self.options["path"])

    def run(self, bench: Bench) -> Figures:
        # The seeds of a performance run, and 0 iterations to let it choose.
        return parse(bench.run([self.options["path"], "0x0", "0x0", "0x66", "0"]).stdout)


def parse(output: str) -> Figures:
    """It exits with 0 after a wrong checksum or too short a run."""
    if "Correct operation validated" not in output:
        raise MitigationError("CoreMark did not validate its run.")
    return [(Metric("iterations", "iterations/s"), number_after(r"Iterations/Sec\s*:", output))]


WORKLOAD = Coremark
