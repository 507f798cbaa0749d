# SPDX-License-Identifier: GPL-3.0-or-later
"""The options of the workload `prometheus`, and the queries that they stand for. See docs/prometheus-workload.md."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ...module_utils._convert import Invalid, number, one_of, text, whole
from ...module_utils._errors import MitigationError, did_you_mean
from ...module_utils._workloads.options import Option, checked, matching
from ...module_utils._workloads.registry import LIVE
from .._model.records import Better
from .._model.settings import Workload
from . import promql, ready
from .promql import Selector, Subject

NAME = LIVE

_OWNER = f"the workload '{NAME}'"
_MOST_QUERIES = 20
# Four scrapes at Prometheus's default interval, so that missing one does not end a trial.
_GUARD_SECONDS = 240
_GUARD_EXAMPLE = """guard: {errors: 'code=~"5.."', max: 0.01}"""


class Query(NamedTuple):
    name: str
    text: str
    better: Better = "higher"
    unit: str = ""
    # For a ready percentile: its quantile, and the query for its buckets.
    histogram: tuple[float, str] | None = None


class Guard(NamedTuple):
    text: str
    least: float
    most: float
    seconds: int
    # For the ready guard: finds the requests that have the label which is to tell the errors.
    labelled: Selector | None


class Questions(NamedTuple):
    queries: list[Query]
    traffic: Query
    guard: Guard


def is_live(workload: Workload) -> bool:
    return workload["name"] == NAME


def check_options(given: Mapping[str, object]) -> dict[str, Any]:
    """Validated and converted, with a login that the URL holds moved to `username` and `password`."""
    options = checked(_OWNER, _OPTIONS, given)
    if "url" not in options:
        raise MitigationError(f"The workload '{NAME}' needs a url, such as http://prometheus.example.org:9090.")
    url = urlsplit(options["url"])
    if "@" in url.netloc:
        if options.keys() & {"username", "password"}:
            raise MitigationError("The url holds a login, and so do username and password. Keep one of the two.")
        options["url"] = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        options |= {"username": unquote(url.username or ""), "password": unquote(url.password or "")}
    if ("username" in options) != ("password" in options) or options.keys() >= {"username", "token"}:
        raise MitigationError(f"Give {_OWNER} either a username with a password, or a token.")
    if "client_key" in options and "client_cert" not in options:
        raise MitigationError(f"The client_key of {_OWNER} needs its client_cert.")
    if url.scheme == "http" and options.keys() & {"ca_file", "client_cert"}:
        raise MitigationError(f"The url of {_OWNER} must start with https:// for ca_file or client_cert to be used.")
    questions_of(options)
    return options


def subject_of(options: Mapping[str, Any], inventory_name: str) -> Subject:
    return Subject(options.get("host_label", "instance"), options.get("host", inventory_name))


def questions_of(options: Mapping[str, Any]) -> Questions:
    usual = ["cpu_per_request"] * ("requests" in options) + ["p99"] * ("histogram" in options)
    queries = [_query(one, options) for one in options.get("queries", usual)]
    if not queries:
        raise MitigationError(
            f"The workload '{NAME}' has nothing to measure. Give requests, the counter of your service's requests, "
            "or queries of your own."
        )
    if not options.keys() & {"traffic", "requests"}:
        raise MitigationError(
            f"The workload '{NAME}' must know each host's load. Give requests, the counter of your service's "
            "requests, or traffic, a query for a host's requests a second."
        )
    traffic = options.get("traffic") or ready.traffic(_needed(options, "requests", "traffic"))
    return Questions(queries, Query("traffic", traffic), _guard(options))


def _query(given: str | Mapping[str, Any], options: Mapping[str, Any]) -> Query:
    if not isinstance(given, str):
        return Query(given["name"], given["query"], given["better"], given.get("unit", ""))
    if quantile := ready.quantile_of(given):
        histogram = _needed(options, "histogram", given)
        unit = "s" if "_seconds" in histogram.name else ""
        return Query(given, ready.percentile(histogram, quantile), "lower", unit, (quantile, ready.buckets(histogram)))
    cpu = promql.lone_selector(options.get("cpu", "")) or ready.NODE_CPU
    return Query(given, ready.cpu_per_request(cpu, _needed(options, "requests", given)), "lower", "s")


def _guard(options: Mapping[str, Any]) -> Guard:
    if "guard" not in options:
        raise MitigationError(
            f"The workload '{NAME}' needs a guard, which ends the trial if it harms the service, such as "
            f"{_GUARD_EXAMPLE}."
        )
    given = options["guard"]
    limits = given.get("min", -math.inf), given.get("max", math.inf), given.get("seconds", _GUARD_SECONDS)
    if "query" in given:
        return Guard(given["query"], *limits, None)
    requests, label = _needed(options, "requests", "The guard's errors"), re.split("[ =!]", given["errors"])[0]
    return Guard(
        ready.error_ratio(requests, given["errors"]), *limits, ready.of_host(requests).narrowed(f'{label}!=""')
    )


def _needed(options: Mapping[str, Any], name: str, user: str) -> Selector:
    selector = promql.lone_selector(options.get(name, ""))
    if not selector:
        raise MitigationError(f"{user} cannot be worked out without the option '{name}' of {_OWNER}. Give it.")
    return selector


def _url(value: object) -> str:
    url = text(value).strip()
    with suppress(ValueError):
        # An @ in the path is the rest of a password that has a slash in it.
        if re.fullmatch(r"https?://[^\s/?#]+(/[^\s?#@]*)?", url) and urlsplit(url).hostname and urlsplit(url).port != 0:
            return url.rstrip("/").removesuffix("/query").removesuffix("/api/v1")
    raise Invalid("an address such as https://example.org/prometheus, with no ? or #, and any password apart", value)


def _file(value: object) -> str:
    path = Path(text(value)).expanduser().absolute()
    with suppress(OSError):
        if path.is_file():
            return str(path)
    raise Invalid("the path of a file on the controller", value)


def _tenant(value: object) -> str:
    return _header(str(value) if isinstance(value, int) and not isinstance(value, bool) else value)


def _host(value: object) -> str:
    if not text(value).strip().isprintable():
        raise Invalid("one line of text", value)
    return text(value).strip()


def _expression(value: object) -> str:
    query = promql.normalised(text(value))
    promql.fill(query, Subject("instance", "host"), 1)
    if not promql.selectors(query):
        # pylint: disable-next=raising-format-tuple
        raise Invalid("a query with labels in braces, such as 'sum(rate(requests_total{$host}[$window]))'", value)
    return query


def _per_host(value: object) -> str:
    query = _expression(value)
    if not any(selector.names_host for selector in promql.selectors(query)):
        raise MitigationError(
            "The query does not say which host it is about. Put $host among its labels, as in "
            'requests_total{$host} or requests_total{node="$host"}.'
        )
    if not re.search(r"\[ ?\$window\b", query):
        raise MitigationError(
            "The query would not cover the time that a host serves on a profile. Make its range $window, as in "
            "rate(requests_total{$host}[$window]) or avg_over_time(latency{$host}[$window])."
        )
    return query


def _selector(value: object) -> str:
    selector = promql.lone_selector(promql.normalised(text(value)))
    if not selector:
        # pylint: disable-next=raising-format-tuple
        raise Invalid("""a metric's name with any labels, such as 'http_requests_total{job="web"}'""", value)
    return _expression(str(selector)).removesuffix("{}")


