# SPDX-License-Identifier: GPL-3.0-or-later
"""The one HTTP call: bounded in time and size, and with no redirect, which would take the credentials along."""

import base64
import http.client
import queue
import ssl
import threading
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlencode

from ...module_utils._errors import MitigationError
from ...module_utils._workloads.hiding import spellings

LARGEST_REPLY = 16 * 2**20


class Transient(MitigationError):
    """Asking again may help."""


@dataclass
class Server:
    """Each field is the workload's option of the same name."""

    url: str
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    tenant: str | None = None
    ca_file: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    query_timeout: float = 20

    @property
    def headers(self) -> dict[str, str]:
        headers = {"X-Scope-OrgID": self.tenant} if self.tenant else {}
        if self.token or self._login:
            headers["Authorization"] = f"Bearer {self.token}" if self.token else f"Basic {self._login}"
        return headers

    @cached_property
    def secrets(self) -> list[str]:
        """As a server might repeat them. A user name with no password is a key."""
        return spellings(filter(None, (self.token, self.password or self.username, self._login)))

    @property
    def _login(self) -> str:
        pair = f"{self.username}:{self.password}".encode(errors="surrogateescape")
        return "" if self.username is None else base64.b64encode(pair).decode()

    @cached_property
    def opener(self) -> urllib.request.OpenerDirector:
        """Without the handlers for errors and redirects, it returns every reply as it is."""
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        if self.url.startswith("https:"):
            opener.add_handler(urllib.request.HTTPSHandler(context=self._tls()))
        return opener

    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.client_cert:
                # Given no password at all, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(self.client_cert, self.client_key, password="")
        except OSError as error:
            raise MitigationError(
                f"ca_file, client_cert or client_key cannot be used ({error}). "
                "Give PEM files, and a key without a passphrase."
            ) from None
        return context


def post(server: Server, form: Mapping[str, str]) -> tuple[int, bytes]:
    """The status and body of the reply to one query."""
    request = urllib.request.Request(f"{server.url}/api/v1/query", urlencode(form).encode(), server.headers)
    opener = server.opener
    outcomes: queue.SimpleQueue[tuple[int, bytes] | Exception] = queue.SimpleQueue()

    def call() -> None:
        try:
            with opener.open(request, timeout=server.query_timeout + 1) as reply:
                outcomes.put((reply.status, reply.read(LARGEST_REPLY + 1)))
        except (OSError, ValueError, http.client.HTTPException) as error:
            outcomes.put(error)

    # A socket's own timeout covers neither the name's look-up nor a reply that trickles.
    threading.Thread(target=call, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=server.query_timeout)
    except queue.Empty:
        raise Transient(
            f"{server.url} did not answer within {server.query_timeout:g} s. Check the server, or raise query_timeout."
        ) from None
    if isinstance(outcome, Exception):
        raise _explained(server, getattr(outcome, "reason", None), outcome)
    if len(outcome[1]) > LARGEST_REPLY:
        raise MitigationError(f"The reply is larger than {LARGEST_REPLY >> 20} MiB. Make the query return one series.")
    return outcome


def _explained(server: Server, reason: object, error: Exception) -> MitigationError:
    cause = reason if isinstance(reason, OSError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return MitigationError(
            f"The certificate of {server.url} is not trusted ({cause.verify_message}). "
            "Give its authority as ca_file, and in url a name that the certificate has."
        )
    # Other errors may quote what the server sent.
    words = str(cause) if isinstance(cause, OSError) else type(cause).__name__
    advice = ", and whether it wants a client_cert" * server.url.startswith("https:")
    return Transient(f"{server.url} did not answer ({words}). Check url, that the controller can reach it{advice}.")
