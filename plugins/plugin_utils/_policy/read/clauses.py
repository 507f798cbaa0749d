# SPDX-License-Identifier: GPL-3.0-or-later
"""The clauses of rules and exceptions, each read into its one plain form."""

import re
from collections.abc import Container, Mapping
from itertools import pairwise
from typing import Literal, get_args

from ....module_utils import _cmdline as cmdline
from ....module_utils._convert import as_boolean, mapping, place, shown
from ....module_utils._errors import MitigationError, did_you_mean
from ....module_utils._kernel.catalogue import Catalogue
from ....module_utils._kernel.cves import fields_of
from ....module_utils._kernel.spelling import squeeze
from ....module_utils._secrets import mask
from ..._inputs import values
from ..._model.policy import RequiredState, Requirement, Rule

REQUIRABLE: tuple[RequiredState, ...] = get_args(RequiredState)

# These boot a host into something that is not its system, and a policy would make that permanent.
_STRANDING = re.compile(
    r"(root|init|rdinit|initrd|BOOT_IMAGE|rd\.break|break)(=.*)?|single|emergency|rescue|[sS016]"
    r"|(rd\.)?systemd\.unit=(rescue|emergency|poweroff|halt|reboot)\.target"
)
_SILENT_ON_SOME_CVES = ("spectre_v1", "spectre_v2", "l1tf")
_MOST_NAMES_TO_COMPARE = 100
_LONGEST_NAME_TO_COMPARE = 200


def _tokens(value: object, catalogue: Catalogue) -> list[str]:
    """A comma belongs to a value, unless a space or another name=value follows it."""
    tokens = []
    for token in catalogue.tokens(value):
        if mask(token) != token:
            raise MitigationError(
                f"{mask(token)} holds a password. Hosts never show theirs, so no policy can judge one. Leave it out."
            )
        name, equals, rest = token.partition("=")
        *flags, name = name.split(",")
        commas = r",(?=[\w.-]+=)|,$" if catalogue.is_mitigation(name) else ",$"
        tokens += flags + re.split(commas, name + equals + rest)
    return [token for token in tokens if token]


def _unambiguous(tokens: list[str], value: object, catalogue: Catalogue) -> list[str]:
    """In [mitigations=auto,nosmt] YAML sees two items, which mean something else."""
    for first, second in pairwise(tokens):
        joined = f"{first},{second}"
        if not catalogue.setting(joined) or (second == "nosmt" and not first.endswith(("=auto", "=full", "=flush"))):
            continue
        if second == "nosmt" and first not in values.listed(value):
            # Typed with a space, so it is clear, and in this order it stays clear as a list.
            return sorted(tokens, key=lambda token: token != "nosmt")
        raise MitigationError(
            f"'{first}' followed by '{second}' may be '{joined}', which YAML splits at the comma inside [ ]. "
            "If so, put it in quotes." + (" If you mean both, put nosmt first." if second == "nosmt" else "")
        )
    return tokens


def parameters(value: object, catalogue: Catalogue) -> list[str]:
    tokens = _unambiguous(_tokens(value, catalogue), value, catalogue)
    for token in tokens:
        if _STRANDING.fullmatch(token):
            raise MitigationError(f"'{token}' decides what a host boots into, and could strand it. Leave it out.")
    tokens = catalogue.validate(tokens)
    if repeated := [token for token in tokens if tokens.count(token) > 1]:
        raise MitigationError(f"'{repeated[0]}' is given twice, but a policy sets each parameter once. Keep one.")
    return tokens


def patterns(value: object, catalogue: Catalogue) -> list[str]:
    tokens = _unambiguous(_tokens(value, catalogue), value, catalogue)
    for token in tokens:
        _check_pattern(token, catalogue)
        if cmdline.name_of(token) in ("root", "BOOT_IMAGE", "initrd", "ro", "rw", "rootflags") and "=" not in token:
            raise MitigationError(f"A host may not boot without '{token}'. Leave it out.")
    return list(dict.fromkeys(tokens))


