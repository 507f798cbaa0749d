# SPDX-License-Identifier: GPL-3.0-or-later
"""Every workload that Debian packages, run for real at a tiny size."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads import registry
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads._suite.postgres import INITDB
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads.servers import free_port

from tests.support.benchmark_module import COLLECTIONS, call, listens, start, wait_until

CASES = [
    ("syscall", {}, "calls"),
    ("context_switch", {}, "switches"),
    ("page_fault", {}, "faults"),
    ("process_creation", {}, "processes"),
    ("compute", {}, "powers"),
    ("pipe", {}, "messages"),
    ("signal", {}, "signals"),
    ("interpreter", {}, "loops"),
    ("redis", {}, "get set get_p50 get_p99 set_p50 set_p99"),
    ("nginx", {"mode": "proxy", "connections": [10, 100]}, "requests_10 p50_10 p99_10 requests_100 p50_100 p99_100"),
    ("postgres", {"scale": 1, "clients": 2}, "transactions latency"),
    ("sockperf", {}, "latency p99"),
    ("fio", {"size_mb": 4}, "iops p99"),
    ("postmark", {}, "transactions"),
    ("bonnie", {"files": 0}, "character_write"),
    ("stress_ng", {"threads": 1}, "switch pipe futex fork signal fpu"),
    ("perf", {}, "syscall pipe"),
    ("sysbench", {"threads": 2}, "events events_one_thread"),
    ("openssl", {}, "throughput"),
    ("compile", {"threads": 2}, "total configure make"),
    ("java", {"classes": 1}, "compile"),
    ("gather", {}, "gather scalar"),
]


def names(result):
    assert "error" not in result, f"{result['error']}\n{result['output']}"
    return [metric["name"] for metric in result["metrics"]]


def working_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            found += [link] if os.readlink(link).startswith(str(folder)) else []
    return found


@contextlib.contextmanager
def serving(port, *command, **how):
    with subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | how) as server:
        try:
            wait_until(lambda: listens(port))
            yield f"127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def open_folder():
    """Unlike tmp_path, one that an unprivileged user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield folder


def test_only_tools_that_users_supply_are_left_out():
    assert set(registry.WORKLOADS) - {case[0] for case in CASES} == {"command", "coremark", "aim9", "phoronix"}


@pytest.mark.parametrize(("workload", "options", "metrics"), CASES, ids=[case[0] for case in CASES])
def test_a_workload_measures_and_leaves_nothing(workload, options, metrics, open_folder):
    result = call(workload, options | {"scratch_dir": open_folder})
    if workload == "gather" and " avx2" not in Path("/proc/cpuinfo").read_text():
        assert "no AVX2" in result["error"]
        return
    assert names(result)[: len(metrics.split())] == metrics.split()
    assert [metric["name"] for metric in result["metrics"] if metric["primary"]] == metrics.split()[:1]
    assert all(len(metric["values"]) == 1 and metric["values"][0] > 0 for metric in result["metrics"])
    assert any(character.isdigit() for character in result["tool_version"])
    assert os.listdir(open_folder) == working_in(open_folder) == []


@pytest.fixture
def named_redis(tmp_path):
    """Its address, and a way to ask it. It holds the key that redis-benchmark's own tests overwrite."""
    port = str(free_port())

    def ask(*words):
        return subprocess.check_output(["redis-cli", "-p", port, *words], text=True).split()

    with serving(
        int(port), "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=tmp_path
    ) as server:
        ask("set", "key:__rand_int__", "theirs")
        yield server, ask
        assert (ask("keys", "*"), ask("get", "key:__rand_int__")) == (["key:__rand_int__"], ["theirs"])


@pytest.mark.parametrize("options", [{}, {"value_bytes": 2**20, "clients": 1}])
def test_a_named_redis_is_left_as_it_was(named_redis, options):
    assert names(call("redis", {"server": named_redis[0]} | options))[:3] == ["get", "set", "get_p50"]


def test_a_named_redis_must_be_writable_and_evict_nothing(named_redis):
    server, ask = named_redis
    ask("config", "set", "maxmemory", "1")
    assert "OOM" in call("redis", {"server": server})["output"]
    ask("config", "set", "maxmemory", "2mb", "maxmemory-policy", "allkeys-lru")
    assert "could evict" in call("redis", {"server": server})["error"]


