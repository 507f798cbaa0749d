# SPDX-License-Identifier: GPL-3.0-or-later
"""What is refused before any server is asked. tests/integration/test_prometheus.py has the rest."""

import json
import types

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.specfleet.mitigations.plugins.filter.parse_workloads import parse_workloads as role_workloads
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads import registry
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.cohorts import shared_options
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import experiment
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import settings_from
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.storable import storable_options
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._prometheus import promql
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.measuring.live import check_hosts

URL = "https://127.0.0.1:9090/prom"
WORKLOAD = {"name": "prometheus", "url": URL, "requests": "hits_total", "guard": {"errors": 'code="500"', "max": 0.01}}


def parsed(**options):
    return experiment.parse_workloads([WORKLOAD | options], ["web1"], "mitigation_workloads")


def own(query):
    return {"queries": {"name": "mine", "query": query, "better": "lower"}}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"url": None}, "needs a url"),
        ({"url": "127.0.0.1:9090"}, "an address such as"),
        ({"url": f"{URL}?key=s3cret"}, "an address such as"),
        ({"url": "https://joe:s3cret/x@127.0.0.1"}, "an address such as"),
        ({"url": "https://joe:12/s3cret@127.0.0.1"}, "an address such as"),
        ({"url": "https://joe:[s3cret]@127.0.0.1"}, "an address such as"),
        ({"url": "https://joe:s3cret@127.0.0.1", "password": "s3cret"}, "Keep one"),
        ({"password": "s3cret"}, "a username with a password"),
        ({"username": "joe", "password": "s3cret", "token": "s3cret"}, "or a token"),
        ({"token": "s3cret\r\nHeader: 1"}, "one word"),
        ({"client_cert": "-----BEGIN s3cret" + "x" * 5000}, "path of a file"),
        ({"url": "http://127.0.0.1", "ca_file": __file__}, "https://"),
        ({"pasword": "s3cret"}, "Did you mean 'password'"),
        ({"run_on": "web1"}, "from the controller"),
        ({"requests": None}, "nothing to measure"),
        ({"requests": "rate(hits_total[5m])"}, "a metric's name"),
        ({"requests": None} | own("rate(a{$host}[$window])"), "each host's load"),
        ({"queries": "p99"}, "without the option 'histogram'"),
        ({"queries": ["cpu_per_requests"]}, "Did you mean"),
        ({"queries": ["p99", "p99"]}, "a name of its own"),
        ({"queries": {"name": "mine", "query": "rate(a{$host}[$window])"}}, "lacks better"),
        (own('rate(a{instance="web1"}[$window]) # a{$host}'), "which host"),
        (own("rate(a{$host}[5m])"), "Make its range \\$window"),
        (own("rate(a{$host}[$__rate_interval])"), "no placeholder"),
        (own('rate(a{instance=~"$host.*"}[$window])'), "web10"),
        (own('label_replace(rate(a{$host}[$window]), "x", "$host", "", "")'), "among labels"),
        ({"guard": None}, "needs a guard"),
        ({"guard": {"query": "up{$host}"}}, "a limit"),
        ({"guard": {"query": "up{$host}", "max": "nan"}}, "a number"),
        ({"guard": {"query": "up{$host}", "min": 2, "max": 1}}, "above its max"),
        ({"guard": {"query": "vector(0)", "max": 1}}, "in braces"),
        ({"guard": {"errors": 'code="500"', "max": 5}}, "never trip"),
        ({"guard": {"errors": "5..", "max": 0.01}}, "a label"),
    ],
)
def test_a_mistake_is_explained_without_quoting_a_secret(options, words):
    with pytest.raises(MitigationError, match=words) as raised:
        parsed(**options)
    assert "s3cret" not in str(raised.value)


def test_comments_and_other_dollars_are_left_out_of_it():
    query = promql.normalised(
        'label_replace(a{x=~"#$|}", ${host}}, "y", "$1", "x", "(.*)") # it\'s $odd\n or {b="c"}[5m]'
    )
    filled = promql.fill(query, promql.Subject("node", "web1"), 60)
    assert filled == 'label_replace(a{x=~"#$|}", node=~"web1(:[0-9]+)?"}, "y", "$1", "x", "(.*)") or {b="c"}[5m]'
    assert list(map(str, promql.selectors(query))) == ['a{x=~"#$|}", $host}', '{b="c"}']


def test_credentials_are_not_stored_and_a_hosts_own_name_splits_no_cohort():
    logins = [{}, {"token": "s3cret"}, {"url": URL.replace("//", "//s3cret@") + "/api/v1/", "client_cert": __file__}]
    stored = [storable_options(parsed(**login)[0]["options"]) for login in logins]
    assert stored == [stored[0]] * 3 and "s3cret" not in json.dumps(stored)
    assert shared_options(parsed(host="192.0.2.1")[0]["options"]) == shared_options(stored[0])


@pytest.mark.parametrize(
    ("second", "words"), [({"host": "a"}, "each be credited"), ({"tenant": "x"}, "one Prometheus")]
)
def test_hosts_share_a_server_and_never_a_name(second, words):
    def hosts(**options):
        return [
            types.SimpleNamespace(name=name, settings={"workloads": parsed(**one)}) for name, one in options.items()
        ]

    check_hosts(hosts(a={}, b={"token": "another"}))
    with pytest.raises(MitigationError, match=words):
        check_hosts(hosts(a={}, b=second))


def test_it_is_refused_wherever_a_host_is_measured_by_itself():
    with pytest.raises(MitigationError, match="crossover"):
        settings_from({"workloads": [WORKLOAD]}, "measure", [])
    with pytest.raises(AnsibleFilterError, match="crossover"):
        role_workloads([WORKLOAD], [])
    with pytest.raises(MitigationError, match="crossover"):
        registry.create("prometheus", {}, 1)
    with pytest.raises(MitigationError, match="beside a benchmark"):
        experiment.parse_workloads([WORKLOAD, "syscall"], [], "mitigation_workloads")
    with pytest.raises(MitigationError, match="same on both"):
        experiment.check_workload_options({"off": {"workload_options": {"prometheus": {"token": "x"}}}}, parsed())
