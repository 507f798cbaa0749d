# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._boot.detect import detect
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError, Refusal
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host

from tests.support import boot_trees as trees
from tests.support.boot_actions import facts_of, stack_of

STACKS = {
    "debian_grub": "grub-debian",
    "ubuntu_cloud": "grub-debian",
    "suse_grub": "grub-suse",
    "amazon_linux_2": "grub-redhat",
    "el8": "grub-bls",
    "el9": "grub-bls",
    "image_builder": "grub-bls",
    "systemd_boot": "systemd-boot",
    "debian_on_raid1": "grub-debian",
}


@pytest.mark.parametrize("tree", trees.BUILDERS)
def test_each_stack_is_described(tmp_path, tree):
    facts = facts_of(trees.BUILDERS[tree](tmp_path))
    lines = facts["lines"]
    assert facts["stack"] == STACKS[tree]
    assert facts["booted_in_lab"] == (tree in ("debian_grub", "debian_on_raid1", "systemd_boot"))
    assert lines["running"].endswith(lines["default"])
    assert lines["next_boot"] == lines["default"]
    assert lines["template"] == (None if tree == "systemd_boot" else lines["default"])
    assert (facts["default_kernel"], facts["kernels"]) == (trees.KERNELS[0], list(trees.KERNELS))
    assert facts["trial_refusals"] == facts["change_refusals"] == facts["reboot_refusals"] == []


@pytest.mark.parametrize(
    ("path", "content", "stack"),
    [
        (".dockerenv", "", "container"),
        ("proc/1/environ", "container=lxc\0", "container"),
        ("proc/sys/kernel/osrelease", "5.15.1-microsoft-standard-WSL2", "container"),
        ("etc/NIXOS", "", "NixOS"),
        ("etc/zipl.conf", "", "zipl"),
        ("sys/firmware/opal/msglog", "", "petitboot"),
        ("etc/kernelstub/configuration", "", "kernelstub"),
        ("etc/sysconfig/bootloader", 'LOADER_TYPE="grub2-bls"\n', "sdbootutil"),
    ],
)
def test_what_owns_the_line_is_named_and_refused(tmp_path, path, content, stack):
    trees.write(trees.debian_grub(tmp_path), path, content)
    facts = facts_of(tmp_path)
    assert (facts["loader"], facts["stack"], len(facts["trial_refusals"])) == (None, stack, 1)
    assert facts["lines"]["running"]


def test_another_loaders_files_count_only_without_evidence_of_grub(tmp_path):
    trees.write(trees.debian_grub(tmp_path), "boot/extlinux/extlinux.conf", "")
    assert facts_of(tmp_path)["stack"] == "grub-debian"
    trees.write(tmp_path, "proc/cmdline", "BOOT_IMAGE=/vmlinuz ro initrd=/initrd\n")
    assert facts_of(tmp_path)["stack"] == "extlinux"


def test_chain_loading_needs_an_explicit_choice(tmp_path):
    trees.debian_grub(tmp_path)
    trees.set_efi(tmp_path, "LoaderInfo", "systemd-boot 252")
    trees.set_efi(tmp_path, "LoaderEntrySelected", "grub.conf")
    with pytest.raises(Refusal, match="set the bootloader option"):
        stack_of(tmp_path)
    assert stack_of(tmp_path, "GRUB2").name == "grub-debian"


def test_a_running_host_is_not_claimed_on_its_files_alone(tmp_path, monkeypatch):
    trees.write(trees.debian_grub(tmp_path), "proc/cmdline", "root=/dev/vda ro\n")
    host = Host(str(tmp_path))
    monkeypatch.setattr(Host, "path", lambda self, path: self.root + self.resolve(path))
    monkeypatch.setattr(Host, "is_live", True)
    with pytest.raises(Refusal, match="network, a hypervisor or kexec"):
        detect(host)


def test_a_tree_with_no_loader_or_both_is_refused(tmp_path):
    assert "neither" in facts_of(tmp_path)["change_refusals"][0]
    trees.write(tmp_path, "etc/default/grub", "")
    trees.write(tmp_path, "efi/loader/loader.conf", "")
    assert "both" in facts_of(tmp_path)["change_refusals"][0]


def test_an_unreadable_menu_gives_unknown_lines(tmp_path, monkeypatch):
    trees.debian_grub(tmp_path)
    read = Host.read
    monkeypatch.setattr(
        Host, "read", lambda host, path, *limit: None if path.endswith("grub.cfg") else read(host, path, *limit)
    )
    facts = facts_of(tmp_path)
    assert (facts["stack"], facts["lines"]["default"]) == ("grub-debian", None)
    assert "Run as root" in facts["trial_refusals"][0]


def test_a_misspelt_loader_gets_a_suggestion(tmp_path):
    with pytest.raises(MitigationError, match="Did you mean 'systemd-boot'"):
        stack_of(tmp_path, "systemdboot")
