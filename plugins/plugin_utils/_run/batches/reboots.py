# SPDX-License-Identifier: GPL-3.0-or-later
"""One turn: a call that arms the next boot, one that confirms what came up, and the jobs to do in it."""

import contextlib
import os
import time

from ....module_utils import _cmdline as cmdline
from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ....module_utils._trial.return_timer import START_TOKEN
from ....module_utils._trial.running import trial_nonce
from ....module_utils._trial.self_reset import with_self_reset
from ..._model.calls import Armed, Arrival
from ..._model.records import ArmedRecord, ArrivedRecord, AskedBoot, AskedRecord, of_kind
from ..._model.settings import BootMethod
from ..context import HostContext, HostError, NeverCameBack, NoAnswer, TaskResult
from ..playbooks.registry import sequence_of
from ..remote import Remote
from . import hooks, progress_lines
from .failures import record_error, while_held
from .sequence import HOME, Job

# At a host after a reboot that Ansible gave up on.
_SECOND_LOOK_SECONDS = 20
_SPARE_SECONDS = 60
_PAUSE_SECONDS = 3


@while_held
def arm(host: HostContext, turns_left: int | str) -> TaskResult | None:
    """Prepare the host's next boot, whichever that is. All hosts take the same turns, each in its own sequence."""
    sequence, has_failed = sequence_of(host), bool(host.history.failures)
    if sequence.lost_lock():
        return None
    if has_failed and host.settings["reset_tasks"] and sequence.needs_reset():
        host.say("no answer, so the reset hook runs")
        host.history.add({"kind": "reset"})
        return hooks.hand_out(host, "reset")
    if (result := sequence.turn_without_boot()) is not None:
        return result
    if boot := sequence.next_boot():
        try:
            return _arm(host, boot)
        except HostError as error:
            if not (has_failed and boot.get("change") and "in_trial" in host.history.left):
                raise
            # A trial ends even if the old line cannot be written back: the new one has passed its own trial.
            record_error(host, error)
            return _arm(host, HOME)
    # A host that is home early keeps its lock while its batch goes on. The check before undraining is what counts.
    if sequence.is_home() and int(turns_left):
        with contextlib.suppress(NoAnswer):
            Remote(host).call(steps.check_in, in_boot=sequence.home_boot_id())
    return None


def _arm(host: HostContext, boot: AskedBoot) -> TaskResult:
    history, timeout = host.history, host.settings["reboot_timeout"]
    progress_lines.say_boot(sequence_of(host), boot)
    marker = os.urandom(6).hex() if boot.get("line") else None
    history.add({"kind": "asked", "boot": boot, "marker": marker, "after_failure": bool(history.failures)})
    armed = _ask(host, boot, marker)
    history.add({"kind": "armed", "reboot": armed["reboot"], "boot_id": armed["boot_id"]})
    for repair in armed["repairs"]:
        host.say(repair)
    if armed["reboot"] and not host.consent:
        raise MitigationError(
            "The host is still in a trial boot, and its next boot is now the default entry. "
            "Run this again with mitigation_reboot_ok=true."
        )
    result: TaskResult = {"changed": armed["reboot"] or bool(boot.get("change"))}
    # A host that was away, or out of service, is verified even if it needs no reboot.
    if armed["reboot"] or sequence_of(host).is_away() or "drained" in history.left:
        # Waiting for an answer, waiting for start-up, and as long again for the call itself.
        confirming = 3 * timeout + host.settings["settle_seconds"] + _SPARE_SECONDS
        result["proceed"] = {"reboot": armed["reboot"], "reboot_timeout": timeout, "confirm_timeout": confirming}
        if armed["command"]:
            result["proceed"]["command"] = armed["command"]
    return result


def _ask(host: HostContext, boot: AskedBoot, marker: str | None) -> Armed:
    history, timeout = host.history, host.settings["reboot_timeout"]
    # A trial that was found healthy counts only if the host has stayed in it.
    arrivals = of_kind(history.of_attempt, ArrivedRecord)
    in_boot = arrivals[-1]["boot_id"] if arrivals and not history.failures else None
    # A host that was lost may be on its way back, by its return timer or after a power cut.
    remote = Remote(host, timeout, patience=timeout if history.failures else 0)
    if not (marker and boot["line"]):
        reboot, spare = boot.get("reboot", False), boot.get("spare_tenants", False)
        return remote.call(
            steps.head_home,
            in_boot=in_boot,
            reboot=reboot,
            spare_tenants=spare,
            change=boot.get("change"),
            keep=boot.get("keep"),
        )
    return remote.call(
        steps.arm,
        in_boot=in_boot,
        line=_trial_line(host, boot["line"], marker),
        kernel=boot.get("kernel"),
        exposes=boot.get("exposes", False),
        default_line=sequence_of(host).default_line(),
        return_seconds=Remote(host).silence_seconds(),
        description=f"run {host.run.id} of specfleet.mitigations ({host.run.owner}), {boot['description']}",
        method=sequence_of(host).boot_method(),
    )


