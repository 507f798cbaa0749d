# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes the collection's own playbooks and task files in order, as Ansible's linear strategy would.

It knows only the keywords that they use, and refuses any other action. What real Ansible does with failures, tags and
hooks is left to the integration tests.
"""

import functools
import os
import re

import jinja2
import yaml
from jinja2.nativetypes import NativeEnvironment

from tests.support.playbooks import ROOT


class _Undefined(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """As in Ansible, `a.b.c | default(…)` works without `b`."""


_JINJA = NativeEnvironment(undefined=_Undefined)
_JINJA.tests["exists"] = os.path.exists


class EndPlay(Exception):
    pass


class EndBatch(Exception):
    pass


@functools.cache
def _load(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)


def _plays(path, scope):
    for play in _load(path):
        if imported := play.get("ansible.builtin.import_playbook"):
            yield from _plays(path.parent / imported, play.get("vars", {}) | scope)
        else:
            yield play, scope, path.parent


@functools.cache
def _compiled(expression):
    return _JINJA.compile_expression(expression, undefined_to_none=False)


def _evaluate(value, variables):
    if isinstance(value, dict):
        return {key: _evaluate(item, variables) for key, item in value.items()}
    whole = isinstance(value, str) and re.fullmatch(r"\{\{(.*)\}\}", value, re.DOTALL)
    if not whole:
        return value
    result = _compiled(whole[1])(variables)
    assert not isinstance(result, jinja2.Undefined), f"{value} is undefined"
    return result


class Interpreter:
    """`actions` has step(), hook(), variables(), batches() and side_by_side()."""

    def __init__(self, actions, hosts):
        self.actions = actions
        self.hosts = hosts
        self.failed = set()
        self._registered = {host: {} for host in hosts}
        self._batch = self._play_hosts = hosts

    def play_book(self, verb):
        name = verb if verb.startswith("awx_") else f"mitigation_{verb}"
        for play, scope, folder in _plays(ROOT / f"playbooks/{name}.yml", {}):
            batches = self._batches(play, scope)
            self._play_hosts = [host for batch in batches for host in batch]
            for batch in batches:
                self._batch = [host for host in batch if host not in self.failed]
                try:
                    self.failed |= self._tasks(play["tasks"], self._batch, scope, folder)
                except EndBatch:
                    continue
                except EndPlay:
                    break
                if self._batch and self.failed.issuperset(self._batch):
                    return

    def _batches(self, play, scope):
        wave = _evaluate(play["hosts"], scope | {"query": lambda _, term: term})
        return [self.hosts] if wave in ("targets", "controller", "localhost") else self.actions.batches(wave)

    def _variables(self, host, scope):
        magic = {"omit": None, "ansible_play_batch": self._batch, "ansible_play_hosts_all": self._play_hosts}
        variables = self.actions.variables(host) | magic | self._registered[host]
        for name, value in scope.items():
            variables[name] = _evaluate(value, variables)
        return variables

    def _tasks(self, tasks, hosts, scope, folder):
        """Returns the hosts that failed."""
        failed = set()
        for task in tasks:
            if left := [host for host in hosts if host not in failed]:
                failed |= self._task(task, left, scope | task.get("vars", {}), folder)
        return failed

    def _task(self, task, hosts, scope, folder):
        if "when" in task:
            hosts = [host for host in hosts if _compiled(task["when"])(self._variables(host, scope))]
        if "block" in task:
            failed = self._tasks(task["block"], hosts, scope, folder)
            if "rescue" in task:
                failed = self._tasks(task["rescue"], [host for host in hosts if host in failed], scope, folder)
            return failed | self._tasks(task.get("always", []), hosts, scope, folder)
        action = next(key for key in task if "." in key)
        run = getattr(self, "_" + action.rpartition(".")[2])
        if task.get("run_once") and hosts:
            failed = self._each_item(run, task, action, hosts[:1], scope, folder)
            for host in hosts if "register" in task else ():
                self._registered[host][task["register"]] = self._registered[hosts[0]].get(task["register"])
            return set(hosts) if failed else set()
        return self._each_item(run, task, action, hosts, scope, folder) if hosts else set()

    def _each_item(self, run, task, action, hosts, scope, folder):
        if "loop" not in task:
            return run(task, task[action], hosts, scope, folder)
        items = {host: _evaluate(task["loop"], self._variables(host, scope)) for host in hosts}
        failed = set()
        for place in range(max(map(len, items.values()))):
            alike = {}
            for host in (host for host in hosts if place < len(items[host]) and host not in failed):
                alike.setdefault(repr(items[host][place]), []).append(host)
            for same in alike.values():
                item = {task["loop_control"]["loop_var"]: items[same[0]][place]}
                failed |= run(task, task[action], same, scope | item, folder)
        return failed

    def _import_role(self, task, arguments, hosts, scope, folder):
        folder = ROOT / "roles" / arguments["name"].rpartition(".")[2] / "tasks"
        return self._tasks(_load(folder / f"{arguments['tasks_from']}.yml"), hosts, scope, folder)

    def _import_tasks(self, task, name, hosts, scope, folder):
        return self._tasks(_load(folder / name), hosts, scope, (folder / name).parent)

    def _include_tasks(self, task, arguments, hosts, scope, folder):
        name, by_file = arguments if isinstance(arguments, str) else arguments["file"], {}
        for host in hosts:
            by_file.setdefault(_evaluate(name, self._variables(host, scope)), []).append(host)
        failed = set()
        for file, same in by_file.items():
            if os.path.isabs(file):
                failed |= {host for host in same if not self.actions.hook(host, file, self._variables(host, scope))}
            else:
                failed |= self._import_tasks(task, file, same, scope, folder)
        return failed

    def _mitigation_step(self, task, arguments, hosts, scope, folder):
        failed = set()
        for host in self.actions.side_by_side(hosts):
            variables = self._variables(host, scope)
            place = _evaluate(task.get("delegate_to", host), variables)
            result = self.actions.step(host, place, _evaluate(arguments, variables), variables)
            self._register(task, host, result)
            if result.get("unreachable") or (result.get("failed") and not task.get("ignore_errors")):
                failed.add(host)
        return failed

    def _meta(self, task, name, hosts, scope, folder):
        if name == "end_play":
            raise EndPlay
        if name == "end_batch":
            raise EndBatch
        assert name in ("clear_host_errors", "flush_handlers", "noop"), name
        return set()

    def _register(self, task, host, result):
        if "register" in task:
            self._registered[host][task["register"]] = result

    def _copy(self, *_):
        raise AssertionError("Delivery needs real Ansible.")

    _file = _copy
