# SPDX-License-Identifier: GPL-3.0-or-later
"""The kernel's own log lines on mitigations, microcode and the hypervisor."""

import contextlib
import os
import re
from typing import List

from .._host import Host
from .vulnerabilities import VULNERABILITIES

_SAVED_LOGS = ("/sos_commands/kernel/dmesg", "/sos_commands/kernel/dmesg_-T", "/var/log/dmesg")
_RECORD_SIZE = 8192
_MOST_RECORDS = 5000
_MOST_LINES = 100
_TOPICS = re.compile(
    r"Spectre|RETBleed|Speculative |TAA|MMIO Stale|GDS|ITS: (Mit|Vul|WARN|RSB|Unknown)|Register File"
    r"|Transient Sched|SMT|tsx: |microcode|Zenbleed|AMD Zen1 |x86/bugs|mitigations|Unsupported mitigations"
    r"|Kernel/User page tables|kernel page table isolation|CPU features: .*(Spectre|KPTI|page table iso|Store Bypass)"
    r"|spectre-|(rfi|entry|uaccess|count-cache|link-stack)-flush|stf-barrier|barrier-nospec"
    r"|Unknown kernel command line|Malformed early option|Hypervisor detected|smccc: KVM|DMI: |\S[^:]*: Mitigation: "
    # The kernel often starts a line with the flaw's name in capitals.
    + "".join(f"|{name.upper()}" for name in VULNERABILITIES)
)


def read_log(host: Host) -> List[str]:
    """Empty where the log is closed to us or has lost its boot lines."""
    messages = _ring_buffer() if host.is_live else _saved_log(host)
    # Older kernels repeat their microcode line for every CPU.
    lines = (re.sub(r"^microcode: CPU\d+:? ", "microcode: ", line) for line in messages if _TOPICS.match(line))
    return list(dict.fromkeys(re.sub(r"[^ -~]", "", line)[:300] for line in lines))[:_MOST_LINES]


def _ring_buffer() -> List[str]:
    messages = []
    with contextlib.suppress(OSError), open("/dev/kmsg", "rb", buffering=0) as log:
        os.set_blocking(log.fileno(), False)
        # The lines that matter come first, and a busy host's buffer is long.
        for __ in range(_MOST_RECORDS):
            with contextlib.suppress(BrokenPipeError):  # The record was overwritten; the next read goes on after it.
                record = log.read(_RECORD_SIZE)
                if not record:
                    break
                messages.append(record.decode("ascii", "ignore").partition(";")[2].partition("\n")[0])
    return messages


def _saved_log(host: Host) -> List[str]:
    text = next(filter(None, map(host.read, _SAVED_LOGS)), "")
    return [re.sub(r"^(<\d+>)?(\[[^\]]*\] ?)*(kernel: )?", "", line) for line in text.splitlines()]