def test_a_named_redis_keeps_no_key_after_a_timeout(named_redis):
    assert "did not finish" in call("redis", {"server": named_redis[0], "timeout": 0.2}, seconds=5)["error"]


def test_a_named_redis_keeps_no_key_when_the_module_is_killed(named_redis):
    server, ask = named_redis
    with start("redis", {"server": server}, seconds=60) as module:
        wait_until(lambda: ask("keys", "specfleet:*"))
        assert int(*ask("ttl", *ask("keys", "specfleet:*"))) > 0
        module.kill()
    wait_until(lambda: not ask("keys", "specfleet:*"))


def test_a_token_in_a_url_reaches_the_server_and_nothing_else(tmp_path):
    port = free_port()
    with (tmp_path / "log").open("w") as log:
        server = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
        with serving(port, *server, cwd=tmp_path, stderr=log) as address:
            assert names(call("nginx", {"url": f"http://{address}/?key=hunter2", "connections": 1}))
            failures = [
                call("nginx", {"url": f"http://{address}/absent?key=hunter2"}),
                call("nginx", {"url": f"http://{address}/?key=hunter2", "connections": 1, "timeout": 0.1}),
            ]
    requests = [line for line in (tmp_path / "log").read_text().splitlines() if '"GET' in line]
    assert len(requests) > 4 and all("?key=hunter2 " in line for line in requests)
    assert "wrk -t" in failures[1]["output"] and "hunter2" not in str(failures)


def test_a_named_web_server_must_answer_200(tmp_path):
    port = free_port()
    (tmp_path / "folder").mkdir()
    with serving(port, sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port), cwd=tmp_path) as server:
        assert names(call("nginx", {"url": f"http://{server}/folder/", "connections": 1}))[0] == "requests_1"
        assert "status 301" in call("nginx", {"url": f"http://{server}/folder"})["error"]


def test_a_named_sockperf_server():
    port = free_port()
    with serving(port, "sockperf", "server", "--tcp", "-i", "127.0.0.1", "-p", str(port)) as server:
        assert names(call("sockperf", {"server": server}))[0] == "latency"


def test_a_named_postgres_is_never_initialised(open_folder):
    port, programs, password = free_port(), Path(INITDB.path()).parent, Path(open_folder, "password")
    password.write_text("secret\n")
    password.chmod(0o644)
    how = {"cwd": open_folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
    subprocess.check_output(
        [programs / "initdb", "-N", "-U", "postgres", "-A", "md5", "--pwfile", password, "data"], **how
    )
    with serving(
        port, programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", "", **how
    ) as server:
        where = ["-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]
        wait_until(lambda: subprocess.call([programs / "pg_isready", "-q", *where]) == 0)
        options = {"server": server, "password_file": str(password), "clients": 2}
        assert "pgbench_branches" in call("postgres", options)["output"]
        subprocess.run([programs / "pgbench", "-i", "-q", *where, "postgres"], env={"PGPASSWORD": "secret"}, check=True)
        assert names(call("postgres", options))[0] == "transactions"


def test_counters_come_from_a_run_that_is_not_scored(tmp_path):
    result = call("command", {"command": f"echo >> {tmp_path}/runs"}, runs=2, counters=True)
    assert len(result["metrics"][0]["values"]) == 2
    assert (tmp_path / "runs").read_text() == "\n" * 4
    assert "system_calls_per_second" in result["counters"] or any("System call" in note for note in result["notes"])


def test_ansible_sends_every_workload_to_the_host():
    workloads = [{"name": name, "options": options} for name, options, _ in CASES if name != "gather"]
    command = [
        Path(sys.executable).with_name("ansible"),
        "localhost",
        "-e",
        f"ansible_python_interpreter={sys.executable}",
    ]
    command += ["-m", "specfleet.mitigations.workload_tools", "-a", json.dumps({"workloads": workloads})]
    environment = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
    output = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True, cwd="/")
    found = json.loads(output[output.index("{") :])["workloads"]
    assert {name: one["problem"] for name, one in found.items()} == {entry["name"]: None for entry in workloads}
    assert found["nginx"]["options"]["workers"] >= 1
