# SPDX-License-Identifier: GPL-3.0-or-later
"""Checking what users write against the known flaws and parameters, and setting it on a command line."""

from typing import TYPE_CHECKING, List, Mapping, Optional, Sequence, Tuple, Union

from .. import _cmdline as cmdline
from .._errors import MitigationError, did_you_mean
from .cpu_flags import FLAG_PARAMETERS, bears_on_mitigations
from .huge_pages import is_pool_token, set_pools
from .lookup import Lookup, plain_spelling
from .parameters import RAW_SCANNED, WEAKER_VALUES
from .rivals import single_setting
from .spelling import SHORT_NAME, as_typed, intended_name, squeeze
from .vulnerabilities import ATTACK_VECTORS, Flaw

if TYPE_CHECKING:
    from .advisory import Advisory

# No architecture's command line is longer.
_LONGEST_LINE = 4096
# Without a value, these crash some kernels before the console is up.
_FATAL_WHEN_BARE = ("mitigations", "pti", "l1d_flush")


class Catalogue(Lookup):
    def flaws_called(self, word: str) -> List[str]:
        """The status files and advisories that a name or CVE id stands for."""
        return self._matching(squeeze(word)) or self._matching(f"cve{squeeze(word)}")

    def find_vulnerabilities(self, word: str) -> List[str]:
        found = self.flaws_called(word)
        if found:
            return found
        if squeeze(word).startswith("cve"):
            raise MitigationError(
                f"'{word}' is not a CVE that the catalogue knows. Check the number, or add the vendor's advisory "
                "to your own catalogue file, and give that in mitigation_catalogue."
            )
        choices = [choice for name, flaw in self._flaws() for choice in (name, *flaw.names)]
        advice = did_you_mean(word, choices) or " Give a status file's name, a CVE id or a common name."
        raise MitigationError(f"'{word}' is not a known vulnerability.{advice}")

    def _flaws(self) -> List[Tuple[str, Union[Flaw, "Advisory"]]]:
        return [*self.vulnerabilities.items(), *self.advisories.items()]

    def _matching(self, squeezed: str) -> List[str]:
        return [
            name
            for name, flaw in self._flaws()
            if squeezed and squeezed in map(squeeze, (name, flaw.title, *flaw.names, *flaw.cves))
        ]

    def tokens(self, parameters: object) -> List[str]:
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
        name, __, value = token.partition("=")
        meant = f"{name}={as_typed(value)}"
        return meant if value in ("False", "True") and self.setting(meant) else token

    def validate(self, parameters: Sequence[str]) -> List[str]:
        """The tokens to write. Raises if one is dangerous, misspelt, or contradicts another."""
        tokens: List[str] = []
        for token in self.tokens(parameters):
            problem = self.problem(token)
            if problem:
                raise MitigationError(problem)
            plain = plain_spelling(token)
            if cmdline.name_of(token) in RAW_SCANNED and token != plain:
                raise MitigationError(f"Many kernels ignore '{token}', which needs _ for -. Did you mean '{plain}'?")
            for earlier in tokens:
                if self._contradict(earlier, token):
                    raise MitigationError(f"'{earlier}' and '{token}' contradict each other. Keep one of them.")
            if token not in tokens or is_pool_token(token):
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
        if value is None and name in _FATAL_WHEN_BARE:
            return f"'{token}' without a value can stop the kernel from booting. Its values are {values}."
        if not value:
            return f"'{token}' needs a value. Its values are {values}."
        effect = "turn TSX off on" if name == "tsx" else "ignore"
        hint = did_you_mean(value, parameter.values)
        return f"The kernel would {effect} '{token}': that is not a value of {name}.{hint} Its values are {values}."

    def _name_problem(self, token: str) -> Optional[str]:
        name, value = cmdline.name_of(token), cmdline.value_of(token)
        suffix = "" if value is None else f"={value.lower()}"
        if token in ("off", "on", "auto"):
            return f"'{token}' is a value, not a kernel parameter. Did you mean 'mitigations={token}'?"
        if token == "smt=off":
            return "The kernel would ignore 'smt=off'. Did you mean 'nosmt'?"
        flaws = self._matching(squeeze(name)) if value else []
        switches = [switch for switch, parameter in self.parameters.items() if parameter.vulnerability in flaws]
        if switches and squeeze(name) not in map(squeeze, switches):
            return (
                f"The kernel would ignore '{token}': {name} names a flaw, not a parameter. "
                f"Its parameters are: {', '.join(switches)}."
            )
        meant = None if single_setting(token) else intended_name(name, self._names)
        # Many real parameters are a letter away from a short name, so there the value has to fit too.
        if meant and (len(meant) > SHORT_NAME or squeeze(name) == meant or self.setting(meant + suffix)):
            return f"The kernel would ignore '{token}': it has no such parameter. Did you mean '{meant}{suffix}'?"
        return None

    def lowers_protection(self, token: str) -> bool:
        """Whether the token can leave some host less protected than the kernel's default. In doubt, it can."""
        if not self.is_mitigation(token):
            return False
        setting = self.setting(token) or self.setting(cmdline.name_of(token))
        if setting is None:
            return True
        if setting.value in setting.parameter.added:
            return setting.parameter.added[setting.value]
        if setting.name in FLAG_PARAMETERS:
            return any(map(bears_on_mitigations, setting.modifiers))
        if setting.name == "nosmt":
            return False
        if setting.name == "tsx":
            return setting.value == "on"
        # Retpolines in place of IBRS leave Retbleed open on Intel CPUs.
        if setting.name == "spectre_v2" and setting.value.startswith(("retpoline", "eibrs,lfence")):
            return True
        return setting.value in WEAKER_VALUES or bool(set(setting.modifiers) & set(ATTACK_VECTORS))

    def displaces(self, new: str, old: str) -> bool:
        """Whether `old` must leave the line when `new` is set. Appending does not reliably override."""
        if new == old or not self.takes_one_value(new):
            return False
        if self.is_mitigation(new):
            return self.is_mitigation(old) and self._subject(new) == self._subject(old)
        return single_setting(new) == single_setting(old) and not cmdline.same(new, old)

    def takes_one_value(self, token: str) -> bool:
        """False for whatever may repeat, and for whatever is not known."""
        if self.is_mitigation(token):
            return cmdline.name_of(token) not in FLAG_PARAMETERS
        return single_setting(token) is not None

    def _subject(self, token: str) -> str:
        setting = self.as_kernel_reads(token)
        return setting.name if setting else cmdline.name_of(token)

    def stands_for(self, word: str, token: str) -> bool:
        """Whether the word is this token in some spelling, or the bare name of its parameter."""
        if "=" not in word and cmdline.name_of(word) in (cmdline.name_of(token), self._subject(token)):
            return True
        return cmdline.same(self.canonical(word), self.canonical(token))

    def apply(self, line: str, parameters: Sequence[str], removed: Sequence[str] = ()) -> str:
        """The line with these parameters set, and without what they displace or `removed` names."""
        tokens = self.validate(parameters)
        others = [token for token in tokens if not is_pool_token(token)]
        line = cmdline.edit(
            line, drop=lambda old: not is_pool_token(old) and any(self.stands_for(word, old) for word in removed)
        )
        kernel, init = cmdline.partition(line)
        line = " ".join(set_pools(kernel, tokens, removed) + init)
        return cmdline.edit(
            line, others, lambda old: old not in others and any(self.displaces(new, old) for new in others)
        )