def _trial_line(host: HostContext, line: str, marker: str) -> str:
    """Every trial gets the same extras, so that they weigh alike on every profile."""
    runs = host.survey["runs"]
    extras = [f"{cmdline.TRIAL_MARKER}={marker}"]
    if runs["systemd"]:
        extras.append(START_TOKEN)
    marked = cmdline.edit(line, extras, drop=lambda token: cmdline.name_of(token) == cmdline.TRIAL_MARKER)
    return with_self_reset(marked, sequence_of(host).self_reset_tokens())


@while_held
def confirm(host: HostContext, reboot_error: str) -> TaskResult:
    asked, armed = host.history.latest(AskedRecord), host.history.latest(ArmedRecord)
    boot, purpose = asked["boot"], asked["boot"]["purpose"]
    arrival = _wait_for_boot(host, boot, armed, reboot_error)
    if not armed["reboot"]:
        # The host may have been up since before its default entry was last edited.
        arrival["absent"] = []
    method = sequence_of(host).boot_method()
    if problem := _identity_problem(boot, asked["marker"], arrival, method) or " ".join(arrival["problems"]):
        raise MitigationError(problem)
    # The harmless trial shows which units any reboot upsets.
    units, trial = arrival["units"] if purpose == "proof" else [], bool(asked["marker"])
    host.history.add(
        {"kind": "arrived", "purpose": purpose, "boot_id": arrival["boot_id"], "trial": trial, "known_units": units}
    )
    jobs = sequence_of(host).arrived(boot, arrival)
    return {"jobs": jobs} | hooks.hand_out(host, "health", boot, sum(job["limit"] for job in jobs))


def _wait_for_boot(host: HostContext, boot: AskedBoot, armed: ArmedRecord, reboot_error: str) -> Arrival:
    """The reboot task can be fooled by stray output, so only a new boot id, read by us, ends the wait."""
    sequence, timeout, purpose = sequence_of(host), host.settings["reboot_timeout"], boot["purpose"]
    settle_seconds = host.settings["settle_seconds"] if purpose == "measured" else 0
    own_seconds = timeout + settle_seconds + sequence.unattended_seconds(boot)
    deadline = time.monotonic() + (_SECOND_LOOK_SECONDS if reboot_error else timeout)
    while True:
        try:
            arrival = Remote(host, own_seconds, patience=deadline - time.monotonic()).call(
                steps.confirm,
                previous_boot=armed["boot_id"] if armed["reboot"] else None,
                line=boot.get("line"),
                exposes=boot.get("exposes", False) and purpose != "proof",
                start_up_seconds=timeout,
                settle_seconds=settle_seconds,
                with_boot_files=sequence.rereads_boot_files and not boot.get("line"),
                with_units=sequence.judges_units() and purpose != "home",
                known_units=None if purpose == "proof" else sequence.known_units(),
            )
        except NoAnswer as error:
            # pylint: disable-next=bad-exception-cause
            raise NeverCameBack(
                f"State unknown: the host did not come back from a reboot ({boot['description']}). It may be hung, "
                "slow to start, or up with another address or SSH host key. A reset boots its default entry; then run "
                f"mitigation_restore.yml, or resume. Last error: {error}"
            ) from error
        if arrival:
            return arrival
        if time.monotonic() >= deadline:
            raise MitigationError(f"The host never rebooted. {reboot_error or 'Its boot id is the same as before.'}")
        time.sleep(_PAUSE_SECONDS)


def _identity_problem(boot: AskedBoot, marker: str | None, arrival: Arrival, method: BootMethod) -> str | None:
    """Why this is not the boot that was asked for."""
    kernel = arrival["facts"]["kernel"]
    if (None if arrival["kept"] else trial_nonce(kernel["cmdline"] or "")) != marker:
        if not marker:
            return "The host came up in a trial instead of its default entry. Run mitigation_restore.yml."
        if boot["purpose"] == "proof" and method == "kexec":
            return (
                "A harmless trial by kexec ended on the default entry, so kexec does not work here: that kernel "
                "crashed or had no network, or the shutdown became an ordinary reboot. Read the console log."
            )
        if boot["purpose"] == "proof":
            return (
                "The host ignored a harmless one-shot boot, so trials cannot work here. Its kernel may come from the "
                "network or a hypervisor, or its firmware may lose EFI variables or hide a disk of a mirrored ESP."
            )
        return (
            f"The host came up on its default entry instead of the trial ({boot['description']}): that kernel "
            "crashed, hung and was reset, or had no network until its return timer fired. Read its console log."
        )
    if arrival["still_armed"]:
        return "The boot loader did not clear the one-shot, so a crashing trial would boot for ever. It is cleared now."
    if arrival["absent"]:
        return f"The running kernel command line lacks {' '.join(arrival['absent'])}. It is: {kernel['cmdline']}"
    if boot.get("kernel") not in (None, kernel["release"]):
        return f"The host booted Linux {kernel['release']} instead of {boot['kernel']}."
    return None


@while_held
def measure(host: HostContext, job: Job) -> None:
    """One job of a measured boot, delegated to where it runs."""
    if not host.history.failures:
        sequence_of(host).measure(job)