def _check_pattern(token: str, catalogue: Catalogue) -> None:
    """Besides whole tokens, a bare name and a modifier such as mitigations=no_user_kernel can be named."""
    name, __, value = token.partition("=")
    parameter = catalogue.parameters.get(cmdline.name_of(name))
    if parameter and (token == name or set(value.split(",")) <= set(parameter.modifiers)):
        return
    if problem := catalogue.problem(token):
        raise MitigationError(problem)
    if catalogue.is_mitigation(token) or "=" in token:
        return
    if token in catalogue.parameters["mitigations"].modifiers:
        raise MitigationError(f"'{token}' is a value, not a kernel parameter. Did you mean 'mitigations={token}'?")
    if flaws := catalogue.flaws_called(token):
        meant = f"require: {{{flaws[0]}: mitigated}}"
        raise MitigationError(f"'{token}' names a flaw, not a kernel parameter. Did you mean '{meant}'?")


def requirements(value: object, catalogue: Catalogue) -> dict[str, Requirement]:
    found: dict[str, Requirement] = {}
    for item in values.listed(value):
        pairs = item.items() if isinstance(item, Mapping) else [(word, "mitigated") for word in values.names(item, ",")]
        for key, wanted in pairs:
            word = values.sentence(key)
            if word.lower() in ("smt", "microcode"):
                raise MitigationError(f"'{word}' is a key of the rule itself. Move it beside 'require'.")
            if word.lower() in REQUIRABLE:
                raise MitigationError(f"'{word}' is a state, not a vulnerability. Did you mean 'all: {word}'?")
            names = ["all"] if word.lower() == "all" else _vulnerabilities(word, catalogue)
            with place(word):
                requirement = _requirement(wanted)
                if requirement["mechanism"] and names == ["all"]:
                    raise MitigationError("A mechanism belongs to one vulnerability. Name it in place of 'all'.")
                if requirement["mechanism"] and not catalogue.advisories.keys().isdisjoint(names):
                    raise MitigationError("It has no status file, and so no mechanism. Require a state.")
            for name in names:
                earlier = found.setdefault(name, requirement.copy())
                if (earlier["state"], earlier["mechanism"]) != (requirement["state"], requirement["mechanism"]):
                    raise MitigationError(f"'{word}' is {name}, which this rule already requires otherwise. Keep one.")
                if cves := [*earlier.get("cves", []), *requirement.get("cves", []), *_parts_of(name, word, catalogue)]:
                    earlier["cves"] = list(dict.fromkeys(cves))
    return found


def _parts_of(name: str, words: str, catalogue: Catalogue) -> list[str]:
    """The words that name one of several CVEs in a status file, which may say nothing of that one."""
    if name not in _SILENT_ON_SOME_CVES:
        return []
    flaw = catalogue.vulnerabilities[name]
    parts = {squeeze(part).removeprefix("cve"): part for part in (*flaw.cves, *flaw.names) if part != "spectre"}
    typed = (squeeze(word).removeprefix("cve") for word in (words, *words.split()))
    return [parts[word] for word in typed if word in parts]


def _vulnerabilities(words: str, catalogue: Catalogue) -> list[str]:
    """One name, which may have spaces in it, or several with spaces between."""
    one_by_one = (name for word in words.split(" ") for name in catalogue.find_vulnerabilities(word))
    return catalogue.flaws_called(words) or list(one_by_one)


def _requirement(value: object) -> Requirement:
    entry = mapping(value, ("state", "mechanism", "cves")) if isinstance(value, Mapping) else {"state": value}
    states = [_state(item) for item in values.listed(entry.get("state", "mitigated")) or [None]]
    state = max(states, key=("not_affected", "mitigated", "partial", "any").index)
    mechanism = [values.sentence(item) for item in values.listed(entry.get("mechanism"))]
    if mechanism and (state == "any" or not all(re.search(r"\w", item) for item in mechanism)):
        raise MitigationError("A mechanism needs words of the status line, and a state other than 'any'.")
    requirement: Requirement = {"state": state, "mechanism": mechanism}
    if cves := values.names(entry.get("cves"), ","):
        requirement["cves"] = cves
    return requirement


