# SPDX-License-Identifier: GPL-3.0-or-later
"""What is known about flaws and their parameters: the built-in tables plus the user's additions."""

import re
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .. import _cmdline as cmdline
from .._errors import MitigationError, did_you_mean
from .additions import as_typed, extended_tables
from .parameters import FATAL_WHEN_BARE, FLAG, RAW_SCANNED, REPEATABLE, Parameter
from .spelling import intended_name, is_short, squeeze

# No architecture's command line is longer.
_LONGEST_LINE = 4096
_MITIGATIONS_VALUE = re.compile(r"off|(auto|auto,nosmt|(?=,))(,no_\w+)*")


class Setting(NamedTuple):
    """What a valid token means, however it is spelt."""

    name: str
    value: str
    modifiers: Tuple[str, ...]
    parameter: Parameter
    architectures: Tuple[str, ...]


class Catalogue:
    def __init__(self, extra: Optional[Mapping[str, Any]] = None) -> None:
        self.vulnerabilities, self.parameters, self._aliases = extended_tables(extra)
        self._names = set(self.parameters) | {cmdline.name_of(alias) for alias in self._aliases}

    def cves(self, name: str) -> List[str]:
        return list(self.vulnerabilities[name].cves) if name in self.vulnerabilities else []

    def title(self, name: str) -> str:
        return self.vulnerabilities[name].title if name in self.vulnerabilities else name

    def concerns(self, name: str, architecture: Optional[str], vendor: Optional[str]) -> bool:
        """Whether such a CPU could have the flaw. What is not known about the CPU rules nothing out."""
        flaw = self.vulnerabilities[name]
        if architecture is None:
            return bool(flaw.architectures)
        vendor_fits = architecture != "x86" or not vendor or not flaw.vendors or vendor in flaw.vendors
        return architecture in flaw.architectures and vendor_fits

    def find_vulnerabilities(self, word: str) -> List[str]:
        """The status files that a file name, CVE id or common name stands for."""
        wanted = squeeze(str(word))
        found = self._flaws_called(wanted) or self._flaws_called(f"cve{wanted}")
        if found:
            return found
        if wanted.startswith("cve"):
            raise MitigationError(
                f"'{word}' is not a CVE that the kernel reports under /sys/devices/system/cpu/vulnerabilities, as far "
                "as the catalogue knows. Check the number, or add it to your own catalogue file."
            )
        choices = [choice for name, flaw in self.vulnerabilities.items() for choice in (name, *flaw.names)]
        advice = did_you_mean(str(word), choices) or " Give a status file's name, a CVE id or a common name."
        raise MitigationError(f"'{word}' is not a known vulnerability.{advice}")

    def _flaws_called(self, squeezed: str) -> List[str]:
        return [
            name
            for name, flaw in self.vulnerabilities.items()
            if squeezed and squeezed in map(squeeze, (name, flaw.title, *flaw.names, *flaw.cves))
        ]

    def is_mitigation(self, token: str) -> bool:
        return cmdline.name_of(token) in self._names

    def canonical(self, token: str) -> str:
        """One spelling for each meaning. An unrelated parameter stays as it is."""
        if not self.is_mitigation(token):
            return token
        plain = _plain(token)
        return self._aliases[plain].token if plain in self._aliases else plain

    def setting(self, token: str) -> Optional[Setting]:
        """None for an unrelated parameter, and for a value that ours does not take."""
        canonical = self.canonical(token)
        name, value = cmdline.name_of(canonical), cmdline.value_of(canonical)
        parameter = self.parameters.get(name)
        if parameter is None or value == "":
            return None
        modifiers: Tuple[str, ...] = ()
        if value is None:
            value = FLAG
        elif parameter.modifiers and value not in parameter.values:
            if name == "mitigations" and not _MITIGATIONS_VALUE.fullmatch(value):
                return None
            words = value.lstrip(",").split(",")
            modifiers = tuple(word for word in words if word in parameter.modifiers)
            value = ",".join(word for word in words if word not in modifiers) or "auto"
        if value not in parameter.values:
            return None
        alias = self._aliases.get(_plain(token))
        return Setting(name, value, modifiers, parameter, (alias and alias.architectures) or parameter.architectures)

    def as_kernel_reads(self, token: str) -> Optional[Setting]:
        """Like setting(), for a token already on a line: there a flag acts whatever value it was given."""
        return self.setting(token) or self.setting(cmdline.name_of(token))

    def off_switch(self, flaw: str, architecture: Optional[str]) -> Optional[str]:
        """The token that turns a flaw's mitigation off on this architecture."""
        for name in self.parameters:
            spellings = [f"{name}=off", f"{name}=force-off", name]
            spellings += [alias for alias, meant in self._aliases.items() if meant.token == f"{name}=off"]
            for token in spellings:
                setting = self.setting(token)
                if setting and setting.parameter.vulnerability == flaw and architecture in setting.architectures:
                    return token
        return None

    def tokens(self, parameters: Any) -> List[str]:
        """The tokens in a string, a list, or a mapping of names to values, not yet judged."""
        words: List[str] = []
        for item in parameters if isinstance(parameters, (list, tuple)) else [parameters]:
            if isinstance(item, Mapping):
                words += [str(name) if value is None else f"{name}={as_typed(value)}" for name, value in item.items()]
            elif isinstance(item, str):
                words.append(str(item))
            elif item is not None:
                raise MitigationError(
                    f"{as_typed(item)!r} is not a kernel parameter. Write name=value, like mitigations=off."
                )
        if sum(map(len, words)) > _LONGEST_LINE:
            raise MitigationError(f"The parameters are longer than any kernel's limit of {_LONGEST_LINE} characters.")
        return [self._without_yaml_boolean(token) for word in words for token in cmdline.split(word)]

    def _without_yaml_boolean(self, token: str) -> str:
        name, _, value = token.partition("=")
        meant = f"{name}={as_typed(value)}"
        return meant if value in ("False", "True") and self.setting(meant) else token

    def validate(self, parameters: Sequence[str]) -> List[str]:
        """The tokens to write. Raises if one is dangerous, misspelt, or contradicts another."""
        tokens: List[str] = []
        for token in self.tokens(parameters):
            problem = self.problem(token) or _spelling_problem(token)
            if problem:
                raise MitigationError(problem)
            for earlier in tokens:
                if self._contradict(earlier, token):
                    raise MitigationError(f"'{earlier}' and '{token}' contradict each other. Keep one of them.")
            if token not in tokens or cmdline.name_of(token) in REPEATABLE:
                tokens.append(token)
        return tokens

    def _contradict(self, one: str, other: str) -> bool:
        first, second = self.canonical(one), self.canonical(other)
        if self.displaces(one, other) and not cmdline.same(first, second):
            return True
        pair = sorted((first, second))
        return pair[0] == "spectre_v2=off" and pair[1].startswith("spectre_v2_user=") and not pair[1].endswith("=off")

    def problem(self, token: str) -> Optional[str]:
        """Why no kernel would do what this token seems to ask, with the remedy."""
        try:
            cmdline.require_safe(token)
        except MitigationError as error:
            return str(error)
        if cmdline.name_of(token) == cmdline.TRIAL_MARKER:
            return f"'{token}' is how a trial boot is recognised, and cannot be set by hand. Leave it out."
        if not self.is_mitigation(token):
            return self._name_problem(token)
        return None if self.setting(token) else self._value_problem(token)

    def _value_problem(self, token: str) -> str:
        name, value = cmdline.name_of(token), cmdline.value_of(token)
        if self.setting(name):
            return (
                f"'{token}' acts as plain '{name}', because the kernel ignores its value. "
                f"Write '{name}' if you mean that, and otherwise leave it out."
            )
        parameter = self.parameters[name]
        values = ", ".join(f"'{choice}'" for choice in parameter.values)
        if parameter.modifiers:
            values += f", which these may follow after commas: {', '.join(parameter.modifiers)}"
        if value is None and name in FATAL_WHEN_BARE:
            return f"'{token}' without a value can stop the kernel from booting. Its values are {values}."
        if not value:
            return f"'{token}' needs a value. Its values are {values}."
        effect = "turn TSX off on" if name == "tsx" else "ignore"
        suggestion = did_you_mean(value, parameter.values)
        return (
            f"The kernel would {effect} '{token}': that is not a value of {name}.{suggestion} Its values are {values}."
        )

    def _name_problem(self, token: str) -> Optional[str]:
        name, value = cmdline.name_of(token), cmdline.value_of(token)
        suffix = "" if value is None else f"={value.lower()}"
        if token in ("off", "on", "auto"):
            return f"'{token}' is a value, not a kernel parameter. Did you mean 'mitigations={token}'?"
        if token == "smt=off":
            return "The kernel would ignore 'smt=off'. Did you mean 'nosmt'?"
        flaws = self._flaws_called(squeeze(name)) if value else []
        switches = [switch for switch, parameter in self.parameters.items() if parameter.vulnerability in flaws]
        if switches and squeeze(name) not in map(squeeze, switches):
            return (
                f"The kernel would ignore '{token}': {name} names a flaw, not a parameter. "
                f"Its parameters are: {', '.join(switches)}."
            )
        meant = intended_name(name, self._names)
        # Many real parameters are a letter away from a short name, so there the value has to fit too.
        if meant and (not is_short(meant) or squeeze(name) == meant or self.setting(meant + suffix)):
            return f"The kernel would ignore '{token}': it has no such parameter. Did you mean '{meant}{suffix}'?"
        return None

    def displaces(self, new: str, old: str) -> bool:
        """Whether `old` must leave the line when `new` is set. Appending does not reliably override."""
        if new == old:
            return False
        if self.is_mitigation(new) and self.is_mitigation(old):
            return self._subject(new) == self._subject(old)
        name = cmdline.name_of(new)
        return name == cmdline.name_of(old) and name not in REPEATABLE and not cmdline.same(new, old)

    def _subject(self, token: str) -> str:
        setting = self.as_kernel_reads(token)
        return setting.name if setting else cmdline.name_of(token)

    def apply(self, line: str, parameters: Sequence[str]) -> str:
        """The line with these parameters set, and without what they displace."""
        tokens = self.validate(parameters)
        return cmdline.edit(
            line, tokens, lambda old: old not in tokens and any(self.displaces(new, old) for new in tokens)
        )

    def settings_on(self, line: str) -> Dict[str, Setting]:
        """The mitigation tokens that a kernel would act on, in order, each with its meaning."""
        meanings = ((token, self.as_kernel_reads(token)) for token in cmdline.kernel_tokens(line))
        return {token: setting for token, setting in meanings if setting}


def _plain(token: str) -> str:
    name, value = cmdline.name_of(token), cmdline.value_of(token)
    return name if value is None else f"{name}={value}"


def _spelling_problem(token: str) -> Optional[str]:
    if cmdline.name_of(token) in RAW_SCANNED and token != _plain(token):
        return f"Many kernels ignore '{token}', because they do not take - for _ in it. Did you mean '{_plain(token)}'?"
    return None
