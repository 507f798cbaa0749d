# SPDX-License-Identifier: GPL-3.0-or-later
"""Redis or Valkey under its own benchmark: many small requests, each a few system calls."""

import csv
import socket
from typing import Dict, List

from ..._errors import MitigationError
from ..bench import Bench
from ..options import Option, option_table, whole
from ..servers import LOOPBACK, SERVER_OPTIONS, free_port, refuse_mixed_options, wait_for_named, wait_for_port
from ..workload import Figures, Metric, Program, Workload, count_lasting

_RPM = ["redis", "valkey"]
CLIENT = Program(["redis-benchmark", "valkey-benchmark"], apt=["redis-tools", "valkey-tools"], dnf=_RPM, zypper=_RPM)
SERVER = Program(["redis-server", "valkey-server"], apt=["redis-server", "valkey-server"], dnf=_RPM, zypper=_RPM)
_KEY = "key:__rand_int__"  # The one key that the benchmark uses.


class Redis(Workload):
    tool = "redis-benchmark"
    category = "application"
    accepts = option_table(
        clients=Option(whole(1, 10000), 50),
        value_bytes=Option(whole(1, 2**20), 3),
        pipeline=Option(whole(1, 1000), 1),
        **SERVER_OPTIONS,
    )

    def check(self) -> None:
        refuse_mixed_options(self, "server", "server_cpus")

    def timed_seconds(self) -> float:
        return 2 * self.seconds

    def setup_seconds(self) -> float:
        return 0.5

    def programs(self) -> List[Program]:
        return [CLIENT] if self.options["server"] else [SERVER, CLIENT]

    def version(self, bench: Bench) -> str:
        if self.options["server"]:
            return ""  # The server's own is the one that matters, and older clients have no --version.
        return super().version(bench)

    def prepare(self, bench: Bench) -> None:
        bench.open_files = self.options["clients"] + 128
        if self.options["server"]:
            self._address = wait_for_named(self.options["server"])
        else:
            port = free_port()
            settings = ["--bind", LOOPBACK, "--port", str(port), "--save", "", "--appendonly", "no"]
            settings += ["--maxclients", str(self.options["clients"] + 64)]
            wait_for_port(port, bench.start([SERVER.path(), *settings], cpus=self.options["server_cpus"]))
            self._address = (LOOPBACK, port)
        self._expect("PING", "+PONG")
        least = 4 * self.options["clients"] * self.options["pipeline"]
        self._requests = count_lasting(self.seconds, lambda count: self._load(bench, count)[0][1], least)

    def run(self, bench: Bench) -> Figures:
        figures = self._load(bench, self._requests)
        # Before 6.2 an error reply counts as a completed request.
        self._expect(f"STRLEN {_KEY}", f":{self.options['value_bytes']}")
        return figures

    def _load(self, bench: Bench, requests: int) -> Figures:
        host, port = self._address
        sizes = {"-n": requests, "-c": self.options["clients"]}
        sizes.update({"-d": self.options["value_bytes"], "-P": self.options["pipeline"]})
        arguments = [str(word) for pair in sizes.items() for word in pair]
        return parse(
            bench.run([CLIENT.path(), "-h", host, "-p", str(port), "-t", "set,get", "--csv", *arguments]).stdout
        )

    def _expect(self, request: str, wanted: str) -> None:
        with socket.create_connection(self._address, timeout=30) as connection:
            connection.sendall(request.encode() + b"\r\n")
            reply = connection.recv(200).decode("utf-8", "replace").strip()
        if reply != wanted:
            raise MitigationError(
                f"The server answered {request} with {reply!r}. The workload needs a writable Redis without a password."
            )


def parse(output: str) -> Figures:
    """Rows have two columns before Redis 6.2 and eight, with latencies, from then on."""
    rows: Dict[str, List[str]] = {row[0].lower(): row for row in csv.reader(output.splitlines()) if len(row) >= 2}
    try:
        figures = [(Metric(test, "requests/s"), float(rows[test][1])) for test in ("get", "set")]
        for test in ("get", "set") if len(rows["get"]) == 8 else ():
            figures.append((Metric(f"{test}_p50", "ms", "lower"), float(rows[test][4])))
            figures.append((Metric(f"{test}_p99", "ms", "lower"), float(rows[test][6])))
    except (LookupError, ValueError):
        raise MitigationError("redis-benchmark printed no result for GET and SET.") from None
    return figures


WORKLOAD = Redis
