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
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.processes import side_by_side
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.collate import Collator

from tests.support.fleets import Run, make_facts, measured_fleet, run_with_everything
from tests.support.policy_support import policy

MANY = 10_000


@pytest.fixture(autouse=True)
def three_cpus(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 3)


@pytest.fixture
def even_for_few_hosts(monkeypatch):
    monkeypatch.setattr(processes, "FEWEST_HOSTS_EACH", 1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_only_a_large_fleet_on_several_cpus_is_worth_a_fork(monkeypatch):
    here, *others = side_by_side([os.getpid] * 3, MANY)
    assert here == os.getpid() and len({here, *others}) == 3
    assert side_by_side([os.getpid] * 2, 499) == [here, here]
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert side_by_side([os.getpid] * 2, MANY) == [here, here]


def test_the_job_of_a_killed_fork_is_done_here():
    here = os.getpid()

    def out_of_memory():
        return "done" if os.getpid() == here else os.kill(os.getpid(), signal.SIGKILL)

    first, second, third = side_by_side([os.getpid, out_of_memory, os.getpid], MANY)
    assert (first, second) == (here, "done") and third != here


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_fork_whatever_handler_it_inherited(number):
    earlier = signal.signal(number, lambda *arguments: None)
    try:
        assert side_by_side([os.getpid, lambda: signal.raise_signal(number) or os.getpid()], MANY) == [os.getpid()] * 2
    finally:
        signal.signal(number, earlier)


def test_every_job_is_done_here_if_no_process_can_be_started(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(os, "fork", refuse)
    assert side_by_side([os.getpid] * 2, MANY) == [os.getpid()] * 2


def test_an_error_here_ends_the_forks():
    with pytest.raises(ZeroDivisionError):
        side_by_side([lambda: 1 / 0, lambda: time.sleep(3600)], MANY)
    assert multiprocessing.active_children() == []


def test_no_fork_outlives_a_killed_parent_for_long():
    reader, held_by_all = os.pipe()
    jobs = [lambda: os.kill(os.getpid(), signal.SIGKILL), *[lambda: bytes(2**20)] * 2]
    parent = multiprocessing.get_context("fork").Process(target=side_by_side, args=(jobs, MANY))
    parent.start()
    os.close(held_by_all)
    with open(reader, "rb") as end:
        assert select.select([end], [], [], 60)[0] and end.read() == b""
    parent.join()
    assert parent.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("judged_anew", [False, True])
def test_the_files_are_the_same_however_many_processes_share_the_work(tmp_path, monkeypatch, judged_anew):
    # By their names, like hosts and the two attempts of the crossover fall to different processes.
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
    monkeypatch.setattr(
        Collator, "host", lambda self, name, *rest: read_here.append(name) or collate(self, name, *rest)
    )
    monkeypatch.setattr(processes, "FEWEST_HOSTS_EACH", 1)
    publish([folder], tmp_path / "shared", **options)

    assert len(read_here) == len(alone["hosts"]) // 3
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


@pytest.mark.usefixtures("even_for_few_hosts")
def test_damage_that_a_fork_meets_is_named(tmp_path, capfd):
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
