# SPDX-License-Identifier: GPL-3.0-or-later
"""Installing, against scripted package managers over a file tree."""

import os
import subprocess
from pathlib import Path

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Completed, Host
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads import packages, tools
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads.workload import Program

TOOL = Program(["no-such-tool"], apt=["gone", "cache"], dnf=["gone", "cache"], zypper=["gone", "cache"])
WANTS = "etc/systemd/system/multi-user.target.wants"


class Distribution(Host):
    """Offers one package, whose service is enabled when it is installed."""

    def __init__(self, root, manager):
        super().__init__(str(root))
        self.tree, self.manager = Path(root), {"apt": "apt-get"}.get(manager, manager)
        self.installed, self.commands, self.plan, self.can_disable = ["own"], [], "Inst cache (1.0 Debian)", True
        for folder in (WANTS, "usr/sbin"):
            (self.tree / folder).mkdir(parents=True)
        (self.tree / WANTS / "own.service").touch()

    def which(self, *names):
        return names[0] if names[0] in (self.manager, "systemctl") else None

    def run(self, argv, timeout=300, check=True):
        self.commands.append(argv)
        words, output, status = set(argv), "", 0
        if words & {"policy", "info", "search"}:
            output, status = ("Candidate: 1.0", 0) if argv[-1] == "cache" else ("", 1)
        elif words & {"--show", "--all"}:
            output = "".join(f"{'installed ' * (argv[0] != 'rpm')}{name}\n" for name in self.installed)
        elif words & {"--listfiles", "--list"}:
            output = "".join(f"/usr/lib/systemd/system/{name}.service\n" for name in self.installed if name in words)
        elif words & {"--simulate", "--assumeno", "--dry-run"}:
            output = self.plan
        elif "install" in words:
            self.installed.append(argv[-1])
            (self.tree / WANTS / "cache.service").touch()
            if argv[0] == "env":
                self.may_start = subprocess.call([*argv[:2], "sh", self.path("/usr/sbin/policy-rc.d")]) != 101
        elif "disable" in words and self.can_disable:
            (self.tree / WANTS / argv[-1]).unlink()
        return Completed(status, output, "")


@pytest.mark.parametrize("manager", ["apt", "dnf", "zypper"])
def test_only_the_new_service_is_switched_off(tmp_path, manager):
    host, failures = Distribution(tmp_path, manager), []
    assert packages.package_manager(host) == manager
    assert (packages.install(host, manager, [TOOL], failures), failures) == (["cache"], [])
    assert os.listdir(tmp_path / WANTS) == ["own.service"]


@pytest.mark.parametrize("own_policy", [{}, {"policy-rc.d": "#!/bin/sh\nexit 0\n"}])
def test_apt_starts_nothing_and_the_policy_is_put_back(tmp_path, own_policy):
    host = Distribution(tmp_path, "apt")
    for name, text in own_policy.items():
        (tmp_path / "usr/sbin" / name).write_text(text)
    packages.install(host, "apt", [TOOL], [])
    assert not host.may_start
    assert {path.name: path.read_text() for path in (tmp_path / "usr/sbin").iterdir()} == own_policy


@pytest.mark.parametrize(
    ("manager", "plan"),
    [
        ("apt", "Inst own [1.0] (1.1 Debian)\nInst cache (1.0 Debian)"),
        ("dnf", "Installing:\n cache  x86_64  1.0\nUpgrading:\n own  x86_64  1.1\n"),
        ("zypper", "The following package is going to be upgraded:\n  own\n"),
    ],
)
def test_an_install_that_would_upgrade_the_hosts_own_packages_is_refused(tmp_path, manager, plan):
    host, failures = Distribution(tmp_path, manager), []
    host.plan = plan
    assert packages.install(host, manager, [TOOL], failures) == []
    assert "would also upgrade own" in failures[0]


def test_a_service_that_stays_enabled_is_an_error(tmp_path):
    host = Distribution(tmp_path, "dnf")
    host.can_disable = False
    with pytest.raises(MitigationError, match=r"cache\.service could not be switched off"):
        packages.install(host, "dnf", [TOOL], [])


@pytest.mark.parametrize(("install", "check_mode"), [(False, False), (True, True)])
def test_without_consent_the_package_is_only_named(tmp_path, monkeypatch, install, check_mode):
    monkeypatch.setattr(Program, "find", lambda _: None)
    host = Distribution(tmp_path, "dnf")
    found = tools.check_workloads(host, [{"name": "fio"}, {"name": "postmark"}, {"name": "pipe"}], install, check_mode)
    assert host.commands == []
    assert found["changed"] == install
    assert found["workloads"]["fio"] == {
        "options": {},
        "problem": "This host lacks fio. Install fio.",
        "packages": ["fio"],
    }
    assert "No package" in found["workloads"]["postmark"]["problem"]
    assert found["workloads"]["pipe"]["problem"] is None
