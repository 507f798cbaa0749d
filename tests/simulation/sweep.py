# SPDX-License-Identifier: GPL-3.0-or-later
"""One case of the fault sweep: a run, a fault, a recovery, and what must hold after each. A seed decides them all."""

import functools
import random
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from ansible_collections.specfleet.mitigations.plugins.module_utils._trial import run_time
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run import reserve

from tests.simulation.faults import ADMINS_TOKEN, MOMENTS, Fault, FaultyFleet
from tests.simulation.fleet import hooks
from tests.simulation.kernel import WITH_SMT
from tests.simulation.traffic import ServingFleet, crossover
from tests.support import boot_trees, kernel_trees, kexec_trees, playbooks

VERBS = ("ab", "enforce", "rollback")
STACKS = ("debian_grub", "el9", "systemd_boot")
_PLAIN = frozenset(boot_trees.LINE.split())
_ENFORCED = _PLAIN | {"pti=on"}
# A letter for each host, and how many go at once.
_FLEETS = (("a", 1), ("a", 1), ("ab", 1), ("ab", 2))
_RACK = "ab"
_STATE = "var/lib/specfleet"
# Where an enforced line is kept, and what a rollback needs.
_MAY_STAY = {"etc/default/grub.d/zz-specfleet.cfg", f"{_STATE}/boot/template.json", f"{_STATE}/enforcement.json"}
_MAY_STAY |= {f"{_STATE}/approval.json"}
_LEAK_GUARD = f"{_STATE}/boot/trial.json"


@dataclass(frozen=True)
class Scenario:
    verb: str
    stack: str
    hosts: str
    serial: int
    has_hooks: bool
    by_kexec: bool
    # Under a digest, and with the second host keeping its trial.
    is_lean: bool
    # No line changes: the policy needs a kernel that is installed.
    activates: bool
    # Two of three hosts share a rack, there is a deadline, and the first drain of the canary is refused.
    is_racked: bool
    at_run_time: bool
    # Four hosts serve in their trials.
    is_crossover: bool = False


def _prepare(scenario, folder):
    """The fleet, and the variables of the run that the fault will strike."""
    racks = {name: {"mitigation_failure_domains": "rack"} for name in _RACK if scenario.is_racked}
    kind = ServingFleet if scenario.is_crossover else FaultyFleet
    fleet = kind(folder, *scenario.hosts, stack=scenario.stack, variables=racks)
    common = {"reboot_ok": True, "serial": scenario.serial} | (hooks(folder) if scenario.has_hooks else {})
    method = {"boot_method": "kexec"} if scenario.by_kexec else {}
    for host in fleet.values() if scenario.by_kexec else ():
        kexec_trees.take_one_shots_away(host.root)
    if scenario.at_run_time:
        method = {"study": "smt_run_time"}
        for host in fleet.values():
            host.give(WITH_SMT)
    enforcing = {"policy": {"rules": [{"name": "isolation", "parameters": ["pti=on"]}]}, "soak_seconds": 60}
    if scenario.activates:
        enforcing["policy"] = {"rules": [{"name": "isolation", "require": "meltdown"}]}
        for host in fleet.values():
            (host.root / kernel_trees.STATUS.lstrip("/") / "meltdown").unlink()
            boot_trees.install_kernel(host.root, "6.13.0-amd64")
    if scenario.verb == "rollback":
        fleet.run("enforce", folder="earlier", reboot_ok=True, **enforcing, **method).succeeded()
    own = {"ab": {"boots_per_profile": 1}, "enforce": enforcing, "rollback": {"soak_seconds": 60}}
    variables = common | method | own[scenario.verb]
    if scenario.is_crossover:
        variables = common | crossover(folder, period_seconds=200)
    if scenario.is_racked:
        variables |= {"canaries": "a", "deadline": "9h"}
        fleet.rack = set(_RACK)
        earlier = fleet.hook_calls["a"].count("drain")
        fleet.failing_hooks["drain"] = lambda name, _: (
            name == "a" and fleet.hook_calls["a"].count("drain") == earlier + 1
        )
    if scenario.is_lean:
        preview = fleet.run(scenario.verb, folder="preview/run", check=True, **variables).succeeded()
        variables |= {"keep_trial": True, "digest": preview.records(kind="digest")[0]["digest"]}
    return fleet, common, variables


