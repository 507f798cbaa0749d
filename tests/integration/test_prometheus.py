# SPDX-License-Identifier: GPL-3.0-or-later
"""The workload `prometheus` against a real server. Each host of the made-up history has a fault of its own."""

import base64
import contextlib
import http.server
import json
import subprocess
import threading
import time
import types
import urllib.parse

import bcrypt
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.experiment import parse_workloads
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.storable import storable_options
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._prometheus import client, coverage, transport
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.measuring.live import LiveTraffic

from tests.integration.test_secrets import leaks
from tests.simulation.in_process import QuickFleet
from tests.simulation.traffic import crossover
from tests.support.prometheus import Prometheus, prometheus, scraping, series
from tests.support.services import free_port, wait_for

pytestmark = pytest.mark.xdist_group("prometheus")

NOW = int(time.time()) // 15 * 15
START, END = NOW - 1000, NOW - 400
# It runs on into the future, so that the server's own clock stays within it for as long as the tests take.
TIMES = range(START - 50, NOW + 3600, 15)
ODD_NAMES = ["a.b", 'q"uo\\te', "it's`", "x|web1", "(.*)$host ü", "2001:db8::1"]
OWN = {"name": "own", "query": "sum(rate(http_requests_total{$host}[$window]))", "better": "higher"}


def history_of(name, times=TIMES, app_times=None, requests=100, errors=0, errors_from=0, restart=0, boot=0, slow=0):
    """Half a CPU is busy. `slow` is the share of requests that take longer than the last bucket's bound."""
    address = f"[{name}]" if name.count(":") > 1 else name
    node = {"job": "node", "instance": f"{address}:9100", "node": name}
    app = {"job": "web", "instance": f"{address}:8080", "node": name}
    app_times = app_times or times

    def counter(rate, moments, reset=0):
        return [(one, rate * (one - (reset if reset and one >= reset else TIMES[0]))) for one in moments]

    lines = series("node_boot_time_seconds", [(one, boot if one >= boot else 0) for one in times], **node)
    for cpu in "01":
        for mode, rate in {"user": 0.25, "idle": 0.7, "steal": 0.05}.items():
            lines += series("node_cpu_seconds_total", counter(rate, times), cpu=cpu, mode=mode, **node)
    lines += series("http_requests_total", counter(requests - errors, app_times, restart), code="200", **app)
    if errors:
        failing = [one for one in app_times if one >= errors_from]
        lines += series("http_requests_total", counter(errors, failing, errors_from), code="500", **app)
    for bound, share in {"0.01": 0.2, "0.1": 0.98 - slow, "1": 1 - slow, "+Inf": 1}.items():
        lines += series("latency_seconds_bucket", counter(requests * share, app_times), le=bound, **app)
    return lines


def without(first, last):
    return [moment for moment in TIMES if not first <= moment <= last]


@pytest.fixture(scope="module")
def server():
    hosts = {
        "web1": {},
        "web10": {"requests": 50},
        "aXb": {},
        "idle": {"requests": 0},
        "failing": {"errors": 5},
        "first_error": {"errors": 0.5, "errors_from": START + 300},
        "rebooted": {"times": without(START + 100, START + 400), "boot": START + 390},
        "restarted": {"restart": START + 300},
        "gap": {"app_times": without(START + 100, START + 400)},
        "blip": {"app_times": without(START + 100, START + 125)},
        "late": {"app_times": without(0, START + 200)},
        "ended": {"app_times": without(END - 240, TIMES[-1])},
        "last_missed": {"app_times": without(END - 30, END)},
        "stopped": {"times": without(NOW - 150, TIMES[-1])},
        "seldom": {"times": TIMES[::20]},
        "sparse": {"times": TIMES[::7]},
        "slow": {"slow": 0.6},
        "twice": {},
    } | {name: {"requests": 25} for name in ODD_NAMES}
    history = [line for name, fault in hosts.items() for line in history_of(name, **fault)]
    history += [line.replace('job="node"', 'job="again"') for line in history_of("twice") if 'job="node"' in line]
    history += series("served", [(moment, moment - TIMES[0]) for moment in TIMES], instance="web1")
    with prometheus(history=history, prefix="/metrics/prom", options=["--query.max-samples=5000"]) as running:
        yield running


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "_PAUSE_SECONDS", 0)


