# SPDX-License-Identifier: GPL-3.0-or-later
"""What the workloads with a client and a server share."""

import socket
import subprocess
import time
from typing import Callable, Optional, Tuple

from .._errors import MitigationError
from .options import Option, address, cpu_list, host_and_port, option_table
from .workload import Workload

LOOPBACK = "127.0.0.1"
SERVER_OPTIONS = option_table(server=Option(address), server_cpus=Option(cpu_list))

# After a boot, the target's service may answer later than its SSH server does.
_NAMED_SERVER_PATIENCE = 45


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def refuse_mixed_options(workload: Workload, named: str, *private: str) -> None:
    for option in private:
        if workload.options[named] and option in workload.given:
            raise MitigationError(
                f"The option '{option}' is for the private server, and none is started when '{named}' is given. "
                "Remove one of them."
            )


def wait_until(ready: Callable[[], bool], server: "subprocess.Popen[bytes]") -> None:
    """Wait for a private server. The set-up's time limit ends the wait."""
    pause = 0.005
    while not ready() and server.poll() is None:
        time.sleep(pause)
        pause = min(1.5 * pause, 0.5)
    if server.poll() is not None:
        raise MitigationError(f"The private server stopped with status {server.returncode} while starting.")


def wait_for_port(port: int, server: "subprocess.Popen[bytes]") -> None:
    wait_until(lambda: _connection_error(LOOPBACK, port) is None, server)


def wait_for_named(server: str) -> Tuple[str, int]:
    host, port = host_and_port(server)
    end = time.monotonic() + _NAMED_SERVER_PATIENCE
    while True:
        error = _connection_error(host, port)
        if error is None:
            return host, port
        if time.monotonic() > end:
            raise MitigationError(f"Cannot connect to {server}: {error}. Check that the server starts with its host.")
        time.sleep(1)


def _connection_error(host: str, port: int) -> Optional[OSError]:
    try:
        socket.create_connection((host, port), timeout=5).close()
    except OSError as error:
        return error
    return None
