# SPDX-License-Identifier: GPL-3.0-or-later
import os
import sys

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host


@pytest.fixture
def host(tmp_path):
    (tmp_path / "root/etc").mkdir(parents=True)
    (tmp_path / "root/etc/file").write_text("inside")
    return Host(str(tmp_path / "root"))


def test_a_sysroot_must_be_a_folder(tmp_path):
    with pytest.raises(MitigationError, match="not a folder"):
        Host(str(tmp_path / "absent"))


@pytest.mark.parametrize("target", ["/etc/file", "../../../../etc/file", "file"])
def test_links_stay_within_the_tree(host, target):
    os.symlink(target, f"{host.root}/etc/link")
    assert host.read("/etc/link") == "inside"


def test_what_is_no_file_reads_as_nothing(host):
    os.symlink("/loop", f"{host.root}/loop")
    os.mkfifo(f"{host.root}/fifo")
    descriptors = len(os.listdir("/proc/self/fd"))
    assert [host.read(path) for path in ("/loop", "/etc", "/absent")] == [None, None, None]
    assert not host.read("/fifo")
    assert (host.exists("/loop"), host.exists("/etc"), host.list_dir("/absent")) == (False, True, [])
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_writing_keeps_bytes_mode_and_link(host, tmp_path):
    file = tmp_path / "root/etc/file"
    file.write_bytes(b"caf\xe9\r\n")
    file.chmod(0o600)
    os.symlink("/etc/file", f"{host.root}/link")
    host.write("/link", host.read("/link") + "more")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"caf\xe9\r\nmore", 0o600)
    assert os.path.islink(f"{host.root}/link")
    assert host.list_dir("/etc") == ["file"]


def test_a_failed_write_leaves_no_draft(host):
    with pytest.raises(MitigationError, match="Cannot write /etc"):
        host.write("/etc", "text")
    assert host.list_dir("/") == ["etc"]


def test_removing_a_link_keeps_its_target(host):
    os.symlink("/etc/file", f"{host.root}/link")
    assert (host.remove("/link"), host.remove("/link"), host.exists("/etc/file")) == (True, False, True)


def test_a_trees_programs_are_never_run(host):
    with pytest.raises(MitigationError, match="not installed"):
        host.run([sys.executable, "-c", ""])


def test_running_reports_failure_and_timeout():
    assert Host().run(["sh", "-c", "echo out; exit 3"], check=False) == (3, "out\n", "")
    with pytest.raises(MitigationError, match="status 3: why"):
        Host().run(["sh", "-c", "echo why >&2; exit 3"])
    with pytest.raises(MitigationError, match="did not finish"):
        Host().run(["sleep", "5"], timeout=0.05)
