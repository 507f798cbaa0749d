# SPDX-License-Identifier: GPL-3.0-or-later
"""Permanent changes of the command line: one flow for check mode, diff, reading back and undoing."""

from typing import Dict, List, NamedTuple, Optional, Sequence

from .. import _cmdline as cmdline
from .._errors import MitigationError, Refusal
from .._host import Host
from .._kernel.catalogue import Catalogue
from .._kernel.huge_pages import is_pool_token, set_pools
from .._secrets import mask
from .._trial.running import in_trial
from . import bls, leaks
from .files import STATE_FOLDER, Edits, load_state, state_text, written
from .leaks import TEMPLATE
from .line_edit import LineEdit, chosen_tokens, differing_tokens
from .stack import BootStack, running_line
from .unfinished import noted

_DISPLACED = f"{STATE_FOLDER}/displaced.json"

# The default line from before we made the template: once the host is back on it, the template can go.
_MADE = f"{STATE_FOLDER}/template.json"


class Result(NamedTuple):
    changed: bool
    before: str
    after: str
    running: Optional[str]
    reboot_required: bool
    diff: List[Dict[str, str]]
    warnings: List[str]


class _Past(NamedTuple):
    """What a parameter that we set displaced, and the line that this stood in."""

    displaced: List[str]
    line: str


def refuse_during_trial(host: Host) -> None:
    if in_trial(host):
        raise Refusal("This host is in a trial boot. Wait for that run to end, or run mitigation_restore.yml.")


def change_parameters(
    host: Host,
    stack: BootStack,
    catalogue: Catalogue,
    present: Sequence[str] = (),
    absent: Sequence[str] = (),
    check_mode: bool = False,
    waivers: Sequence[str] = (),
) -> Result:
    """`absent` holds names or exact tokens. What a token of ours displaced comes back, unless it lowers protection."""
    wanted, unwanted = catalogue.validate(present), catalogue.tokens(absent)
    for token in unwanted:
        cmdline.require_safe(token)

    def is_unwanted(token: str) -> bool:
        return any(catalogue.stands_for(request, token) for request in unwanted)

    def drops(token: str) -> bool:
        return token not in wanted and (is_unwanted(token) or any(catalogue.displaces(new, token) for new in wanted))

    repairs = [] if check_mode else stack.resolve_interrupted_change()
    before = _checked_line(stack, waivers)
    stored = [before, stack.template_line() or ""]
    if "\xa0" in "".join(stored):
        raise Refusal("The kernel command line has a no-break space, which hides a parameter. Retype it as a space.")
    old = [token for line in stored for token in cmdline.kernel_tokens(line)]
    memory = _remembered(host, old)
    leaving = [memory[token] for token in memory if is_unwanted(token)]
    displaced = [token for past in leaving for token in past.displaced if not drops(token)]
    withheld = list(filter(catalogue.lowers_protection, displaced))
    returning = [token for token in displaced if token not in withheld]
    model = _model([past.line for past in leaving if returning], returning, old)
    change = LineEdit(drops, returning + wanted, model, pools=lambda tokens: set_pools(tokens, wanted, unwanted))
    for new in wanted:
        if new not in old and catalogue.takes_one_value(new) and not is_pool_token(new):
            memory[new] = _past_of(catalogue, new, stored, memory)
    memory = {token: past for token, past in memory.items() if past.displaced != [token] and not drops(token)}
    result = _carry_out(stack, change, before, memory, repairs, check_mode)
    if returning:
        result.warnings.append(f"{' '.join(returning)} is set again: it had been displaced by what was removed.")
    if withheld:
        result.warnings.append(
            f"{' '.join(withheld)} had been displaced by what was removed, and is not set again because it lowers "
            "protection. Set it again if you want it."
        )
    if any(cmdline.name_of(token) == "nosmt" for token in unwanted):
        result.warnings.extend(_smt_warnings(host, result.after))
    return result


def set_line(host: Host, stack: BootStack, line: str, check_mode: bool = False, waivers: Sequence[str] = ()) -> Result:
    """Make the default entry and the templates equal to a stored line. What finds the root stays as it is now."""
    if leaks.marker_of(line):
        raise MitigationError("A trial's kernel command line cannot be made permanent. Pass it without its marker.")
    repairs = [] if check_mode else stack.resolve_interrupted_change() + stack.remove_leaks()
    before = _checked_line(stack, waivers)
    memory = _remembered(host, cmdline.kernel_tokens(line))
    return _carry_out(stack, LineEdit.between(before, line), before, memory, repairs, check_mode)


def _remembered(host: Host, tokens: List[str]) -> Dict[str, _Past]:
    stored = load_state(host, _DISPLACED)
    return {token: _Past(past["displaced"], past["line"]) for token, past in stored.items() if token in tokens}


def _past_of(catalogue: Catalogue, new: str, stored: List[str], memory: Dict[str, _Past]) -> _Past:
    """What `new` displaces. When one of our values replaces another, it is still the host's own that is remembered."""
    displaced = {line: [old for old in cmdline.kernel_tokens(line) if catalogue.displaces(new, old)] for line in stored}
    line = next(filter(displaced.get, stored), stored[0])
    return next((memory[old] for old in displaced[line] if old in memory), _Past(displaced[line], line))


def _model(remembered: List[str], returning: List[str], present: List[str]) -> str:
    """The remembered line that best shows where the returning tokens stood."""
    line = max(remembered, key=lambda line: len(set(returning) & set(cmdline.split(line))), default="")
    unmasked = {mask(token): token for token in present}
    return " ".join(unmasked.get(token, token) for token in cmdline.split(line))


