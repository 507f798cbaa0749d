# SPDX-License-Identifier: GPL-3.0-or-later
"""Hosts that are file trees, for running the real playbooks and modules through many faults in seconds.

The loaders are the models of tests/support/boot_trees.py, and the kernel answers as recorded lab boots did.
"""

import json
import re
import sys
from pathlib import Path

from tests.support import boot_trees, kernel_trees, kexec_trees, playbooks

MACHINE = "7.3 Skylake-Server"
HERE = Path(__file__).parent


class SimulatedHost:
    def __init__(self, root):
        self.root = Path(root)

    def _state(self):
        return json.loads((self.root / "run/simulation.json").read_text())

    def _update(self, **changes):
        # Replaced whole, since tests read it while a playbook runs.
        draft = boot_trees.write(self.root, "run/simulation.new", json.dumps(self._state() | changes))
        draft.replace(draft.with_suffix(".json"))

    def create(self, stack, line):
        boot_trees.BUILDERS.get(stack, stack)(self.root, line=line)
        (self.root / "run/systemd/system").mkdir(parents=True)
        boot_trees.write(self.root, "run/simulation.json", json.dumps({"boots": [], "calls": [], "faults": {}}))
        self._show_kernel()

    def inject(self, **faults):
        """panics_with: a token. ignores: a token. lost_at_boot, stray_output_at_boot: a boot's number, from 1.
        deaf_loader: one-shots are dropped. power_cut_in: a module's name and the boot's number. down: unreachable.
        kexec_crashes: no kernel that kexec starts comes up.
        """
        self._update(faults=faults)

    @property
    def faults(self):
        return self._state()["faults"]

    @property
    def boots(self):
        """The line of each boot since the host was created."""
        return self._state()["boots"]

    @property
    def loader_passes(self):
        return self._state().get("loader_passes", 0)

    @property
    def calls(self):
        """A [boot's number, module] for each module call."""
        return self._state()["calls"]

    @property
    def line(self):
        return boot_trees.read(self.root, "proc/cmdline").strip()

    @property
    def is_kept(self):
        return (self.root / "run/specfleet.kept").exists()

    @property
    def is_switched(self):
        """Whether any file that it was given says something else now."""
        given = self._state().get("given", {})
        return any(boot_trees.read(self.root, path.lstrip("/")).strip() != text for path, text in given.items())

    @property
    def in_trial(self):
        return ("specfleet.trial" in self.line and not self.is_kept) or self.is_switched

    def files(self):
        return boot_trees.snapshot(self.root)

    def give(self, files):
        """Files of the kernel's that it has from now on, and afresh at every boot."""
        self._update(given=self._state().get("given", {}) | files)
        self._show_kernel()

    def note_call(self, module):
        self._update(calls=[*self.calls, [len(self.boots), module]])

    def reboot(self, by_kexec=False):
        by_kexec = by_kexec and kexec_trees.is_loaded(self.root)
        line = kexec_trees.start_image(self.root) if by_kexec else boot_trees.boot(self.root)
        if (
            self.faults.get("kexec_crashes" if by_kexec else "deaf_loader")
            or self.faults.get("panics_with") in line.split()
        ):
            line, by_kexec = boot_trees.boot(self.root), False
        kexec_trees.forget_image(self.root)
        self._update(boots=[*self.boots, line], loader_passes=self.loader_passes + (not by_kexec))
        for file in (*self.root.glob("run/systemd/system/*"), *self.root.glob("run/specfleet[.-]*")):
            if file != self.root / boot_trees.ESPS:
                file.unlink()
        self._show_kernel()
        if self.faults.get("lost_at_boot") == len(self.boots):
            self.inject(down=True)

    def _show_kernel(self):
        tokens = [token for token in self.line.split() if token != self.faults.get("ignores")]
        known = [line for line in kernel_trees.RECORDED[MACHINE]["changes"] if set(line.split()) <= set(tokens)]
        files = kernel_trees.host_files(MACHINE, max(known, key=len, default=""))
        given = {path: f"{text}\n" for path, text in self._state().get("given", {}).items()}
        del files["/proc/cmdline"], files["/proc/sys/kernel/osrelease"]
        kernel_trees.write_tree(self.root, files | {"/proc/uptime": "20.00 15.00\n"} | given)


class Fleet(dict):
    """Simulated hosts by name, with their inventory."""

    def __init__(self, folder, *names, stack="debian_grub", line=boot_trees.LINE, variables=None):
        """`stack` and `line` may also be mappings by host, as `variables` is."""
        super().__init__({name: SimulatedHost(Path(folder, "hosts", name)) for name in names})
        self.folder = Path(folder)
        self.inventory = self.folder / "inventory.json"
        hosts = {}
        for name, host in self.items():
            host.create(*(value[name] if isinstance(value, dict) else value for value in (stack, line)))
            hosts[name] = {"simulated_root": str(host.root)} | (variables or {}).get(name, {})
        shared = {
            "ansible_connection": "simulated",
            "ansible_become": False,
            "ansible_python_interpreter": sys.executable,
            "mitigation_settle_seconds": 0,
            "mitigation_soak_seconds": 0,
            "mitigation_reboot_timeout": 10,
            "mitigation_runs_per_boot": 3,
            "mitigation_workloads": [WORKLOAD],
        }
        self.inventory.write_text(json.dumps({"fleet": {"hosts": hosts, "vars": shared}}))

    def start(self, verb, *options, folder="run", **variables):
        return playbooks.Running(verb, self.inventory, self.folder / folder, *options, env=ENVIRONMENT, **variables)

    def run(self, verb, *options, folder="run", env=None, **variables):
        environment = ENVIRONMENT | (env or {})
        return playbooks.run(verb, self.inventory, self.folder / folder, *options, env=environment, **variables)


ENVIRONMENT = {"ANSIBLE_CONNECTION_PLUGINS": str(HERE / "connection_plugins")}

# A score near 100, or near 130 with mitigations off, which differs a little from boot to boot.
WORKLOAD = {
    "name": "command",
    "label": "shop",
    "command": "cd $SIMULATED_ROOT/proc; base=100; grep -q mitigations=off cmdline && base=130; "
    "echo score $base.$(tr -dc 0-9 <sys/kernel/random/boot_id | cut -c1-4)",
    "metrics": [{"name": "score", "regex": "score ([0-9.]+)", "better": "higher"}],
}


def hooks(folder, failing=None):
    """The three hooks, which print each call. `failing` maps a hook to the condition it fails on."""
    variables = {}
    for hook in ("drain", "health", "undrain"):
        entry = f"{{{{ inventory_hostname }}}} {hook}" + (" {{ mitigation_boot.purpose }}" if hook == "health" else "")
        tasks = [{"ansible.builtin.debug": {"msg": f"hook {entry}"}}]
        if hook in (failing or {}):
            tasks.append({"ansible.builtin.fail": {"msg": f"{hook} says no"}, "when": failing[hook]})
        variables[f"{hook}_tasks"] = boot_trees.write(folder, f"{hook}.yml", json.dumps(tasks))
    return variables


def hook_calls(done, host):
    return re.findall(rf'"msg": "hook {host} (.*)"', done.output)
