# SPDX-License-Identifier: GPL-3.0-or-later
"""The last lines of a run: what the operator does next, as a command. One that would change hosts is a preview.

Of the run's own command line it repeats only the hosts and the files of variables, since the rest may hold secrets.
"""

import itertools
import json
import shlex
from pathlib import Path

from ..._inputs.files import COLLECTION
from ..._model.report import Report
from ..._model.settings import Playbook
from ..._report.files import POLICY_FILE
from ..._report.render.draft import DRAFT_FILE
from ..._report.wording import count, listing
from ..bridge import awx
from ..bridge.awx_words import is_thrown_away
from ..context import HostContext
from ..inputs import given_values

_TEMPLATES: dict[Playbook, str] = {"audit": "audit", "enforce": "preview", "restore": "restore", "ab": "experiment"}
_PREVIEW = ("--check", "--diff")


def after_audit(first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
    if not any(host["read_in"] for host in report["hosts"].values()):
        return []
    if first.settings["draft_policy"]:
        if is_thrown_away(first):
            return []
        policy = option("policy", _short(first.run.folder / DRAFT_FILE))
        return _command(first, "Next, review the draft, and check the hosts against it", "audit", policy)
    if not report["policy"]:
        return _again("to draft a policy that holds these hosts to their state", option("draft_policy", "true"))
    if fixable := report["policy"]["fixable"]:
        purpose = f"Next, preview the change that would fix findings on {count(len(fixable), 'host')}"
        return _command(first, purpose, "enforce", *_PREVIEW, *_same_policy(first, hosts))
    if report["policy"]["failing"]:
        return ["Next, see to what is listed above, which enforcement cannot fix, and run the same command again."]
    return []


def after_experiment(first: HostContext, report: Report) -> list[str]:
    if any(one["profile"] for one in report["recommendations"]):
        if is_thrown_away(first):
            return []
        policy = option("policy", _short(first.run.folder / POLICY_FILE))
        return _command(first, "Next, if you accept the recommendation, preview it", "enforce", *_PREVIEW, policy)
    rows = [row for row in report["comparisons"] if row["primary"] and row["category"] != "control"]
    rows = [row for row in rows if row["scope"] == "cohort"] or rows
    if not rows or first.run.playbook != "ab" or any(one["design"] == "crossover" for one in report["cohorts"]):
        return []
    if all(row["verdict"] in ("inconclusive", "unreplicated") for row in rows):
        rounds = max(max(row.get("boots", [1])) for row in report["comparisons"])
        return _again("for a narrower interval", option("boots_per_profile", str(max(4, 2 * rounds))))
    if not first.settings["study"] and any(row["verdict"] == "faster" for row in rows):
        purpose = "Next, to learn what each mitigation costs, plan this study"
        return _command(first, purpose, "ab", "--check", option("study", "attribution"))
    return []


def after_self_test(report: Report) -> list[str]:
    has_passed = any(host["status"] == "audited" and host["restored"] for host in report["hosts"].values())
    return ["Next, to measure, run the same command without mitigation_self_test."] if has_passed else []


def after_measurement(first: HostContext, report: Report) -> list[str]:
    if report["baseline"] or not report["measurement"] or is_thrown_away(first):
        return []
    return _again("after an update, to learn what it cost", option("baseline", _short(first.run.folder)))


def after_enforcement(first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
    results = {report["hosts"][host.name]["change"] for host in hosts}
    if not results & {"applied", "staged"}:
        return []
    purpose = "Next, " + ("once the hosts have rebooted, audit them" if "staged" in results else "audit the hosts")
    return _command(first, purpose, "audit", "--become", *_same_policy(first, hosts))


def after_rollback(first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
    if not {report["hosts"][host.name]["change"] for host in hosts} & {"applied", "staged"}:
        return []
    purpose = "Next, correct the policy, and preview it on the hosts that are now held"
    return _command(first, purpose, "enforce", *_PREVIEW, option("policy", "POLICY"), option("release_hold", "true"))


def after_trouble(first: HostContext, hosts: list[HostContext]) -> list[str]:
    """For a run that answers for these hosts. Bringing one back is no preview, since its reboot had consent."""
    if left := [host for host in hosts if host.history.left]:
        is_drained = any("drained" in host.history.left for host in left)
        hooks = ", with your hooks" if is_drained or first.run.design == "crossover" else ""
        options = [option("resume", first.run.id), *[option("reboot_ok", "true")] * first.consent]
        names = [host.name for host in left]
        purpose = f"To bring back {listing(names)}{hooks}, and do no more"
        return _command(first, purpose, "restore", *options, limit=",".join(names))
    return []


def option(name: str, value: str) -> str:
    """Ansible splits NAME=VALUE at spaces, but not JSON."""
    name = f"mitigation_{name}"
    return f"-e {name}={value}" if shlex.quote(value) == value else f"-e {shlex.quote(json.dumps({name: value}))}"


def _again(purpose: str, added: str) -> list[str]:
    return [f"Next, {purpose}, run the same command with {added}"]


def _command(first: HostContext, purpose: str, playbook: Playbook, *options: str, limit: str = "") -> list[str]:
    variables, pattern = first.ansible.variables, first.settings["hosts"]
    if awx.is_awx(variables):
        answers = " ".join(one for one in options if one.startswith("-e "))
        return [f"{purpose}: launch 'Mitigations - {_TEMPLATES[playbook]}'{' with ' * bool(answers)}{answers}"]
    sources = variables.get("ansible_inventory_sources") if first.ansible.inventory_was_given() else None
    # Only an audit takes this machine when it has no inventory.
    sources = sources or ([] if playbook == "audit" else ["INVENTORY"])
    words = ["ansible-playbook", *(f"-i {shlex.quote(_short(source))}" for source in sources), _playbook(playbook)]
    if limit := limit or variables.get("ansible_limit") or "":
        words.append(f"--limit {shlex.quote(limit)}")
    given = itertools.pairwise(first.ansible.command_line())
    words += [f"-e {shlex.quote(value)}" for flag, value in given if flag == "-e" and value.startswith("@")]
    if pattern != "all":
        words.append(option("hosts", pattern if isinstance(pattern, str) else ",".join(pattern)))
    return [f"{purpose}:", f"  {' '.join([*words, *options])}"]


def _playbook(name: Playbook) -> str:
    if COLLECTION.parent.parent.name == "ansible_collections":
        return f"specfleet.mitigations.mitigation_{name}"
    return shlex.quote(_short(COLLECTION / f"playbooks/mitigation_{name}.yml"))


def _short(path: Path | str) -> str:
    """An inventory may also be a list of names."""
    return str(Path(path).relative_to(Path.cwd()) if Path(path).is_relative_to(Path.cwd()) else path)


def _same_policy(first: HostContext, hosts: list[HostContext]) -> list[str]:
    """Not where hosts have policies of their own, which -e would override."""
    given = given_values(first, ["policy"]).get("policy")
    distinct = {id(host.settings): host.settings["policy"] for host in hosts}.values()
    is_general = all(policy == first.settings["policy"] for policy in distinct)
    return [option("policy", given)] if isinstance(given, str) and "\n" not in given and is_general else []
