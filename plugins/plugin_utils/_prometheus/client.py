# SPDX-License-Identifier: GPL-3.0-or-later
"""Instant queries. A reply counts only if it is whole, and a figure only if it is one finite number."""

import json
import math
import time
from typing import Any, NamedTuple

from ...module_utils._errors import MitigationError, first_names
from ...module_utils._workloads.hiding import hide
from .._model.records import Reply
from . import promql, transport
from .transport import Server, Transient

_TRIES = 3
_PAUSE_SECONDS = 2
_KEPT_CHARACTERS = 4000
_QUOTED_CHARACTERS = 300
# For Thanos, then for VictoriaMetrics. Prometheus ignores them.
_WHOLE_AND_RAW = {
    "partial_response": "false",
    "dedup": "true",
    "max_source_resolution": "0s",
    "deny_partial_response": "1",
    "nocache": "1",
}


class Unusable(MitigationError):
    """The server answered, and the result is not a figure."""


class Empty(Unusable):
    pass


class Series(NamedTuple):
    labels: dict[str, str]
    times: list[float]
    # Of the last sample. A native histogram has none.
    value: float | None


class Client:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.replies: list[Reply] = []

    def now(self) -> float:
        return self.number("time()", None)

    def number(self, query: str, at: float | None) -> float:
        found = self.series(query, at)
        if not found:
            raise Empty("The result is empty.")
        if len(found) > 1:
            differing = {name for one in found for name, __ in one.labels.items() ^ found[0].labels.items()}
            raise Unusable(
                f"The result is {len(found)} series, which differ in {self.quote(first_names(sorted(differing), 5))}. "
                "Choose one by its labels, or add them up with sum()."
            )
        value = found[0].value
        if value is None or len(found[0].times) > 1:
            raise Unusable("The result is a range or a histogram. Reduce it to one number.")
        if not math.isfinite(value):
            raise Unusable(
                f"The result is {'NaN' if math.isnan(value) else 'infinite'}, as a division by zero gives. "
                "Check that the host gets requests."
            )
        return value

    def series(self, query: str, at: float | None) -> list[Series]:
        for __ in range(_TRIES - 1):
            try:
                return self._ask(query, at)
            except Transient:
                time.sleep(_PAUSE_SECONDS)
        return self._ask(query, at)

    def quote(self, text: object) -> str:
        """What the server said, fit for a message."""
        line = " ".join(hide(str(text), self.server.secrets).split())[:_QUOTED_CHARACTERS]
        return "".join(filter(str.isprintable, line))

    def describe(self, labels: dict[str, str]) -> str:
        return self.quote(", ".join(promql.equals(*pair) for pair in labels.items()))

    def _ask(self, query: str, at: float | None) -> list[Series]:
        form = {"query": query, "timeout": f"{self.server.query_timeout:g}", **_WHOLE_AND_RAW}
        status, body = transport.post(self.server, form if at is None else form | {"time": f"{at:.3f}"})
        document = _document(body)
        # Written again, so that a secret in it has the spelling that is looked for.
        text = json.dumps(document, separators=(",", ":"))
        # Any other page may be a proxy's, with a session or the request's own headers in it.
        kept = hide(text, self.server.secrets)[:_KEPT_CHARACTERS] if document and status not in (401, 403) else ""
        self.replies.append({"query": query, "time": at, "status": status, "body": kept})
        self._require_whole(status, document)
        try:
            return _series(document["data"]["resultType"], document["data"]["result"])
        except (LookupError, TypeError, ValueError, AttributeError):
            raise Unusable(f"The result from {self.server.url} is not a number. Check the query.") from None

    def _require_whole(self, status: int, document: dict[str, Any]) -> None:
        url = self.server.url
        if 300 <= status < 400:
            raise MitigationError(
                f"{url} redirects (HTTP {status}), which is never followed. Give the final address as url, and "
                "credentials if it leads to a login page."
            )
        if status in (401, 403):
            raise MitigationError(
                f"{url} refuses access (HTTP {status}). Check username and password, token, and tenant."
            )
        kind = Transient if status >= 500 or status == 429 else MitigationError
        if not document:
            raise kind(
                f"{url} did not answer as Prometheus does (HTTP {status}). Check that it is up, and that url has "
                "the right scheme and path prefix."
            )
        if status != 200 or document["status"] != "success":
            remedy = "Correct the query" if status == 400 else "Check the server, and that the query is not too large"
            raise kind(f"{url} says: {self.quote(document.get('error'))} (HTTP {status}). {remedy}.")
        if document.get("warnings") or document.get("isPartial"):
            warning = self.quote(document.get("warnings") or "isPartial")
            raise Transient(
                f"{url} may have answered from part of the data: {warning}. "
                "Bring back the store that is missing, or correct what it warns of."
            )


def _document(body: bytes) -> dict[str, Any]:
    """Empty for anything that is not in the form of the API."""
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) and document.get("status") in ("success", "error") else {}


def _series(kind: str, result: Any) -> list[Series]:
    if kind == "scalar":
        return [Series({}, [float(result[0])], float(result[1]))]
    found = []
    for one in result:
        numbers = [one["value"]] if "value" in one else one.get("values", [])
        histograms = [one["histogram"]] if "histogram" in one else one.get("histograms", [])
        times = sorted(float(sample[0]) for sample in numbers + histograms)
        labels = {str(name): str(value) for name, value in one["metric"].items()}
        found.append(Series(labels, times, float(numbers[-1][1]) if numbers else None))
    return found
