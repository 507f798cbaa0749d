# SPDX-License-Identifier: GPL-3.0-or-later
import errno
import multiprocessing
import os
import select
import signal
import time

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report import files, processes
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.processes import shared_out
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.collate import Collator

from tests.support.fleets import Run, make_facts, measured_fleet, run_with_everything
from tests.support.policy_support import policy

MANY = 10_000
FORKING = multiprocessing.get_context("fork")


@pytest.fixture(autouse=True)
def three_cpus(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 3)


@pytest.fixture
def even_for_few_hosts(monkeypatch):
    monkeypatch.setattr(processes, "FEWEST_HOSTS_EACH", 1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def in_three_processes(work):
    """Each begins only when all three have taken a part, or the quickest might take them all."""
    barrier, waited = FORKING.Barrier(3), []

    def together(*arguments):
        if not waited:
            waited.append(barrier.wait(60))
        return work(*arguments)

    return together


def here_and_in_forks(here, in_forks):
    parent = os.getpid()
    work = in_three_processes(lambda part: here() if os.getpid() == parent else in_forks())
    return shared_out(work, range(3), MANY)


def test_each_part_is_done_once_and_the_results_keep_their_order():
    calls = FORKING.Value("i")

    def work(part):
        with calls.get_lock():
            calls.value += 1
        return part, os.getpid()

    parts, workers = zip(*shared_out(in_three_processes(work), range(processes.MOST_PARTS), MANY), strict=True)
    assert parts == tuple(range(calls.value)) and calls.value == processes.MOST_PARTS and len(set(workers)) == 3


@pytest.mark.parametrize(("hosts", "cpus"), [(499, 3), (MANY, 1)])
def test_only_a_large_fleet_on_several_cpus_is_worth_a_fork(monkeypatch, hosts, cpus):
    monkeypatch.setattr(os, "cpu_count", lambda: cpus)
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("It forked."))
    assert shared_out(abs, [-1, -2], hosts) == [1, 2]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_fork_whatever_handler_it_inherited_and_its_parts_are_done_here(number):
    earlier = {one: signal.signal(one, lambda *arguments: None) for one in (signal.SIGINT, signal.SIGTERM)}
    try:
        assert here_and_in_forks(lambda: "here", lambda: signal.raise_signal(number)) == ["here"] * 3
    finally:
        for one, handler in earlier.items():
            signal.signal(one, handler)


def test_an_error_in_a_fork_prints_nothing_and_its_parts_are_done_here(capfd):
    assert here_and_in_forks(lambda: "here", lambda: 1 / 0) == ["here"] * 3
    assert capfd.readouterr().err == ""


def test_every_part_is_done_here_if_no_process_can_be_started(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(os, "fork", refuse)
    assert shared_out(abs, [-1, -2], MANY) == [1, 2]


def test_an_error_here_ends_the_forks():
    with pytest.raises(ZeroDivisionError):
        here_and_in_forks(lambda: 1 / 0, lambda: time.sleep(3600))
    assert multiprocessing.active_children() == []


def test_no_fork_waits_for_a_killed_parent():
    reader, held_by_all = os.pipe()
    jobs = lambda: signal.raise_signal(signal.SIGKILL), lambda: bytes(2**20)
    parent = FORKING.Process(target=here_and_in_forks, args=jobs)
    parent.start()
    os.close(held_by_all)
    with open(reader, "rb") as end:
        assert select.select([end], [], [], 60)[0] and end.read() == b""
    parent.join()
    assert parent.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("judged_anew", [False, True])
def test_the_files_are_the_same_however_many_processes_share_the_work(tmp_path, monkeypatch, judged_anew):
    folder, live = run_with_everything("m").save(tmp_path / "run"), make_facts("Live")
    spread = Run("spread", day=2).crossover(["a0", "a1", "n0", "n1", "z0", "z1"], facts=live, attempt="z")
    spread.crossover(["a0", "a1", "n0", "n1"], facts=live, attempt="a")
    for prefix in ("b", "o", "y"):
        measured_fleet(2, spread, prefix).target(f"{prefix}-audited")
    spread.save(folder)
    for path in [*folder.glob("records/a0_*"), *folder.glob("records/y1_*")]:
        path.write_text(path.read_text() + '{"torn')
    options = {"overrides": {"draft_policy": True}, "policy": policy({"require": ["mds"]}) if judged_anew else None}
    alone = publish([folder], tmp_path / "alone", **options)
    assert sum("torn" in text for text in alone["warnings"]) == 2
    assert any(one["hosts"] == ["z0", "z1"] and "resumed without" in one["reason"] for one in alone["problems"])

    read_here, collate = [], Collator.host

    def in_turns(collator, name, *rest):
        time.sleep(0.02)
        read_here.append(name)
        return collate(collator, name, *rest)

    monkeypatch.setattr(Collator, "host", in_three_processes(in_turns))
    monkeypatch.setattr(processes, "FEWEST_HOSTS_EACH", 1)
    publish([folder], tmp_path / "shared", **options)

    assert 0 < len(read_here) < len(alone["hosts"])
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


@pytest.mark.usefixtures("even_for_few_hosts")
def test_damage_is_named_whichever_process_meets_it(tmp_path, capfd):
    run = measured_fleet(3)
    del run.find("measurement", host="web2")[0]["metrics"]
    with pytest.raises(MitigationError, match=r"A record of host web2 is damaged.*records/web2_\w+\.jsonl"):
        publish([run.save(tmp_path)], tmp_path)
    assert capfd.readouterr().err == "" and contents(tmp_path) == {}


@pytest.mark.usefixtures("even_for_few_hosts")
@pytest.mark.parametrize("writer", ["samples_csv", "report_json"])
def test_a_full_disk_leaves_the_earlier_report_whole(tmp_path, monkeypatch, writer):
    def fill_the_disk(*arguments):
        yield "half"
        raise OSError(errno.ENOSPC, "No space left on device")

    publish([measured_fleet(3).save(tmp_path)], tmp_path)
    earlier = contents(tmp_path)
    monkeypatch.setattr(files, writer, fill_the_disk)
    with pytest.raises(MitigationError, match=r"Cannot write the report .*No space left"):
        publish([measured_fleet(3, Run("later", day=2), "db").save(tmp_path)], tmp_path)
    assert contents(tmp_path) == earlier
