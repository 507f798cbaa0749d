# SPDX-License-Identifier: GPL-3.0-or-later
"""draft-policy.yml, which holds each kind of host to what it has today. It needs more facts than a report keeps."""

from collections.abc import Iterator, Sequence

from ....module_utils._errors import MitigationError
from ....module_utils._kernel.catalogue import Catalogue
from ....module_utils._trial.running import trial_nonce
from ..._model.records import IN_TRIAL_NOTE, FactsRecord, last_of
from ..._model.report import Report
from ..._policy.draft.holding import holding_of, likeness
from ..._policy.draft.rules import DraftRule, LikeHosts, can_be_named, draft_rules
from ..._policy.draft.writer import comment, policy_yaml
from ..._policy.judge import known_lines
from ..._policy.read.load import load_policy
from ..model import collected
from ..read.disclosure import without_secrets
from ..read.inputs import Inputs
from ..read.judgement import read_again
from ..wording import count, listing

DRAFT_FILE = "draft-policy.yml"
_MOST_NAMES = 20
_ABOUT = (
    "A draft from an audit, which nobody has approved. It holds each kind of host to what it has today: the hosts pass "
    "it, enforcing it changes nothing, and a host that gets worse fails. A new host must meet the first rule for its "
    "CPU, and fails if there is none. A flaw that is required as partial or any is open today, or its state is unknown."
)
_REVIEW = (
    "REVIEW FIRST. These protections are switched off, and the draft accepts that, on new hosts with the same CPU too. "
    "To end one, put its parameter under forbid and its flaws under require. Enforcing the draft does remove one that "
    "an earlier enforcement added."
)


def draft_policy(records: Inputs, report: Report, catalogue: Catalogue) -> str:
    fleet: dict[str, LikeHosts] = {}
    gaps: list[tuple[str, str]] = []
    for name, own in records.by_host(records.host_names()):
        run = report["hosts"][name]["read_in"]
        reading = last_of(without_secrets([one for one in own if one["run"] == run]), FactsRecord)
        if not reading:
            gaps.append(("Left out, since they could not be read", name))
            continue
        facts, boot = reading["facts"], reading.get("boot")
        if IN_TRIAL_NOTE in reading.get("warnings", ()) or trial_nonce(facts["kernel"]["cmdline"] or "") is not None:
            gaps.append(("Left out, since they are in a trial", name))
            continue
        if "default" not in known_lines(boot):
            gaps.append(("Later boots are not considered, since the boot files need root or are not supported", name))
        if not can_be_named(name):
            gaps.append(("Held only to the rule for their CPU, since a policy cannot take their names", name))
        key = likeness(facts, boot, catalogue)
        if key not in fleet:
            fleet[key] = LikeHosts(facts, holding_of(read_again(facts, {}, catalogue), boot, catalogue), [])
        fleet[key].hosts.append(name)
    rules = draft_rules(list(fleet.values()), catalogue)
    heading = (
        [_ABOUT, "", *_to_review(list(fleet.values()))] if rules else ["No host could be used, so no host passes this."]
    )
    for gap, names in collected(gaps).items():
        heading += ["", f"{gap}: {listing(names, _MOST_NAMES)}."]
    text = policy_yaml(heading, [rule.keys for rule in rules], list(map(_remark, rules)))
    try:
        load_policy(text, catalogue)
    except MitigationError as error:
        return comment(f"This draft cannot be used as it is. Draft one for each part of the fleet. {error}") + text
    return text


def _to_review(fleet: Sequence[LikeHosts]) -> Iterator[str]:
    hosts = collected((text, host) for one in fleet for text in one.holding.to_review for host in one.hosts)
    yield _REVIEW if hosts else "No protection is switched off on the hosts that were read."
    for text, names in sorted(hosts.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        yield f"- {text} On {count(len(names), 'host')}: {listing(sorted(names), _MOST_NAMES)}."


def _remark(rule: DraftRule) -> str:
    if rule.is_for_kind:
        return f"{count(len(rule.hosts), 'host')}: {listing(rule.hosts)}."
    return "These have more than the others with their CPU."