def live(server, name="web1", **options):
    """The context is not the task's own host's, as in a step that runs once for all."""
    workload = server.workload(**options)
    planned = [one | {"options": storable_options(one["options"])} for one in parse_workloads([workload], [], "it")]
    history = types.SimpleNamespace(plan={"workloads": json.loads(json.dumps(planned)), "seconds": 600, "notes": []})
    history.add = lambda plan: setattr(history, "plan", plan)
    variables = {"mitigation_workloads": [workload | {"host": "another"}], "groups": {"all": []}}
    ansible = types.SimpleNamespace(variables=variables, template=lambda value: value)
    return LiveTraffic(types.SimpleNamespace(name=name, history=history, ansible=ansible))


def figures(server, name="web1", **options):
    return live(server, name, **options).figures("prometheus", START, END)


def values(result):
    assert "error" not in result, result["error"]
    return {metric["name"]: metric["values"][0] for metric in result["metrics"]}


def refusal(server, name="web1", **options):
    with pytest.raises(MitigationError) as raised:
        live(server, name, **options).check(name)
    return str(raised.value)


def own(query):
    return {"queries": [OWN | {"query": query}]}


def test_the_ready_queries_and_ones_own_give_the_true_figures(server):
    options = {"histogram": 'latency_seconds{job="web"}', "queries": ["cpu_per_request", "p99", OWN]}
    source = live(server, **options)
    assert source.check("web1") is False and not source.host.history.plan["notes"]

    result = figures(server, **options)

    assert values(result) == pytest.approx({"cpu_per_request": 0.005, "p99": 0.55, "own": 100})
    assert [one["primary"] for one in result["metrics"]] == [True, False, False]
    assert [one["better"] for one in result["metrics"]] == ["lower", "lower", "higher"]
    assert (result["traffic"], result["served"], result["notes"]) == (pytest.approx(100), [START, END], [])
    raw = next(reply for reply in result["replies"] if reply["query"].startswith("histogram_quantile"))
    assert float(json.loads(raw["body"])["data"]["result"][0]["value"][1]) == values(result)["p99"]
    assert raw["time"] == END and "[600s]" in raw["query"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_hosts_name_stays_text(server, name):
    matchers = ["$host", 'node="$host"', "node='${host}'", "node=`$host`", 'node=~"$host"', "node =~ '^$host$'"]
    queries = [OWN | {"name": str(n), "query": OWN["query"].replace("$host", one)} for n, one in enumerate(matchers)]
    assert list(values(figures(server, name, queries=queries)).values()) == pytest.approx([25] * len(matchers))


def test_a_host_may_have_another_name_or_label(server):
    assert figures(server, "inventory-name", host="web10")["traffic"] == pytest.approx(50)
    assert figures(server, "web10", host_label="node")["traffic"] == pytest.approx(50)
    message = refusal(server, "web")
    assert "on web:" in message and "aXb:8080" in message and "set the option host" in message


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("web1", {"requests": "http_request_total"}, "Check the metric's name"),
        ("web1", own("rate(http_requests_total{$host}[$window]) / rate(served{$host}[$window])"), "labels match"),
        ("web1", own("sum(rate(http_requests_total{$host}[$window])"), "parse error"),
        ("web1", own("rate(node_cpu_seconds_total{$host}[$window])"), "6 series, which differ in cpu, mode"),
        ("web1", own("served{$host}[$window]"), "a range"),
        ("web1", own("rate(served{$host}[$window]) * 0 / 0"), "NaN"),
        ("web1", own("rate(served{$host}[$window]) / 0"), "infinite"),
        ("web1", own("max_over_time(served{$host}[$window:10ms])"), "too many samples"),
        ("twice", {}, "2 series, which differ in job"),
        ("idle", {}, "The result is 0"),
        ("seldom", {}, "a rate needs two"),
        ("slow", {"histogram": "latency_seconds_bucket"}, "beyond its last"),
        ("web1", {"histogram": "latency_seconds", "queries": "p10"}, "first bucket"),
        ("failing", {}, "The guard is 0.05 over the last 240 s, above its limit of 0.01"),
        ("web1", {"guard": {"errors": 'status=~"5.."', "max": "1%"}}, "could never trip"),
    ],
)
def test_planning_refuses_what_would_give_no_figure(server, name, options, words):
    message = refusal(server, name, **options)
    assert words in message and f"on {name}:" in message


