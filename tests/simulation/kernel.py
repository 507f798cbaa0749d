# SPDX-License-Identifier: GPL-3.0-or-later
"""What a kernel does when one of its run-time switches is written to, for a simulated host."""

from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host

from tests.support import boot_trees
from tests.support.kernel_trees import CPUS, STATUS

SMT = f"{CPUS}/smt/control"
FLUSH = "/sys/module/kvm_intel/parameters/vmentry_l1d_flush"
HUGE_PAGES = "/sys/module/kvm/parameters/nx_huge_pages"
_SIBLINGS = (2, 3)
_FLUSHES = {"cond": "conditional cache flushes", "always": "cache flushes", "never": "vulnerable"}
_SPLITS = {"Y": "KVM: Mitigation: Split huge pages", "N": "KVM: Vulnerable"}

# Files that a host can be given, to have at every boot.
WITH_SMT = {SMT: "on", f"{CPUS}/smt/active": "1", f"{CPUS}/online": "0,1,2,3"}
WITH_SMT |= {f"{CPUS}/cpu{number}/online": "1" for number in (1, *_SIBLINGS)}
WITH_GUESTS = {
    "/proc/4711/comm": "qemu-system-x86",
    FLUSH: "cond",
    f"{STATUS}/l1tf": "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT disabled",
    HUGE_PAGES: "Y",
    f"{STATUS}/itlb_multihit": _SPLITS["Y"],
}
WITH_PRCTL = {
    "/proc/self/status": "Speculation_Store_Bypass:\tthread vulnerable\nSpeculationIndirectBranch:\tconditional enabled"
}


class Kernel(Host):
    def set_value(self, path, word):
        is_new = self.value(path) != word
        super().set_value(path, word)
        if path == FLUSH:
            self._show(f"{STATUS}/l1tf", f"Mitigation: PTE Inversion; VMX: {_FLUSHES[word]}, SMT disabled")
        elif path == HUGE_PAGES:
            self._show(f"{STATUS}/itlb_multihit", _SPLITS[word])
        else:
            for number in _SIBLINGS if path == SMT and is_new else ():
                self._show(f"{CPUS}/cpu{number}/online", int(word == "on"))
            online = [0, *(number for number in (1, *_SIBLINGS) if self.value(f"{CPUS}/cpu{number}/online") == "1")]
            self._show(f"{CPUS}/online", ",".join(map(str, online)))
            self._show(f"{CPUS}/smt/active", int(any(number in online for number in _SIBLINGS)))

    def _show(self, path, text):
        boot_trees.write(self.root, path.lstrip("/"), f"{text}\n")
