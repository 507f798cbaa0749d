# SPDX-License-Identifier: GPL-3.0-or-later
"""Connects Ansible to a simulated host. It never passes a command to a shell, so nothing can reboot this machine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))

from tests.simulation.fleet import HERE, SimulatedHost

DOCUMENTATION = """
name: simulated
short_description: A file tree that stands for a host
options:
  root:
    description: The top of the tree.
    vars:
      - name: simulated_root
  connection_timeout:
    description: Set by the reboot task.
"""

# What the reboot task asks of the setup and find modules.
_CANNED = {
    "setup": {
        "ansible_facts": {
            "ansible_distribution": "Debian",
            "ansible_distribution_version": "12",
            "ansible_os_family": "Debian",
        }
    },
    "find": {"files": [{"path": "/sbin/shutdown"}]},
}


class Connection(ConnectionBase):
    transport = "simulated"
    has_pipelining = True
    always_pipeline_modules = True

    def _connect(self):
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        host = SimulatedHost(self.get_option("root"))
        if host.faults.get("down"):
            raise AnsibleConnectionFailure("ssh: connect to host: Connection timed out")
        if in_data:
            return self._run_module(host, in_data)
        if "/sbin/shutdown" in cmd or "systemctl kexec" in cmd:
            if host.faults.get("stray_output_at_boot") == len(host.boots) + 1:
                host.inject(shutting_down=True)
            else:
                host.reboot(by_kexec="kexec" in cmd)
            return 0, b"", b""
        if "boot_id" in cmd:
            stray = b"System is going down.\n" if host.faults.get("shutting_down") else b""
            return 0, stray + (host.root / "proc/sys/kernel/random/boot_id").read_bytes(), b""
        if "whoami" in cmd:
            return 0, b"root\n", b""
        raise AnsibleError(f"A simulated host cannot run: {cmd}")

    def _run_module(self, host, payload):
        module = re.search(rb"(?:mod_name|module_fqn)='[\w.]*\.modules\.(\w+)'", payload)[1].decode()
        if module in _CANNED:
            return 0, json.dumps(_CANNED[module]).encode(), b""
        host.note_call(module)
        if host.faults.get("power_cut_in") == [module, len(host.boots)]:
            host.inject()
            host.reboot()
            raise AnsibleConnectionFailure("Connection reset by peer")
        python = os.environ.get("SPECFLEET_HOST_PYTHON", sys.executable)
        command = [python, str(HERE / "in_tree.py"), str(host.root)]
        done = subprocess.run(
            command,
            input=payload,
            capture_output=True,
            check=False,
            env=os.environ | {"SIMULATED_ROOT": str(host.root)},
        )
        if host.faults.get("shutting_down"):
            host.inject()
            host.reboot()
        return done.returncode, done.stdout, done.stderr

    def put_file(self, in_path, out_path):
        raise AnsibleError("A simulated host takes no files.")

    def fetch_file(self, in_path, out_path):
        raise AnsibleError("A simulated host gives no files.")

    def reset(self):
        pass

    def close(self):
        pass
