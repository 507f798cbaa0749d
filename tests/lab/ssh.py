# SPDX-License-Identifier: GPL-3.0-or-later
"""The lab's own SSH client, apart from the Ansible connection that is under test."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

import paramiko

from .image import Image

USER = "lab"
ADDRESS = "127.0.0.1"
CONNECTION_ERRORS = (OSError, EOFError, paramiko.SSHException)

# Paramiko logs a traceback for each attempt on a guest that is still booting.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


def is_listening(port: int) -> bool:
    """Whether sshd greets. QEMU accepts a connection at once but is slow to retry it, so ask briefly and often."""
    try:
        with socket.create_connection((ADDRESS, port), timeout=2) as connection:
            return bool(connection.recv(1))
    except OSError:
        return False


def execute(image: Image, port: int, command: str, timeout: float) -> tuple[int, str, str]:
    """Exit status (-1 if the connection was lost), output and error output. Raises TimeoutError."""
    deadline = time.monotonic() + timeout
    with _session(image, port, timeout) as channel:
        channel.exec_command(command)
        channel.shutdown_write()
        output, errors = bytearray(), bytearray()
        while True:
            finished = channel.closed or (channel.eof_received and channel.exit_status_ready())
            while channel.recv_ready():
                output += channel.recv(65536)
            while channel.recv_stderr_ready():
                errors += channel.recv_stderr(65536)
            if finished:
                return channel.recv_exit_status(), output.decode(errors="replace"), errors.decode(errors="replace")
            if time.monotonic() > deadline:
                raise TimeoutError(f"no end after {timeout:.0f} s")
            time.sleep(0.03)


@contextmanager
def _session(image: Image, port: int, timeout: float) -> Iterator[paramiko.Channel]:
    with socket.create_connection((ADDRESS, port), timeout) as connection, paramiko.Transport(connection) as transport:
        transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = timeout
        transport.connect(
            hostkey=paramiko.PKey.from_path(image.host_key),
            username=USER,
            pkey=paramiko.PKey.from_path(image.user_key),
        )
        # A guest that was reset says nothing until it is spoken to.
        transport.set_keepalive(3)
        yield transport.open_session(timeout=timeout)
