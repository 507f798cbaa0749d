# SPDX-License-Identifier: GPL-3.0-or-later
"""A user's own vulnerabilities, parameters and advisories, checked and turned into rows like the built-in ones."""

import re
from typing import Any, Dict, Mapping, Optional, Sequence, Tuple

from .._cmdline import name_of, require_safe
from .._convert import mapping, place
from .._errors import MitigationError, did_you_mean
from .advisories import ADVISORIES
from .advisory import EVERY_CPU, Advisory
from .parameters import ALIASES, FLAG, PARAMETERS, Alias, Parameter
from .spelling import as_typed
from .status import OFF, classify
from .vendor_lists import affected_cpus, cpu_patterns
from .vulnerabilities import AMD, ARCHITECTURES, HYGON, INTEL, VULNERABILITIES, Flaw

Tables = Tuple[Dict[str, Flaw], Dict[str, Parameter], Dict[str, Alias]]

_MOST_ROWS = 200
_VENDORS = {"intel": INTEL, "amd": AMD, "hygon": HYGON}
_X86_VENDORS = (INTEL, AMD, HYGON, "CentaurHauls", "Shanghai")
_ADVISORY_KEYS = ("vendor", "cves", "affected", "unaffected", "title", "names", "source", "date")
_MEANINGS = {**dict.fromkeys(("fixed", "microcode", "cpus", "models"), "affected"), "not_affected": "unaffected"}
_ARCHITECTURE_NAMES = {"x86_64": "x86", "amd64": "x86", "aarch64": "arm64", "ppc64le": "powerpc", "s390x": "s390"}


def extended_tables(extra: object) -> Tables:
    vulnerabilities, parameters, aliases = dict(VULNERABILITIES), dict(PARAMETERS), dict(ALIASES)
    sections = mapping(extra, ("vulnerabilities", "parameters", "advisories"))
    for name, entry in _table(sections.get("vulnerabilities"), "vulnerabilities").items():
        with place(f"The catalogue's vulnerability '{name}'"):
            vulnerabilities[name] = _vulnerability(name, entry, vulnerabilities.get(name) or Flaw(name))
    for written, entry in _table(sections.get("parameters"), "parameters").items():
        with place(f"The catalogue's parameter '{written}'"):
            require_safe(written)
            if "=" in written:
                raise MitigationError("It has a value in its name. List the values under 'values'.")
            name = name_of(written)
            fields = mapping({} if entry is None else entry, ("vulnerability", "values", "expect", "aliases"))
            parameters[name] = _parameter(name, fields, parameters.get(name), vulnerabilities)
            for alias, value in _table(fields.get("aliases"), "aliases").items():
                require_safe(alias)
                if as_typed(value) not in parameters[name].values:
                    raise MitigationError(f"The alias '{alias}' must stand for one of its 'values'.")
                aliases[alias] = Alias(f"{name}={as_typed(value)}")
    return vulnerabilities, parameters, aliases


def _vulnerability(name: str, entry: object, base: Flaw) -> Flaw:
    if not re.fullmatch(r"[a-z0-9_]+", name):
        raise MitigationError("It must be named as its status file is: lower-case letters, digits and _.")
    fields = mapping({} if entry is None else entry, ("title", "cves", "names", "architectures", "vendors"))
    architectures = tuple(
        _ARCHITECTURE_NAMES.get(word.lower(), word.lower()) for word in _words(fields, "architectures")
    )
    vendors = tuple(_VENDORS.get(word.lower(), word) for word in _words(fields, "vendors"))
    _require_among(architectures, ARCHITECTURES, "The architecture")
    _require_among(vendors, _X86_VENDORS, "The vendor")
    return base._replace(
        title=str(fields.get("title") or base.title),
        cves=_cves(fields, base.cves),
        names=base.names + _words(fields, "names"),
        architectures=architectures or base.architectures,
        vendors=vendors or base.vendors,
    )


def _cves(fields: Dict[str, Any], known: Tuple[str, ...]) -> Tuple[str, ...]:
    cves = tuple(cve.upper() for cve in _words(fields, "cves"))
    for cve in cves:
        if not re.fullmatch(r"CVE-\d{4}-\d{4,}", cve):
            raise MitigationError(f"'{cve}' is not a CVE id. Write it like CVE-2022-40982.")
    return known + tuple(cve for cve in cves if cve not in known)


