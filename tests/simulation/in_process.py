# SPDX-License-Identifier: GPL-3.0-or-later
"""The real steps and modules on simulated hosts, without Ansible's processes, on a clock that never has to wait."""

import contextlib
import fnmatch
import importlib
import io
import json
import shutil
import tempfile
import time
import types
from pathlib import Path
from unittest import mock

from ansible.module_utils.testing import patch_module_args
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.bridge.command_line import command_line
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.bridge.trouble import note_trouble
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.context import HostContext, Unreachable
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.rollout.waves import batches_of
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.scratch import Scratch
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.steps import take

from tests.simulation.fleet import Fleet
from tests.simulation.interpreter import Interpreter
from tests.simulation.kernel import Kernel
from tests.support.playbooks import Finished

PLUGINS = "ansible_collections.specfleet.mitigations.plugins"


class Killed(BaseException):
    """The controller is gone, and nothing of it gets to tidy up."""


class QuickFleet(Fleet):
    """Its run() takes milliseconds. The methods that a fault can strike are there to be overridden."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.waited = 0.0
        self.artifacts = {}
        self.failing_hooks = {}
        self.hook_calls = {name: [] for name in self}
        self.groups = {name: ["fleet"] for name in self}

    def run(self, verb, folder="run", limit=None, check=False, forks=5, extra=None, **variables):
        """`extra` has variables by their whole names. The run leaves what it publishes in `artifacts`."""
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        given = {"output_dir": self.folder / folder} | variables
        given = {f"mitigation_{name}": value for name, value in given.items()} | (extra or {})
        controller = _Controller(self, Scratch(scratch), given, check, forks)
        self.artifacts = {}
        interpreter = Interpreter(controller, ["localhost"] if verb in ("report", "awx_wait") else limit or list(self))
        try:
            with self._own_clock():
                interpreter.play_book(verb)
            status = 2 if interpreter.failed else 0
        except Killed:
            status = -9
        shutil.rmtree(scratch)
        return Finished(status, "\n".join(controller.output), self.folder / folder)

    @contextlib.contextmanager
    def _own_clock(self):
        wall, monotonic = time.time, time.monotonic
        clock = {"time": lambda: wall() + self.waited, "monotonic": lambda: monotonic() + self.waited}
        with mock.patch.multiple(time, sleep=self.wait, **clock), mock.patch("os.fsync", lambda __: None):
            yield

    def wait(self, seconds):
        self.waited += seconds

    def hook_file(self, name, file, boot):
        return self.hook(name, Path(file).stem, boot)

    def hook(self, name, hook, boot):
        """Returns whether it passed. `failing_hooks` maps a hook to a function of the host's name and the boot."""
        self.hook_calls[name].append(f"{hook} {boot['purpose']}" if hook == "health" else hook)
        return not self.failing_hooks.get(hook, lambda *_: False)(name, boot)

    def reboot(self, name, by_kexec=False):
        self[name].reboot(by_kexec)

    def tree(self, name):
        return Kernel(str(self[name].root))

    def execute(self, name, module, arguments):
        host = self[name]
        if host.faults.get("down"):
            raise Unreachable("ssh: connect to host: Connection timed out")
        host.note_call(module)
        code = importlib.import_module(f"{PLUGINS}.modules.{module}")
        replaced = {"Host": lambda *_: self.tree(name)}
        if module == "benchmark":
            replaced["measure"] = lambda workload, options, runs, *_: self.measure(name, options, runs)
        printed = io.StringIO()
        with (
            patch_module_args(arguments | {"_ansible_no_log": True}),
            mock.patch.multiple(code, **replaced),
            contextlib.redirect_stdout(printed),
            contextlib.suppress(SystemExit),
        ):
            code.main()
        return json.loads(printed.getvalue())

    def measure(self, name, options, runs):
        """In place of running a workload. The command `false` fails."""
        if options.get("command") == "false":
            return {"error": "The command failed with status 1.", "output": ""}
        host = self[name]
        score = (130 if "mitigations=off" in host.line.split() else 100) + len(host.boots) % 3 / 10
        metric = {"name": "score", "unit": "", "better": "higher", "primary": True, "values": [score] * runs}
        return {"metrics": [metric], "tool": "", "category": "application", "tool_version": "", "notes": []}