def test_planning_takes_a_remark_that_is_no_warning_and_notes_a_guard_that_may_be_blind(server):
    source = live(
        server, **own("rate(served{$host}[$window])"), guard={"query": "eror{$host} or served{$host}", "min": 0}
    )
    source.check("web1")
    assert "eror{$host} matches nothing" in source.host.history.plan["notes"][0]


def test_planning_holds_the_guard_and_the_period_against_the_scrape_interval(server, monkeypatch):
    monkeypatch.setattr(client.Client, "now", lambda __: TIMES[70] + 40)
    source = live(server, "sparse")
    source.check("sparse")
    assert "Raise its seconds to 420" in source.host.history.plan["notes"][0]
    source.host.history.plan["seconds"] = 300
    with pytest.raises(MitigationError, match="mitigation_period_seconds to 525"):
        source.check("sparse")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("rebooted", "rebooted within the window"),
        ("restarted", "was reset"),
        ("gap", "no sample for 3"),
        ("late", "no sample for 2"),
        ("ended", "no sample for 2"),
        ("seldom", "of the 4 samples"),
        ("unknown", "no sample in the window"),
    ],
)
def test_a_window_with_a_fault_gives_no_figure(server, name, words):
    result = figures(server, name)
    assert words in result["error"] and result["replies"] and "metrics" not in result


@pytest.mark.parametrize(("name", "notes"), [("blip", 0), ("first_error", 0), ("last_missed", 1)])
def test_a_missed_scrape_or_a_new_series_does_not_bias_a_figure(server, name, notes):
    errors = OWN | {"query": 'sum(rate(http_requests_total{$host, code="500"}[$window])) or vector(1)'}
    result = figures(server, name, queries=["cpu_per_request", errors])
    assert values(result)["cpu_per_request"] == pytest.approx(0.005, rel=0.003) and len(result["notes"]) == notes


def test_a_lesser_metric_that_fails_leaves_the_primary_one(server):
    result = figures(server, "slow", histogram="latency_seconds")
    assert values(result) == {"cpu_per_request": pytest.approx(0.005), "p99": None} and "'p99'" in result["notes"][0]


def test_a_sample_at_the_windows_very_start_makes_no_difference(server):
    assert values(live(server).figures("prometheus", TIMES[4], TIMES[8])) == {"cpu_per_request": pytest.approx(0.005)}


def test_the_guard_holds_trips_or_cannot_be_judged(server):
    assert abs(live(server).now() - time.time()) < 60
    assert live(server).guard(0) is None
    assert "on failing: The guard is 0.05" in live(server, "failing").guard(0)
    assert "below its limit of 200" in live(server, guard={"query": OWN["query"], "min": 200}).guard(0)
    assert live(server, guard={"query": 'count(served{instance!=""})', "min": 1}).guard(0) is None
    for name, since in [("idle", 0), ("stopped", 0), ("failing", time.time() - 5)]:
        with pytest.raises(MitigationError, match="'guard' cannot be used"):
            live(server, name).guard(since)


def test_the_last_value_of_a_series_that_has_stopped_does_not_pass_the_guard(server, monkeypatch):
    monkeypatch.setattr(client.Client, "now", lambda __: NOW + 60)
    assert client.Client(transport.Server(server.url)).number('node_boot_time_seconds{node="stopped"}', NOW + 60) == 0
    with pytest.raises(MitigationError, match="no sample for 120 s"):
        live(server, "stopped", guard={"query": "node_boot_time_seconds{$host}", "max": 1}).guard(0)