def _state(value: object) -> RequiredState:
    word = re.sub(r"[ -]", "_", str(value).strip().lower())
    if word in REQUIRABLE:
        return word
    hint = did_you_mean(word, REQUIRABLE) or " For a way of mitigating, write {mechanism: words of the status line}."
    if word in ("vulnerable", "unknown", "unreported") or as_boolean(word) is False:
        hint = " To demand nothing write 'any'; to accept a risk, add an exception."
    raise MitigationError(f"{shown(value)} is not a state to require.{hint} The states are {', '.join(REQUIRABLE)}.")


def smt(value: object) -> Literal["off"] | None:
    if value is None:
        return None
    if as_boolean(value) is not False and str(value).strip().lower() != "disabled":
        raise MitigationError("It can only be 'off'. To keep SMT on, write 'forbid: nosmt'.")
    return "off"


def microcode(value: object) -> str | dict[str, str] | None:
    if not isinstance(value, Mapping):
        return None if value is None else _revision(value)
    minimums: dict[str, str] = {}
    for key, revision in value.items():
        cpu = str(key).strip().lower()
        if not re.fullmatch(r"[0-9a-f]{2}(-[0-9a-f]{2}){2}", cpu):
            raise MitigationError(
                f"{shown(key)} is not a CPU. Write family-model-stepping as two hexadecimal digits each: "
                "family 6, model 85, stepping 4 is 06-55-04."
            )
        with place(cpu):
            if minimums.setdefault(cpu, _revision(revision)) != _revision(revision):
                raise MitigationError("This CPU is given twice. Keep one.")
    return minimums or None


def _revision(value: object) -> str:
    """A microcode revision as `0x…`. An integer is what Ansible makes of an unquoted one."""
    if isinstance(value, int) and not isinstance(value, bool) and value > 0:
        return hex(value)
    word = values.sentence(value).lower()
    if re.fullmatch(r"[0-9]+", word):
        raise MitigationError(f"The revision {word} could be decimal or hexadecimal. Write it as '0x…', in quotes.")
    if not re.fullmatch(r"(0x)?[0-9a-f]{1,8}", word):
        raise MitigationError(f"{shown(value)} is not a microcode revision. Write one such as '0x2007006'.")
    return hex(int(word, 16))


def allowances(value: object, rules: Container[str], named: Container[str], catalogue: Catalogue) -> list[str]:
    """Status file names, flaws with only a field in one, `smt`, `microcode`, and parameters: known or `named` ones."""
    allowed = []
    for item in values.listed(value):
        has_values = isinstance(item, Mapping) or "=" in values.sentence(item)
        words = _tokens(item, catalogue) if has_values else values.names(item, ",")
        allowed += [meant for word in words for meant in _allowance(word, rules, named, catalogue)]
    return list(dict.fromkeys(_unambiguous(allowed, value, catalogue)))


def _allowance(word: str, rules: Container[str], named: Container[str], catalogue: Catalogue) -> list[str]:
    if word.lower() in ("smt", "microcode"):
        return [word.lower()]
    if "=" in word:
        _check_pattern(word, catalogue)
        return [word]
    if names := catalogue.flaws_called(word):
        return _parts_of("spectre_v2", word, catalogue) if fields_of(word) else names
    if catalogue.is_mitigation(word) or cmdline.name_of(word) in named:
        return [word]
    if word in rules or word.lower() == "all":
        raise MitigationError(f"To waive a whole rule, name it under 'rules' instead of allowing '{word}'.")
    if " " not in word:
        return catalogue.find_vulnerabilities(word)  # For its error, which suggests a name.
    return [meant for part in word.split() for meant in _allowance(part, rules, named, catalogue)]


def rule_names(value: object, rules: Mapping[str, Rule]) -> list[str]:
    names = []
    for item in map(values.sentence, values.listed(value)):
        names += [item] if item in rules else values.names(item, ",")
    for name in names:
        if name not in rules:
            quick = len(rules) <= _MOST_NAMES_TO_COMPARE and len(name) <= _LONGEST_NAME_TO_COMPARE
            hint = did_you_mean(name, rules if quick else ()) or " Check its name."
            raise MitigationError(f"No rule is called {shown(name)}.{hint}")
    return names
