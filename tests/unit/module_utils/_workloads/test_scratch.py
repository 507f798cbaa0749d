# SPDX-License-Identifier: GPL-3.0-or-later
import os
from types import SimpleNamespace

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads import scratch


@pytest.fixture
def folders(tmp_path, monkeypatch):
    home, other = tmp_path / "home", tmp_path / "other"
    home.mkdir()
    other.mkdir()
    monkeypatch.setattr(scratch, "HOMES", (str(home),))
    return home, other


def test_a_sweep_spares_a_running_call(folders):
    home, other = folders
    with scratch.scratch_folder(str(other)) as folder:
        assert scratch.sweep_scratch() == []
        assert os.path.isdir(folder)
    assert os.listdir(home) == os.listdir(other) == []


def test_a_sweep_finds_what_a_power_cut_left_on_another_file_system(folders):
    home, other = folders
    if (child := os.fork()) == 0:
        with scratch.scratch_folder(str(other)) as folder:
            os.mkdir(f"{folder}/work")
            os._exit(0)
    os.waitpid(child, 0)
    assert len(os.listdir(other)) == len(scratch.sweep_scratch()) == 1
    assert os.listdir(home) == os.listdir(other) == []


def test_a_sweep_follows_no_link_to_other_files(folders):
    home, other = folders
    (other / "precious").write_text("kept")
    (home / "specfleet-scratch-a").symlink_to(other)
    (home / "specfleet-scratch-b").mkdir()
    (home / "specfleet-scratch-b/elsewhere").symlink_to(other)
    scratch.sweep_scratch()
    assert (other / "precious").read_text() == "kept"


@pytest.mark.parametrize("path", ["/dev/null", "/dev", "/proc/self", "/nonexistent"])
def test_a_device_is_never_scratch_space(path):
    with pytest.raises(MitigationError, match="existing folder outside /dev"):
        scratch.choose_parent(path)


def test_room_is_checked_first(folders):
    with pytest.raises(MitigationError, match="MB free"):
        scratch.choose_parent(None, megabytes=2**40)


def test_a_noexec_folder_is_passed_over_only_by_what_must_run_there(folders, monkeypatch):
    home, other = map(str, folders)
    monkeypatch.setattr(scratch, "HOMES", (home, other))
    monkeypatch.setattr(
        os, "statvfs", lambda path: SimpleNamespace(f_flag=os.ST_NOEXEC * (path == home), f_bavail=1, f_frsize=1)
    )
    assert (scratch.choose_parent(None), scratch.choose_parent(None, executable=True)) == (home, other)
