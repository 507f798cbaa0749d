# SPDX-License-Identifier: GPL-3.0-or-later
import os
import shutil

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import Refusal
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial import kexec_image
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial.methods import kexec_way, switch_for

from tests.support import boot_trees, kexec_trees
from tests.support.boot_trees import KERNELS, LINE, ROOT, write
from tests.support.kexec_trees import pe_file

DEFAULT = f"{ROOT} {LINE}"
EXTRAS = "mitigations=off specfleet.trial=1"
LOCKDOWN = {"sys/kernel/security/lockdown": "none [integrity] confidentiality\n"}


def tree(root, stack="debian_grub", files=None):
    boot_trees.BUILDERS[stack](root)
    (root / "run/systemd/system").mkdir(parents=True, exist_ok=True)
    for path, content in (files or {}).items():
        write(root, path, content)
    return root


def switch(root, method=None):
    return switch_for(Host(str(root)), "auto", [], method)


def way(root):
    return kexec_way(Host(str(root)), "auto", [])


def arm(root, extras=EXTRAS, kernel=None):
    switch(root, "kexec").arm(f"{way(root)['line']} {extras}", kernel)


def uki_host(root, **options):
    return kexec_trees.make_uki_host(tree(root, "systemd_boot"), **options)


def ostree_host(root):
    tree(root, "image_builder", {"run/ostree-booted": ""})
    shutil.rmtree(root / "boot/loader/entries")
    for version, name, release in ((9, "old", KERNELS[1]), (10, "new", KERNELS[0])):
        kernel, initramfs = (f"/ostree/fcos-{name}/{file}-{release}" for file in ("vmlinuz", "initramfs"))
        options = f"mitigations=auto,nosmt $ignition_firstboot ostree=/ostree/boot.1/fcos/{name}/0"
        entry = f"version {version}\noptions {options}\nlinux /boot{kernel}\ninitrd /boot{initramfs}\n"
        write(root, f"boot/loader/entries/ostree-{version}.conf", entry)
        write(root, f"boot{kernel}", "kernel")
        write(root, f"boot{initramfs}", "initramfs")
    running = options.replace("$ignition_firstboot", "ignition.firstboot")
    write(root, "proc/cmdline", f"BOOT_IMAGE=(hd0,gpt3)/boot{kernel} {running}\n")
    return root


@pytest.mark.parametrize("stack", ["debian_grub", "ubuntu_cloud", "suse_grub", "el8", "el9", "systemd_boot"])
def test_a_trial_tells_the_loader_nothing_and_leaves_nothing(tmp_path, stack):
    root = tree(tmp_path, stack)
    before, home, approved = boot_trees.snapshot(root), boot_trees.boot(root), way(root)["line"]

    arm(root)

    assert switch(root).is_armed() and way(root)["refusals"] == []
    changed = {path for path, __ in boot_trees.snapshot(root).items() ^ before.items()}
    assert changed <= {"var/lib/specfleet/boot/trial.json", "etc/kernel/cmdline"}
    assert [KERNELS[0] in file for file in kexec_trees.loaded(root)[1]] == [True, True]
    assert kexec_trees.start_image(root).endswith(f"{approved} {EXTRAS}")
    assert not switch(root).is_armed() and way(root) == {"refusals": [], "line": approved, "kernel": KERNELS[0]}
    assert boot_trees.boot(root) == home
    switch(root).clean_up()
    assert boot_trees.snapshot(root) == before


def test_cleaning_up_unloads_our_image_and_nobody_elses(tmp_path):
    root = tree(tmp_path)
    arm(root)
    switch(root).clean_up()
    assert not kexec_trees.is_loaded(root)

    arm(root)
    kexec_trees.start_image(root)
    write(root, "sys/kernel/kexec_loaded", "1\n")
    switch(root).disarm()
    assert kexec_trees.is_loaded(root)
    with pytest.raises(Refusal, match="A kexec image is loaded"):
        arm(root)


def test_another_kernel_is_started_under_its_own_name(tmp_path):
    arm(tree(tmp_path), kernel=KERNELS[1])
    line, files = kexec_trees.loaded(tmp_path)
    assert files == [f"/boot/vmlinuz-{KERNELS[1]}", f"/boot/initrd.img-{KERNELS[1]}"]
    assert line.startswith(f"BOOT_IMAGE={files[0]} root=")


def test_a_kernel_update_in_a_trial_does_not_inherit_its_line(tmp_path):
    root = tree(tmp_path, "systemd_boot")
    arm(root)
    kexec_trees.start_image(root)
    boot_trees.install_kernel(root, "6.13.1-amd64")
    assert "mitigations=off" not in boot_trees.boot(root)


