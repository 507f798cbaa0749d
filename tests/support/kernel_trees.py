# SPDX-License-Identifier: GPL-3.0-or-later
"""File trees that stand for booted hosts: recorded boots under QEMU, and servers composed from the kernel's wording."""

import json
import tempfile
from pathlib import Path

from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.facts import gather_facts

FIXTURES = Path(__file__).parents[1] / "fixtures" / "kernel"
CPUS = "/sys/devices/system/cpu"
STATUS = f"{CPUS}/vulnerabilities"
CLEARED = "Mitigation: Clear CPU buffers; SMT vulnerable"
SWAPGS = "Mitigation: usercopy/swapgs barriers and __user pointer sanitization"
PRCTL = "Mitigation: Speculative Store Bypass disabled via prctl"
EIBRS = "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; PBRSB-eIBRS: SW sequence; BHI: SW loop, KVM: SW loop"
RECORDED = json.loads((FIXTURES / "boots.json").read_text())
COMPOSED = {
    "skylake": {
        "cpu": ["GenuineIntel", 6, 85, 4],
        "default": {
            "flags": "fpu pti ibrs ibpb stibp ssbd md_clear rtm pcid",
            "smt": "on",
            "meltdown": "Mitigation: PTI",
            "spectre_v1": SWAPGS,
            "spectre_v2": "Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling; BHI: Not affected",
            "spec_store_bypass": PRCTL,
            "l1tf": "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable",
            "mds": CLEARED,
            "tsx_async_abort": CLEARED,
            "mmio_stale_data": CLEARED,
            "retbleed": "Mitigation: IBRS",
            "gather_data_sampling": "Mitigation: Microcode",
            "itlb_multihit": "KVM: Mitigation: VMX disabled",
            "srbds": "Not affected",
        },
    },
    "cascade lake": {
        "cpu": ["GenuineIntel", 6, 85, 7],
        "default": {
            "flags": "fpu ibrs ibpb stibp ibrs_enhanced ssbd md_clear pcid",
            "smt": "on",
            "meltdown": "Not affected",
            "spectre_v1": SWAPGS,
            "spectre_v2": EIBRS,
            "spec_store_bypass": PRCTL,
            "l1tf": "Not affected",
            "mds": "Not affected",
            "tsx_async_abort": "Mitigation: TSX disabled",
            "mmio_stale_data": CLEARED,
            "retbleed": "Mitigation: Enhanced IBRS",
            "gather_data_sampling": "Mitigation: Microcode (locked)",
            "indirect_target_selection": "Mitigation: Aligned branch/return thunks",
        },
    },
    "zen 2": {
        "cpu": ["AuthenticAMD", 23, 49, 0],
        "default": {
            "flags": "fpu ibrs ibpb stibp ssbd",
            "smt": "on",
            "spectre_v1": SWAPGS,
            "spectre_v2": "Mitigation: Retpolines; IBPB: conditional; STIBP: always-on; BHI: Not affected",
            "spec_store_bypass": PRCTL,
            "retbleed": "Mitigation: untrained return thunk; SMT enabled with STIBP protection",
        },
    },
    "graviton": {
        "cpuinfo": "processor\t: 0\nFeatures\t: fp asimd ssbs\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
        "CPU part\t: 0xd0c\nCPU revision\t: 1\n",
        "default": {
            "smt": "notimplemented",
            "meltdown": "Not affected",
            "spectre_v1": "Mitigation: __user pointer sanitization",
            "spectre_v2": "Mitigation: CSV2, BHB",
            "spec_store_bypass": PRCTL,
        },
    },
    "power9": {
        "cpuinfo": "processor\t: 0\ncpu\t\t: POWER9 (architected), altivec supported\n\ntimebase\t: 512000000\n"
        "platform\t: pSeries\nmodel\t\t: IBM,9009-42A\n",
        "default": {
            "smt": "on",
            "meltdown": "Mitigation: RFI Flush, L1D private per thread",
            "l1tf": "Mitigation: RFI Flush, L1D private per thread",
            "spectre_v1": "Mitigation: __user pointer sanitization, ori31 speculation barrier enabled",
            "spectre_v2": "Mitigation: Software count cache flush (hardware accelerated), Software link stack flush",
            "spec_store_bypass": "Mitigation: Kernel entry/exit barrier (eieio)",
        },
    },
    "z15": {
        "cpuinfo": "vendor_id       : IBM/S390\n# processors    : 4\nfeatures\t: esan3 zarch sie\n"
        "processor 0: version = FF,  identification = 0133E8,  machine = 8561\n",
        "default": {
            "smt": "notimplemented",
            "spectre_v1": "Mitigation: __user pointer sanitization",
            "spectre_v2": "Mitigation: etokens",
        },
    },
}


def host_files(machine, line="", release=None, **changes):
    """A machine's files after a boot with `line`. A change of None removes that status file."""
    known = RECORDED.get(machine) or COMPOSED[machine]
    state = {**known["default"], **known.get("changes", {}).get(line, {}), **changes}
    flags, smt = state.pop("flags", ""), state.pop("smt")
    cpuinfo = known.get("cpuinfo") or x86_cpuinfo(*known["cpu"], flags=flags)
    return {
        "/proc/cpuinfo": cpuinfo,
        "/proc/cmdline": f"console=ttyS0 quiet {line}".strip() + "\n",
        "/proc/sys/kernel/osrelease": (release or known.get("release", "6.12.48+deb13-amd64")) + "\n",
        f"{CPUS}/smt/control": f"{smt}\n",
        f"{CPUS}/smt/active": "1\n" if smt == "on" else "0\n",
        **{f"{STATUS}/{name}": f"{text}\n" for name, text in state.items() if text is not None},
    }


def x86_cpuinfo(vendor, family, model, stepping, flags="fpu", microcode=(1,)):
    return "".join(
        f"processor\t: {index}\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
        f"model name\t: A processor\nstepping\t: {stepping}\nmicrocode\t: {revision:#x}\nphysical id\t: 0\n"
        f"core id\t\t: {index // 2}\nflags\t\t: {flags}\n\n"
        for index, revision in enumerate(microcode)
    )


def server(cpu, revision, flags="fpu ssbd", bugs="", log=None, smt="on", line="", files=None, **changes):
    """The facts of a physical x86 host, or with the flag `hypervisor` a guest. `cpu` is like 06-6a-06."""
    numbers = [int(part, 16) for part in cpu.split("-")]
    vendor, like = ("GenuineIntel", "cascade lake") if numbers[0] == 6 else ("AuthenticAMD", "zen 2")
    tree = host_files(like, line, smt=smt, **{"spec_rstack_overflow": "Not affected", **changes}) | (files or {})
    tree["/proc/cpuinfo"] = x86_cpuinfo(vendor, *numbers, f"{flags}\nbugs\t\t: {bugs}", [revision])
    if log is not None:
        tree["/var/log/dmesg"] = "\n".join(["DMI: Dell Inc. PowerEdge", *log, ""])
    return gather(tree)[0]


def write_tree(root, files):
    for path, content in files.items():
        target = Path(root, path.lstrip("/"))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def gather(files, catalogue=None):
    with tempfile.TemporaryDirectory() as root:
        return gather_facts(Host(write_tree(root, files)), catalogue or Catalogue())


def facts_of(machine, line="", release=None, **changes):
    return gather(host_files(machine, line, release, **changes))[0]
