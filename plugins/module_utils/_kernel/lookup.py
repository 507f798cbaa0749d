# SPDX-License-Identifier: GPL-3.0-or-later
"""Looking flaws and parameters up. Gathering facts needs no more, and every file it imports is sent to the host."""

import re
from typing import TYPE_CHECKING, Any, Dict, Mapping, NamedTuple, Optional, Tuple

from .. import _cmdline as cmdline
from .cpu_flags import FLAG_PARAMETERS, flags_in
from .parameters import ALIASES, BOOLEANS, FLAG, FLAG_LIST, PARAMETERS, Parameter
from .vulnerabilities import ATTACK_VECTORS, VULNERABILITIES, Flaw

if TYPE_CHECKING:
    from .advisory import Advisory

_MITIGATIONS_VALUE = re.compile(r"off|(auto|auto,nosmt|(?=,))(,no_\w+)*")
# Since Linux 6.17 the kernel acts on as much of the value as it understands.
_MITIGATIONS_START = re.compile(r"off|(auto,nosmt|auto|(?=,no_))(,({})(?=,|$))*".format("|".join(ATTACK_VECTORS)))


class Setting(NamedTuple):
    """What a valid token means, however it is spelt."""

    name: str
    value: str
    modifiers: Tuple[str, ...]
    parameter: Parameter
    architectures: Tuple[str, ...]


class Lookup:
    """The built-in tables plus the user's additions."""

    def __init__(self, extra: Optional[Mapping[str, Any]] = None) -> None:
        self.vulnerabilities, self.parameters, self._aliases = VULNERABILITIES, PARAMETERS, ALIASES
        self._advisories: Optional[Dict[str, Advisory]] = None
        if extra:
            # A module is compiled anew for every call, and most calls have no additions.
            from .additions import extended_advisories, extended_tables

            self.vulnerabilities, self.parameters, self._aliases = extended_tables(extra)
            self._advisories = extended_advisories(extra, self.vulnerabilities)
        self._names = set(self.parameters) | {cmdline.name_of(alias) for alias in self._aliases}

    @property
    def advisories(self) -> Dict[str, "Advisory"]:
        """The flaws that no status file reports. A guest never asks, and is spared compiling them."""
        if self._advisories is None:
            from .advisories import ADVISORIES

            self._advisories = ADVISORIES
        return self._advisories

    def flaw(self, name: str) -> Flaw:
        """A kernel may report a flaw that no row describes."""
        return self.vulnerabilities.get(name) or Flaw(name)

    def concerns(self, name: str, architecture: Optional[str], vendor: Optional[str]) -> bool:
        """Whether such a CPU could have the flaw. What is not known about the CPU rules nothing out."""
        flaw = self.vulnerabilities[name]
        if architecture is None:
            return bool(flaw.architectures)
        vendor_fits = architecture != "x86" or not vendor or not flaw.vendors or vendor in flaw.vendors
        return architecture in flaw.architectures and vendor_fits

    def is_mitigation(self, token: str) -> bool:
        return cmdline.name_of(token) in self._names or _stops_microcode_loader(token)

    def canonical(self, token: str) -> str:
        """One spelling for each meaning. An unrelated parameter stays as it is."""
        if not self.is_mitigation(token):
            return token
        if _stops_microcode_loader(token):
            return "dis_ucode_ldr"
        plain = plain_spelling(token)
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
        elif name in FLAG_PARAMETERS:
            value, modifiers = FLAG_LIST, flags_in(value)
        elif parameter.modifiers and value not in parameter.values:
            if name == "mitigations" and not _MITIGATIONS_VALUE.fullmatch(value):
                return None
            words = value.lstrip(",").split(",")
            modifiers = tuple(word for word in words if word in parameter.modifiers)
            value = ",".join(word for word in words if word not in modifiers) or "auto"
        if value not in parameter.values:
            return None
        alias = self._aliases.get(plain_spelling(token))
        return Setting(name, value, modifiers, parameter, (alias and alias.architectures) or parameter.architectures)

    def as_kernel_reads(self, token: str) -> Optional[Setting]:
        """Like setting(), for a token already on a line, where the kernel makes what it can of a wrong value."""
        return self.setting(token) or self.setting(self._understood_part(token))

    def _understood_part(self, token: str) -> str:
        name, value = cmdline.name_of(token), cmdline.value_of(token) or ""
        if name == "mitigations":
            start = _MITIGATIONS_START.match(value)
            return f"{name}={start.group() if start else ''}"
        if name == "retbleed":
            parameter, words = self.parameters[name], value.split(",")
            modes = [word for word in words if word in parameter.values]
            return f"{name}=" + ",".join(modes[-1:] + [word for word in words if word in parameter.modifiers])
        if name in BOOLEANS and re.match(r"(?i)[0nfd]|of", value):
            return f"{name}=0"
        if name in BOOLEANS and re.match(r"(?i)[1yte]|on", value):
            return f"{name}=1"
        # A flag acts whatever value it was given.
        return name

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

    def on_switch(self, flaw: str, architecture: Optional[str]) -> Optional[str]:
        """The token that forces a flaw's mitigation on, on this architecture."""
        for name, parameter in self.parameters.items():
            value = next((value for value in ("on", "force-on") if value in parameter.values), None)
            if value and parameter.vulnerability == flaw and architecture in parameter.architectures and name != "tsx":
                return f"{name}={value}"
        return None

    def settings_on(self, line: str) -> Dict[str, Setting]:
        """The mitigation tokens that a kernel would act on, in order, each with its meaning."""
        meanings = ((token, self.as_kernel_reads(token)) for token in cmdline.kernel_tokens(line))
        return {token: setting for token, setting in meanings if setting}


def _stops_microcode_loader(token: str) -> bool:
    """Since Linux 6.18, dis_ucode_ldr is also a word in the list that microcode= takes."""
    return cmdline.name_of(token) == "microcode" and "dis_ucode_ldr" in (cmdline.value_of(token) or "").split(",")


def plain_spelling(token: str) -> str:
    name, value = cmdline.name_of(token), cmdline.value_of(token)
    return name if value is None else f"{name}={value}"