@functools.cache
def _moments(scenario):
    with tempfile.TemporaryDirectory() as folder:
        fleet, _, variables = _prepare(scenario, Path(folder))
        fleet.run_with(None, scenario.verb, **variables).succeeded()
        return fleet.moments


def draw(seed):
    dice = random.Random(seed)
    at_run_time = VERBS[seed % 3] == "ab" and seed // 9 % 4 == 1
    kind = dice.choice([kind for kind in MOMENTS if at_run_time or kind != "stuck_switch"])
    has_hooks = kind == "failing_hook" or dice.random() < 0.8
    verb, way, (hosts, serial) = VERBS[seed % 3], seed // 9 % 4, dice.choice(_FLEETS)
    is_lean, activates = verb != "ab" and way == 1, verb == "enforce" and seed // 9 % 8 == 2
    hosts = "ab" if is_lean else hosts
    if is_racked := seed // 9 % 8 == 6:
        hosts, serial, has_hooks = "abc", 2, True
    stack = STACKS[seed // 3 % 3]
    stack = "debian_on_raid1" if (stack, way) == ("debian_grub", 2) else stack
    scenario = Scenario(verb, stack, hosts, serial, has_hooks, way == 3, is_lean, activates, is_racked, at_run_time)
    if verb == "ab" and seed // 9 % 16 == 8:
        scenario = replace(scenario, hosts="abcd", has_hooks=True, is_crossover=True)
    chances = sum(moment in MOMENTS[kind] for moment in _moments(scenario))
    return scenario, Fault(kind, dice.randrange(chances), dice.random() < 0.5), dice


def run_case(seed):
    """Raises AssertionError if anything does not hold."""
    # Only the size of the reserve is not the real one, since nothing here has a disk that fills.
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(reserve, "_BYTES", 1):
        Case(*draw(seed), Path(folder)).play()


class Case:
    def __init__(self, scenario, fault, dice, folder):
        self.verb, self.fault, self.dice, self.folder = scenario.verb, fault, dice, folder
        self.fleet, self.common, self.variables = _prepare(scenario, folder)
        self.old = _ENFORCED if self.verb == "rollback" else _PLAIN
        self.new = _ENFORCED if self.verb == "enforce" and not scenario.activates else _PLAIN
        self.files = {name: host.files() for name, host in self.fleet.items()}
        self.story = [f"{scenario}, {fault}"]
        # After these a run may not be resumed. A crossover's controls boot the default entry's kernel.
        self.spoilers = ("admin_edit", "kernel_update") if scenario.is_crossover else ("admin_edit",)
        self.at_once = scenario.serial if scenario.is_crossover else None

    def require(self, holds, complaint):
        assert holds, "\n".join([complaint, *self.story])

    def play(self):
        done = self.fleet.run_with(self.fault, self.verb, **self.variables)
        self.story.append(f"-- {self.verb}, status {done.status}, struck {self.fleet.victim}\n{done.output}")
        self.require(self.fleet.victim, "The fault never struck.")
        self.check(done)
        if self.at_once:
            # Only the way home may go past the limit, by one, and only beside the host that the fault has left out.
            limit = self.at_once + bool(done.status)
            self.require(self.fleet.most_out <= limit, f"{self.fleet.most_out} hosts were out of service at once.")
        if self.fault.kind == "admin_edit":
            # The change that remains is no longer the approved one.
            self.variables.pop("digest", None)
        if done.status or any(map(done.says, _UNFINISHED)):
            self.recover(done)
        for name in self.fleet:
            self.require_given_back(name)
        if self.verb != "ab":
            self.finish_the_change()
        self.require(not self.fleet.offences, " ".join(self.fleet.offences))

    def run(self, verb, **variables):
        done = self.fleet.run(verb, **variables)
        self.story.append(f"-- {verb}, status {done.status}\n{done.output}")
        self.require(done.status == 0, f"With the fault gone, {verb} failed.")
        if verb != "report":
            self.check(done)
        return done

    def check(self, done):
        """What must hold after any run."""
        reported = done.status != -9 and done.says("The report is")
        report = (done if reported else self.run("report", folder="rebuilt", inputs=done.folder)).report
        for name in self.fleet:
            left, told, line = self.left(name), report["hosts"][name], self.default_line(name)
            self.require(line in (self.old, self.new), f"{name} would boot {sorted(line)}.")
            self.require(name not in self.fleet.out_of_service or "drained" in left, f"{name} is drained unmarked.")
            self.require(done.status or not left, f"The job passed, and left {name} {left}.")
            self.require(left <= set(told["left"]), f"{name} is {left}, and the report says {told['left']}.")
            if reported and not self.fleet[name].faults.get("down") and self.fault.kind not in _UNWRITABLE:
                self.require(left == set(told["left"]), f"{name} is {left}, and the report says {told['left']}.")
                self.require("locked" not in left, f"The run ended, and {name} is still locked.")
            self.require(not (told["restored"] and "in_trial" in left), f"{name} is not restored.")
            for change in done.records(name, "change")[-1:]:
                expected = {"applied": self.new, "reverted": self.old}.get(change["result"], line)
                self.require(line == expected, f"{name} has {sorted(line)}, and the report says {change['result']}.")

    def recover(self, done):
        for host in self.fleet.values():
            host.inject()
        run, kept = done.records(kind="run")[0]["run"], {record["id"] for record in done.records()}
        named = {"resume": run}
        if self.dice.random() < 0.5:
            self.let_timers_fire()
            named = {}
        begun = done.records(kind="claimed")
        resumable = self.verb == "ab" and done.status and begun and self.fault.kind not in self.spoilers
        has_journals = any(host.root.glob(f"{_STATE}/run-*") for host in self.fleet.values())
        way = self.dice.choice(("restore", "restore elsewhere", "again", "again elsewhere"))
        if way == "again elsewhere" and resumable and has_journals and self.fault.kind == "killed_controller":
            self.resume_elsewhere(done, run)
        elif way.startswith("again") and resumable:
            self.run("ab", **self.variables)
            self.require(all(_is_measured(done, name) for name in self.fleet), "A host was never measured.")
        elif (
            way.startswith("again")
            and self.verb != "ab"
            and not any(self.left(one) - {"drained"} for one in self.fleet)
        ):
            self.run(self.verb, folder="again", **self.variables)
            return
        else:
            self.run("restore", folder="elsewhere" if "elsewhere" in way else "run", **self.common, **named)
        earlier = done.folder / "earlier" / run
        stored = {record["id"] for place in (done.folder, earlier) for record in playbooks.records(place)}
        self.require(kept <= stored, "A record was lost.")

    def resume_elsewhere(self, done, run):
        """As after an AWX job, whose folder is gone. Hosts keep their records until the report is written."""
        if (done.folder / "report.json").exists() or not any(self.journal(name) for name in self.fleet):
            self.run("restore", resume=run, **self.common)
            return
        resumed = self.run("ab", folder="elsewhere", resume=run, **self.variables)
        measured = {record["id"] for record in done.records(kind="measurement")}
        self.require(measured <= {record["id"] for record in resumed.records()}, "A measurement was lost.")

    def journal(self, name):
        return list(self.fleet[name].root.glob(f"{_STATE}/run-*"))

    def let_timers_fire(self):
        self.fleet.wait(86400)
        for name, host in self.fleet.items():
            if host.is_switched:
                units = {unit.suffix for unit in host.root.glob("run/systemd/system/specfleet-return*")}
                self.require(units == {".timer", ".service"}, "A switch has no timer.")
                run_time.undo(self.fleet.tree(name))
            if "specfleet-return.timer" in host.line and not host.is_kept:
                self.require("etc/systemd/system/specfleet-return.timer" in host.files(), "A trial has no timer.")
                host.reboot()

    def finish_the_change(self):
        """Whatever happened, the change can be completed, and an enforcement rolled back."""
        steps = [(self.verb, self.variables, self.new)]
        if self.verb == "enforce":
            steps = [
                *steps[: self.dice.choice((0, 1))],
                ("rollback", self.common | {"boot_method": self.variables.get("boot_method")}, self.old),
            ]
        for verb, variables, wanted in steps:
            self.new, self.old = wanted, (_PLAIN if wanted == _ENFORCED else _ENFORCED)
            self.run(verb, folder=f"finishing-{verb}", **variables)
            for name, host in self.fleet.items():
                found = (
                    _chosen(host.line.partition("specfleet.trial=")[0] if host.is_kept else host.line),
                    self.default_line(name),
                    self.default_line(name, after_update=True),
                )
                self.require(found == (wanted,) * 3, f"{name}'s running, default and future lines are {found}.")
                self.require_given_back(name)

    def require_given_back(self, name):
        files = self.fleet[name].files()
        traces = [path for path, content in files.items() if "specfleet" in path or b"specfleet.trial" in content]
        self.require(not self.left(name) and name not in self.fleet.out_of_service, f"{name} is not given back.")
        # A kept trial's leak guard stays until a run finds the host in another boot.
        guard = {_LEAK_GUARD} if self.fleet[name].is_kept or name in self.fleet.reset_while_kept else set()
        self.require(set(traces) <= _MAY_STAY | guard, f"{name} still has {traces}.")
        if self.verb == "ab" and self.fault.kind not in ("kernel_update", "admin_edit"):
            self.require(files == self.files[name], f"{name}'s files differ from before.")

    def left(self, name):
        host = self.fleet[name]
        armed = boot_trees.get_efi(host.root, "LoaderEntryOneShot") or boot_trees.get_grubenv(host.root).get(
            "next_entry"
        )
        armed = armed or "specfleet_flag=esp" in boot_trees.read(host.root, "boot/efi/specfleet.env")
        states = {
            "locked": (host.root / _STATE / "lock.json").exists(),
            "drained": (host.root / _STATE / "drained.json").exists(),
            "in_trial": host.in_trial or bool(armed) or kexec_trees.is_loaded(host.root),
        }
        return {state for state, holds in states.items() if holds}

    def default_line(self, name, after_update=False):
        """What a copy of the host boots once any one-shot is used up."""
        copy = self.folder / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        for part in ("boot", "etc", boot_trees.EFIVARS):
            if (self.fleet[name].root / part).exists():
                shutil.copytree(self.fleet[name].root / part, copy / part, symlinks=True)
        boot_trees.boot(copy)
        line = boot_trees.boot(copy)
        if after_update:
            boot_trees.install_kernel(copy, "6.14.2-amd64")
            line = boot_trees.boot(copy)
        is_edited = self.fault.kind == "admin_edit" and name == self.fleet.victim
        self.require(
            after_update or not is_edited or ADMINS_TOKEN in line, f"The administrator's edit on {name} is gone."
        )
        return _chosen(line)


_UNFINISHED = ("still has its copy of the records", "could not store the approval", "Left to do")
# After these a lock may not have been removable, or the records may not tell that it was.
_UNWRITABLE = ("io_error", "full_controller_disk")


def _chosen(line):
    generated = ("BOOT_IMAGE=", "initrd=", "root=", "ro", "systemd.machine_id=", ADMINS_TOKEN)
    return frozenset(token for token in line.split() if not token.startswith(generated))


def _is_measured(done, name):
    return done.report["hosts"][name]["status"] == "measured"