class _Controller:
    def __init__(self, fleet, scratch, given, check, forks):
        self.fleet, self.scratch, self.check, self.output = fleet, scratch, check, []
        self._inventory = json.loads(fleet.inventory.read_text())["fleet"]
        self.given = json.dumps(given, default=str)
        self._extra = json.loads(self.given)
        self._extra |= {
            "ansible_forks": forks,
            "ansible_version": {"full": "simulated"},
            "groups": {"all": list(fleet)},
            "query": lambda *_: list(fleet),
        }
        self._extra["hostvars"] = {host: self._own_values(host) for host in fleet}
        scratch.callback_is_loaded.put(True)

    def variables(self, host):
        own = {"inventory_hostname": host, "group_names": self.fleet.groups.get(host, [])}
        return self._own_values(host) | own

    def _own_values(self, host):
        return self._inventory["vars"] | self._inventory["hosts"].get(host, {}) | self._extra

    def batches(self, wave):
        return batches_of(Scratch(self.scratch.folder), wave)

    def side_by_side(self, hosts):
        """As many hosts as there are forks start at the same time, and the clock goes on from the slowest."""
        fleet, forks = self.fleet, self._extra["ansible_forks"]
        for first in range(0, len(hosts), forks):
            start = end = fleet.waited
            for host in hosts[first : first + forks]:
                fleet.waited = start
                yield host
                end = max(end, fleet.waited)
            fleet.waited = end

    def step(self, host, place, arguments, variables):
        context = HostContext(_Ansible(self, place, variables), Scratch(self.scratch.folder), host)
        result = json.loads(json.dumps(take(context, **arguments)))
        self.fleet.artifacts |= result.get("ansible_stats", {}).get("data", {})
        self.output += [result[key] for key in ("msg", "reason", "mitigation_summary") if key in result]
        return result

    def hook(self, host, file, variables):
        hook = Path(file).stem
        passed = self.fleet.hook_file(host, file, variables["mitigation_boot"])
        if not passed:
            task = types.SimpleNamespace(name=f"{hook} task")
            note_trouble(self.scratch, host, task, {"msg": f"{hook} says no"}, unreachable=False)
        return passed


class _Ansible:
    """What the bridge is to a real run."""

    task_timeout = 0

    def __init__(self, controller, place, variables):
        self._controller, self._place = controller, place
        self.variables, self.check_mode = variables, controller.check

    def template(self, value):
        return value

    def execute(self, module, arguments, as_login=False):
        return self._controller.fleet.execute(self._place, module.rpartition(".")[2], arguments)

    def reboot(self, command, timeout):
        fleet, host = self._controller.fleet, self._place
        if not fleet[host].faults.get("down"):
            fleet.reboot(host, by_kexec="kexec" in (command or ""))
        if fleet[host].faults.get("down"):
            fleet.wait(timeout)
            return "Timed out waiting for last boot time check"
        return ""

    def as_task(self, seconds):
        """Nothing here takes time, and a crash should fail the test."""
        return contextlib.nullcontext()

    def say(self, text):
        self._controller.output.append(text)

    def warn(self, text):
        self._controller.output.append(f"[WARNING]: {text}")

    def inventory_was_given(self):
        return True

    def command_line(self):
        options = {"inventory": ["hosts"], "args": ["site.yml"], "forks": self.variables["ansible_forks"]}
        return command_line(options | {"extra_vars": [self._controller.given]}, True)

    def check_hook(self, path):
        return False

    def hosts_matching(self, patterns):
        """Only names and groups, with wildcards."""
        names = {host: [host, "all", *groups] for host, groups in self._controller.fleet.groups.items()}
        return [host for host in names if any(fnmatch.filter(names[host], pattern) for pattern in patterns)]

    def login(self):
        return self.variables.get("ansible_user")