def test_a_wrong_path_and_a_silent_server_are_explained(server):
    assert "path prefix" in refusal(server, url=server.url.removesuffix("/prom"))
    silent = live(server, url=f"http://127.0.0.1:{free_port()}")
    for ask in (silent.now, lambda: silent.guard(0)):
        with pytest.raises(MitigationError, match="did not answer"):
            ask()
    assert "did not answer" in silent.figures("prometheus", START, END)["error"]


def test_the_servers_own_timeout_is_an_error(server, monkeypatch):
    post = transport.post
    monkeypatch.setattr(transport, "post", lambda to, form: post(to, form | {"timeout": "0.000000001"}))
    assert "says:" in figures(server)["error"]


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-subj", f"/CN={name}", "-keyout", key, "-out", cert], check=True)
    return str(cert), str(key)


def test_tls_with_a_client_certificate_and_a_login(tmp_path):
    (cert, key), (own_cert, own_key), password = certificate(tmp_path, "s"), certificate(tmp_path, "c"), "s3cret/@ü:"
    tls = {"cert_file": cert, "key_file": key, "client_ca_file": own_cert}
    web = {
        "tls_server_config": tls | {"client_auth_type": "RequireAndVerifyClientCert"},
        "basic_auth_users": {"joe": bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()},
    }
    files = {"ca_file": cert, "client_cert": own_cert, "client_key": own_key}
    with prometheus(history=history_of("web1"), prefix="/p", web=web) as server:
        url = server.url.replace("//", f"//joe:{urllib.parse.quote(password, safe='')}@")
        for source in (live(server, **files, username="joe", password=password), live(server, **files, url=url)):
            result = source.figures("prometheus", START, END)
            assert values(result) and "s3cret" not in json.dumps([result, source.host.history.plan])
        messages = {
            "refuses access": refusal(server, **files, username="joe", password="s3cret-wrong"),
            "not trusted": refusal(server, url=url),
            "client_cert": refusal(server, url=url, ca_file=cert),
            "PEM": refusal(server, url=url, ca_file=key),
            "scheme": refusal(server, url=url.replace("https", "http")),
        }
    assert all(words in message and "s3cret" not in message for words, message in messages.items()), messages


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        self.server.asked.append((self.headers, form))
        status, headers, body = self.server.answer(self.headers, form)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.writelines([body.encode()] if isinstance(body, str) else body)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def stand_in(answer):
    """For what Prometheus itself never does. `answer` makes a status, headers and a body from headers and a form."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as web:
        web.answer, web.asked, web.handle_error = answer, [], lambda *_: None
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Prometheus(f"http://127.0.0.1:{web.server_port}", None), web
        finally:
            web.shutdown()


def passed_on(server, form, **more):
    status, body = transport.post(transport.Server(server.url), form)
    return status, {}, json.dumps(json.loads(body) | more)


def test_a_token_and_a_tenant_are_sent_and_a_passing_fault_is_retried(server):
    statuses = [503, 429]
    with stand_in(lambda __, form: (statuses.pop(), {}, "") if statuses else passed_on(server, form)) as (proxy, web):
        assert values(figures(proxy, token="s3cret-token\n", tenant=7))
    assert {(one["Authorization"], one["X-Scope-OrgID"]) for one, __ in web.asked} == {("Bearer s3cret-token", "7")}


@pytest.mark.parametrize("mark", [{"warnings": ["No StoreAPIs matched for this query"]}, {"isPartial": True}])
def test_partial_data_is_declined_and_refused(server, mark):
    with stand_in(lambda __, form: passed_on(server, form, **(mark if "rate" in form["query"] else {}))) as (
        proxy,
        web,
    ):
        assert "part of the data" in refusal(proxy) and "part of the data" in figures(proxy)["error"]
        with pytest.raises(MitigationError, match="part of the data"):
            live(proxy).guard(0)
    wanted = {"partial_response": "false", "dedup": "true", "deny_partial_response": "1", "nocache": "1"}
    assert all(form.items() >= wanted.items() for __, form in web.asked)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_no_redirect_is_followed(status):
    with (
        stand_in(lambda *_: (200, {}, "")) as (other, elsewhere),
        stand_in(lambda *_: (status, {"Location": other.url}, "")) as (proxy, __),
    ):
        assert "redirects" in refusal(proxy, token="s3cret-token") and not elsewhere.asked


@pytest.mark.parametrize("login", [{"token": "s3cret-token"}, {"username": "joe", "password": 's3cret"w&örd'}])
@pytest.mark.parametrize("status", [200, 400, 401, 502])
def test_a_server_that_repeats_the_credentials_gets_them_into_nothing(login, status):
    def answer(headers, __):
        return status, {}, json.dumps({"status": "error", "error": f"{headers} {login.get('password')}", "data": {}})

    with stand_in(answer) as (proxy, __):
        told = json.dumps([refusal(proxy, **login), figures(proxy, **login)])
    assert "s3cret" not in told and base64.b64encode(b"joe:s3cret").decode()[:12] not in told


def test_a_reply_is_bounded_in_size_and_time():
    def pieces(piece, pause):
        for __ in range(20):
            time.sleep(pause)
            yield piece

    with stand_in(lambda *_: (200, {}, pieces(b" " * 2**20, 0))) as (proxy, __):
        assert "larger than 16 MiB" in refusal(proxy)
    with stand_in(lambda *_: (200, {}, pieces(b" ", 0.05))) as (proxy, __):
        assert "within 0.1 s" in refusal(proxy, query_timeout=0.1)


def test_a_scraped_host_is_waited_for_and_missed_when_it_goes(monkeypatch):
    monkeypatch.setattr(coverage, "_POLL_SECONDS", 0.1)
    kind = {"Content-Type": "text/plain; version=0.0.4"}
    options = {"queries": [OWN], "guard": {"errors": 'code=~"5.."', "max": 0.01, "seconds": 4}}
    with (
        stand_in(lambda *_: (200, kind, f'http_requests_total{{code="200"}} {time.time() * 100}\n')) as (__, web),
        prometheus(scraping({"web1": web.server_port}, seconds=1)) as server,
    ):
        source = live(server, **options)
        wait_for(lambda: server.query("http_requests_total"))
        start = source.now()
        assert values(source.figures("prometheus", start, start + 6)) == {"own": pytest.approx(100, rel=0.2)}
        assert source.guard(start) is None
        web.answer = lambda *_: (500, {}, "")
        wait_for(lambda: not server.query("count_over_time(http_requests_total[2s])"))
        with pytest.raises(MitigationError, match="cannot be used"):
            source.guard(start)


def test_a_whole_crossover_reports_the_servers_figures_and_leaves_no_credential(server, tmp_path, monkeypatch):
    """Only the clock is the simulation's. Each call to a host is searched, since a finished run leaves little there."""
    post, calls = transport.post, []
    monkeypatch.setattr(transport, "post", lambda to, form: post(to, {"time": f"{time.time():.3f}"} | form))
    workload = server.workload(url=server.url.replace("//", "//joe:s3cret-word@"))
    known_as = {"a": "web1", "b": "web10", "c": "a.b", "d": "aXb"}
    variables = {name: {"mitigation_workloads": [workload | {"host": host}]} for name, host in known_as.items()}
    fleet, given = QuickFleet(tmp_path, *known_as, variables=variables), crossover(tmp_path, period_seconds=75)
    execute = fleet.execute
    fleet.execute = lambda *call: calls.append(call) or execute(*call)
    del given["workloads"]

    done = fleet.run("ab", **given).succeeded()

    assert [values(one) for one in done.records("b", "measurement")] == [pytest.approx({"cpu_per_request": 0.01})] * 2
    assert len(done.report["cohorts"]) == 1 and done.report["comparisons"]
    assert "s3cret" not in done.output + json.dumps(calls) and leaks(tmp_path) == {("inventory.json", "s3cret-word")}