def extended_advisories(extra: Mapping[str, Any], flaws: Mapping[str, Flaw]) -> Dict[str, Advisory]:
    advisories = dict(ADVISORIES)
    for name, entry in _table(extra.get("advisories"), "advisories").items():
        with place(f"The catalogue's advisory '{name}'"):
            if name in flaws or name in ("all", "smt", "microcode") or not re.fullmatch(r"[a-z0-9_]+", name):
                raise MitigationError("Give it a name of its own, in lower-case letters, digits and _.")
            advisories[name] = _advisory(
                mapping(entry, _ADVISORY_KEYS, _MEANINGS), advisories.get(name, Advisory(name))
            )
    return advisories


def _advisory(fields: Dict[str, Any], base: Advisory) -> Advisory:
    vendors = tuple(_VENDORS.get(word.lower(), word) for word in _words(fields, "vendor")) or base.vendors[:1]
    if len(vendors) != 1:
        raise MitigationError("It needs one 'vendor': intel, amd or hygon. For two, write an advisory for each.")
    _require_among(vendors, base.vendors or (INTEL, AMD, HYGON), "The vendor")
    with place("affected"):
        affected = affected_cpus(fields.get("affected"), vendors[0])
    with place("unaffected"):
        written = fields.get("unaffected") or []
        is_complete = str(written).strip().lower() == "others"
        unaffected = [EVERY_CPU] if is_complete else cpu_patterns(written, vendors[0])
    if not (affected or base.affected):
        raise MitigationError("It needs 'affected': each CPU with the microcode revision that fixes it, or 'none'.")
    for cpu in set(affected) & set(unaffected):
        raise MitigationError(f"The CPU {cpu} is both affected and unaffected. Keep one of the two.")
    return base._replace(
        title=str(fields.get("title") or base.title),
        cves=_cves(fields, base.cves),
        names=base.names + _words(fields, "names"),
        source="; ".join(filter(None, (base.source, str(fields.get("source") or "")))),
        date=str(fields.get("date") or base.date),
        vendors=base.vendors or vendors,
        affected={**base.affected, **affected},
        unaffected=(*base.unaffected, *unaffected),
        corrections=tuple(affected) if base.affected else (),
    )


def _parameter(name: str, fields: Dict[str, Any], known: Optional[Parameter], flaws: Dict[str, Flaw]) -> Parameter:
    flaw = fields.get("vulnerability") or (known.vulnerability if known else name if name in flaws else None)
    if flaw is not None:
        _require_among([str(flaw)], list(flaws), "The vulnerability")
    listed = fields.get("values")
    if isinstance(listed, list):
        listed = dict.fromkeys(map(as_typed, listed))
    expected = {as_typed(value): text for value, text in _table(listed, "values").items()}
    if "expect" in fields or not (expected or known):
        expected[FLAG] = fields.get("expect")
    values = dict(known.values) if known else {}
    for value, text in expected.items():
        require_safe(f"{name}={value}")
        if text is not None and (flaw is None or not isinstance(text, str) or not text.strip()):
            raise MitigationError(
                "An expected status needs a 'vulnerability', and must be text. "
                'Put it in quotes, like "Mitigation: IBPB".'
            )
        values[value] = None if text is None else _pattern(text.strip())
    built_in = known.values if known else {}
    added = {value: _may_lower(flaw, value, text) for value, text in expected.items() if value not in built_in}
    if known:
        return known._replace(vulnerability=flaw, values=values, added=added)
    return Parameter(flaw, values, flaws[flaw].architectures if flaw else ARCHITECTURES, added=added)


def _may_lower(flaw: Optional[str], value: str, expected: Optional[str]) -> bool:
    """A value is trusted only if its status, or failing that its own word, says that the mitigation is on."""
    if flaw is None or expected is None:
        return value not in ("on", "auto", "full", "force")
    return classify(flaw, expected)[0] != "mitigated"


def _pattern(text: str) -> str:
    return OFF if text.lower() == "vulnerable" else r"(?i)(^|^KVM: |[;,] )" + re.escape(text)


def _table(value: object, key: str) -> Dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or len(value) > _MOST_ROWS:
        raise MitigationError(f"The catalogue's '{key}' must be a mapping of at most {_MOST_ROWS} entries.")
    return {str(name): item for name, item in value.items()}


def _words(fields: Dict[str, Any], key: str) -> Tuple[str, ...]:
    value = fields.get(key) or []
    words = value.split(",") if isinstance(value, str) else value
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise MitigationError(f"'{key}' must be a list of names.")
    return tuple(word.strip() for word in words if word.strip())


def _require_among(words: Sequence[str], choices: Sequence[str], what: str) -> None:
    for word in words:
        if word not in choices:
            advice = did_you_mean(word, choices) or f" Use one of: {', '.join(choices)}."
            raise MitigationError(f"{what} '{word[:80]}' is unknown.{advice}")