def _without_passwords(past: _Past) -> _Past:
    """The line only gives places, so it needs no password but one that is to come back."""
    tokens = [token if token in past.displaced else mask(token) for token in cmdline.split(past.line)]
    return past._replace(line=" ".join(tokens))


def _smt_warnings(host: Host, line: str) -> List[str]:
    control = (host.read("/sys/devices/system/cpu/smt/control") or "unknown").strip()
    return [
        f"{token} still turns SMT off where a flaw calls for that (SMT control is now '{control}'). "
        f"To get SMT back, set {token.replace(',nosmt', '')}."
        for token in cmdline.kernel_tokens(line)
        if ",nosmt" in token
    ]


def _checked_line(stack: BootStack, waivers: Sequence[str]) -> str:
    refusals = stack.change_refusals(waivers)
    if refusals:
        raise Refusal(" ".join(refusals))
    if stack.one_shot_pending():
        raise Refusal("This host's next boot is a trial. Wait for that run to end, or run mitigation_restore.yml.")
    return _current_line(stack)


def _current_line(stack: BootStack) -> str:
    """A tree may have templates only."""
    default = stack.known_default_line()
    return (stack.template_line() or "") if default is None else default


def _carry_out(
    stack: BootStack, change: LineEdit, before: str, memory: Dict[str, _Past], repairs: List[str], check_mode: bool
) -> Result:
    host = stack.host
    after = " ".join(change.apply_to_default(before))
    leaks.refuse_leaked(after)
    if bls.root_of(after) != bls.root_of(before):
        raise Refusal("Changing root= could leave the host unable to boot. Do that by hand, at its console.")
    if len(after) > len(before):
        stack.require_fit(after)
    edits = stack.needed(decide_template(host, stack.edits(change), change, before, after))
    diff = [_file_diff(stack, path, text) for path, text in edits.items() if not path.startswith(STATE_FOLDER)]
    changed = bool(diff) or not change.is_met_by(before)
    warnings = list(repairs)
    if not check_mode:
        remembered = {token: _without_passwords(past)._asdict() for token, past in memory.items()}
        stages = [stack.needed({_DISPLACED: state_text(remembered)}), *stack.stages(edits, after)]
        with noted(host, stages, stack.known_default_line()):
            if changed:
                predicted = after
                # The menu needs no note: it is one file, and the last.
                with written(host, stack.needed(stack.regenerated(predicted))):
                    after = _read_back(stack, change)
                others = ", ".join(differing_tokens(predicted, after))
                if others:
                    warnings.append(f"Regenerating the menu also applied pending edits that are not ours: {others}.")
    if stack.regenerates and after != before:
        diff.append(_diff("the default entry's command line", before + "\n", after + "\n"))
    running = running_line(host)
    reboot_required = changed if running is None else not change.is_met_by(running)
    return Result(changed or bool(repairs), before, after, running, reboot_required, diff, warnings)


def _read_back(stack: BootStack, change: LineEdit) -> str:
    line = _current_line(stack)
    for place, found in (("default entry", line), ("template for future kernels", stack.stored_template_line())):
        if found is not None and not change.is_met_by(found):
            raise MitigationError(
                f"The change was undone, because the {place} then read '{found}'. Something else writes there: "
                f"look for {stack.other_writers}."
            )
    return line


def _file_diff(stack: BootStack, path: str, text: Optional[str]) -> Dict[str, str]:
    old, new = (stack.host.read(path) or "").splitlines(True), (text or "").splitlines(True)
    if path == stack.config:
        # Only the lines that differ, so that no password hash is shown.
        common = set(old) & set(new)
        old, new = ([line for line in lines if line not in common] for lines in (old, new))
    return _diff(path, "".join(old), "".join(new))


def _diff(name: str, before: str, after: str) -> Dict[str, str]:
    before, after = (text.encode("utf-8", "replace").decode() for text in (before, after))
    return {"before_header": name, "after_header": name, "before": before, "after": after}


def decide_template(host: Host, edits: Edits, change: LineEdit, before: str, after: str) -> Edits:
    """The stack's edits, with a template that the host did not have made permanent, left as a leak guard, or gone."""
    template, guarded = edits.get(TEMPLATE), leaks.is_guarded(host)
    others = {path: text for path, text in edits.items() if path != TEMPLATE}
    if template is None:
        return {**others, **_as_guard(host, leaks.inheritable(after) + "\n")} if guarded and after != before else others
    original = before if guarded or not host.exists(TEMPLATE) else load_state(host, _MADE).get("original")
    if original is None:
        return edits
    # It is only compared, so it is kept without its passwords.
    original = mask(original)
    is_original = chosen_tokens(original) == chosen_tokens(mask(after)) == chosen_tokens(mask(template))
    if not is_original or _would_be_lost(host, change):
        permanent = _as_guard(host, None) if guarded else {}
        return {_MADE: state_text({"original": original}), **others, TEMPLATE: template, **permanent}
    if after == before and not change.exact:
        return others
    if guarded or (host.exists(TEMPLATE) and leaks.marker_of(running_line(host) or "")):
        return {**others, **_as_guard(host, template), _MADE: None}
    return {**others, TEMPLATE: None, _MADE: None}


def _as_guard(host: Host, template: Optional[str]) -> Edits:
    """Make this text the temporary template; None says that there no longer is one."""
    state: Edits = {leaks.STATE: state_text(dict(load_state(host, leaks.STATE), guard=template))}
    return state if template is None else {**state, TEMPLATE: template}


def _would_be_lost(host: Host, change: LineEdit) -> bool:
    """Whether a kernel installed before the next reboot would miss the change without our template."""
    inherited = host.read(leaks.TEMPLATES[1])
    if inherited is None and not change.exact:
        inherited = running_line(host)
    return inherited is not None and not change.is_met_by(inherited)