def test_the_loader_is_known_in_a_trial_that_cannot_see_the_firmware(tmp_path):
    root = tree(tmp_path, "systemd_boot", {"etc/default/grub": ""})
    arm(root)
    kexec_trees.start_image(root)
    shutil.rmtree(root / boot_trees.EFIVARS)
    assert switch(root).stack.default_line() == DEFAULT


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"proc/sys/kernel/kexec_load_disabled": "1\n"}, "kexec_load_disabled is 1"),
        ({"proc/sys/kernel/kexec_load_limit_reboot": "1\n"}, "kexec_load_limit_reboot"),
        (LOCKDOWN | {f"boot/vmlinuz-{KERNELS[0]}": pe_file(text=b"x")}, "lockdown .* unsigned"),
        ({"sys/hypervisor/guest_type": "PV\n"}, "Xen"),
        ({"etc/default/kexec": "LOAD_KEXEC=true\n"}, "skip the boot loader"),
        ({"etc/crypttab": "data /dev/sdb none tpm2-device=auto,tpm2-pcrs=7+11\n"}, "PCR 11, so kexec"),
        ({"run/initramfs/.need_shutdown": "", "sys/block/md126/md/metadata_version": "external:/md127/0"}, "RAID"),
        ({".dockerenv": ""}, "container"),
    ],
)
def test_refusals(tmp_path, files, reason):
    root = tree(tmp_path, files=files)
    before = boot_trees.snapshot(root)
    assert way(root)["refusals"]
    with pytest.raises(Refusal, match=reason):
        switch(root, "kexec").arm(f"{DEFAULT} {EXTRAS}", None)
    assert boot_trees.snapshot(root) == before and not kexec_trees.is_loaded(root)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("sys/kernel/kexec_loaded", "built without kexec"),
        ("run/systemd/system", "no systemd"),
        (f"boot/initrd.img-{KERNELS[0]}", "which is missing"),
    ],
)
def test_what_is_missing_is_named(tmp_path, path, reason):
    (tree(tmp_path) / path).rename(tmp_path / "gone")
    assert reason in way(tmp_path)["refusals"][0]


def test_a_signed_kernel_passes_lockdown_and_a_crash_kernel_is_no_obstacle(tmp_path):
    files = {f"boot/vmlinuz-{KERNELS[0]}": pe_file(signed=True), "sys/kernel/kexec_crash_loaded": "1\n"}
    assert way(tree(tmp_path, files=LOCKDOWN | files))["refusals"] == []


@pytest.mark.parametrize(
    "token", ["dis_ucode_ldr", "dis-ucode-ldr", "microcode=dis_ucode_ldr", "microcode.amd_sha_check=off"]
)
def test_a_line_that_changes_microcode_loading_is_refused(tmp_path, token):
    with pytest.raises(Refusal, match="which microcode is loaded"):
        arm(tree(tmp_path), f"{token} {EXTRAS}")


def test_dracut_does_not_get_the_shutdown_while_a_trial_is_armed(tmp_path):
    mark = write(tree(tmp_path), "run/initramfs/.need_shutdown", "")
    arm(tmp_path)
    assert not mark.exists()
    switch(tmp_path).disarm()
    assert os.listdir(mark.parent) == [mark.name]


def contents(root):
    stack = switch(root, "kexec").stack
    image, found = kexec_image.image_of(stack, stack.default_entry()), []
    for pieces in ([image.kernel], image.initramfs):
        with kexec_image.joined(stack.host, pieces) as descriptor:
            found.append(os.read(descriptor, 4096))
    return found


@pytest.mark.parametrize("loader", ["systemd-boot 257", ""])
def test_a_uki_is_taken_apart_and_keeps_its_line_through_trials(tmp_path, loader):
    root = uki_host(tmp_path, loader=loader)
    write(root, "boot/efi/EFI/Linux/a-older.efi", pe_file(linux=b"older", uname=KERNELS[1].encode()))
    assert contents(root) == [b"kernel", b"early\0\0\0main"]
    for number in (1, 2):
        arm(root, f"nopti specfleet.trial={number}")
        assert kexec_trees.start_image(root) == f"{DEFAULT} nopti specfleet.trial={number}"


def test_a_uki_without_a_release_section_is_known_by_its_kernel(tmp_path):
    kernel = bytes(0x202) + b"HdrS" + bytes(8) + b"\x10\0" + f"{KERNELS[0]} (builder@host) #1\0".encode()
    assert contents(uki_host(tmp_path, linux=kernel, uname=None))[0] == kernel


def test_a_uki_that_an_update_has_replaced_is_refused(tmp_path):
    assert "reboot if an update" in way(uki_host(tmp_path, uname=b"6.13.1-amd64"))["refusals"][0]


def test_under_lockdown_the_kernel_inside_a_uki_must_be_signed(tmp_path):
    for signed in (False, True):
        root = uki_host(tmp_path / str(signed), signed=True, linux=pe_file(signed=signed))
        write(root, *next(iter(LOCKDOWN.items())))
        assert bool(way(root)["refusals"]) != signed


def test_ostree_starts_the_booted_deployment_without_its_first_boot(tmp_path):
    arm(ostree_host(tmp_path))
    line, files = kexec_trees.loaded(tmp_path)
    assert files == [f"/boot/ostree/fcos-new/{name}-{KERNELS[0]}" for name in ("vmlinuz", "initramfs")]
    assert line == f"BOOT_IMAGE=(hd0,gpt3){files[0]} mitigations=auto,nosmt ostree=/ostree/boot.1/fcos/new/0 {EXTRAS}"


@pytest.mark.parametrize(
    ("path", "text"), [("run/ostree/staged-deployment", ""), ("proc/cmdline", "ostree=/ostree/boot.1/fcos/old/0\n")]
)
def test_ostree_with_another_deployment_waiting_is_refused_but_finds_home(tmp_path, path, text):
    write(ostree_host(tmp_path), path, text)
    assert "Another ostree deployment" in way(tmp_path)["refusals"][0]
    assert "fcos/new" in switch(tmp_path).stack.default_line()


def test_any_other_loader_is_passed_by_with_the_running_kernel(tmp_path):
    root = tree(tmp_path, files={"etc/kernelstub/configuration": "{}", "boot/intel-ucode.img": "four"})
    assert way(root) == {"refusals": [], "line": DEFAULT, "kernel": KERNELS[0]}
    assert contents(root) == [b"kernel", b"fourinitrd"]