def _limit(value: object) -> float:
    written = str(value).strip()
    if not re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})? ?%?", written):
        # pylint: disable-next=raising-format-tuple
        raise Invalid("a number such as 0.01 or 1%", value)
    return float(written[:-1]) / 100 if written.endswith("%") else float(written)


_QUERY_KEYS = {
    "name": Option(matching(r"\w[\w .%/-]{0,63}", "a short name of letters, digits and _ . % / -")),
    "query": Option(_per_host),
    "better": Option(one_of("higher", "lower")),
    "unit": Option(text),
}
_GUARD_KEYS = {
    "query": Option(_expression),
    "errors": Option(matching(rf"{promql.LABEL} *(=~?|![=~]) *({promql.STRING})", 'a label, such as code=~"5.."')),
    "max": Option(_limit),
    "min": Option(_limit),
    "seconds": Option(whole(2, 3600)),
}


def _given_query(value: object) -> str | dict[str, str]:
    if isinstance(value, str):
        if value != "cpu_per_request" and not ready.quantile_of(value):
            wanted = "cpu_per_request, a percentile such as p99, or a mapping with name, query and better"
            raise Invalid(wanted, value, did_you_mean(value, ["cpu_per_request"]))
        return value
    query = checked("a query", _QUERY_KEYS, value)
    if missing := [key for key in ("name", "query", "better") if key not in query]:
        raise MitigationError(f"A query needs name, query, and better: higher or lower. One lacks {missing[0]}.")
    return query


def _given_queries(value: object) -> list[str | dict[str, str]]:
    queries = [_given_query(one) for one in (value if isinstance(value, list) else [value])]
    names = {one if isinstance(one, str) else one["name"] for one in queries}
    if not 0 < len(names) == len(queries) <= _MOST_QUERIES:
        raise MitigationError(f"Give from 1 to {_MOST_QUERIES} queries, each with a name of its own.")
    return queries


def _given_guard(value: object) -> dict[str, object]:
    guard = checked("the guard", _GUARD_KEYS, value)
    if ("query" in guard) == ("errors" in guard) or not guard.keys() & {"min", "max"}:
        raise MitigationError(f"It needs either query or errors, and a limit in max or min, as in {_GUARD_EXAMPLE}.")
    if guard.get("min", -math.inf) > guard.get("max", math.inf):
        raise MitigationError("Its min is above its max, so it could never hold. Swap them.")
    if "errors" in guard and not 0 <= guard.get("max", 1) < 1:
        raise MitigationError("The share of errors is at most 1, so this would never trip. For 1%, write max: 0.01.")
    return guard


_header = matching(r"[!-~]+", "one word of ASCII characters")
_OPTIONS = {
    "url": Option(_url, private=True),
    "username": Option(text, private=True),
    "password": Option(text, private=True),
    "token": Option(_header, private=True),
    "tenant": Option(_tenant),
    # A key that was pasted in place of its path must not be quoted.
    "ca_file": Option(_file, private=True),
    "client_cert": Option(_file, private=True),
    "client_key": Option(_file, private=True),
    "query_timeout": Option(number(0.1, 600, "s")),
    "host": Option(_host),
    "host_label": Option(matching(promql.LABEL, "the name of a label, such as instance")),
    "requests": Option(_selector),
    "histogram": Option(_selector),
    "cpu": Option(_selector),
    "queries": Option(_given_queries),
    "traffic": Option(_per_host),
    "guard": Option(_given_guard),
}
