# SPDX-License-Identifier: GPL-3.0-or-later
"""One thread encrypts blocks in memory: a control."""

from typing import List

from ..bench import Bench
from ..options import Option, matching, option_table
from ..workload import Figures, Metric, Program, Workload, number_after, packaged

OPENSSL = packaged("openssl")


class Openssl(Workload):
    tool = "openssl"
    category = "control"
    accepts = option_table(
        algorithm=Option(matching(r"\w[\w-]*", "a name such as aes-256-gcm or sha256"), "aes-256-gcm")
    )

    def timed_seconds(self) -> float:
        return self.whole_seconds

    def programs(self) -> List[Program]:
        return [OPENSSL]

    def version(self, bench: Bench) -> str:
        return bench.version([OPENSSL.path(), "version"])

    def run(self, bench: Bench) -> Figures:
        # Without -elapsed it divides by user time, which hides whatever the kernel takes.
        size = ["-elapsed", "-seconds", str(self.whole_seconds), "-bytes", "16384"]
        return parse(bench.run([OPENSSL.path(), "speed", "-mr", *size, "-evp", self.options["algorithm"]]).stdout)


def parse(output: str) -> Figures:
    return [(Metric("throughput", "MB/s"), number_after(r"\+F:.*:", output) / 1e6)]


WORKLOAD = Openssl
