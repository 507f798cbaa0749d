# SPDX-License-Identifier: GPL-3.0-or-later
"""Faults that other tools have had, each as a test. The two about waiting for a reboot are tested with the run."""

import base64
import json

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils import _cmdline as cmdline
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import Refusal

from tests.support import boot_trees as trees
from tests.support.boot_actions import arm, booted, change, encrypt, facts_of, lasting, replace, stack_of

LINUX, DEFAULT = "GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT"
SHELL_STACKS = [trees.debian_grub, trees.suse_grub, trees.amazon_linux_2]


def with_defaults(build, root, text):
    build(root)
    trees.write(root, "etc/default/grub", text)
    trees.regenerate(root)
    trees.boot(root)


def refuse_trial(root, reason):
    before = trees.snapshot(root)
    with pytest.raises(Refusal, match=reason):
        arm(root)
    assert trees.snapshot(root) == before


@pytest.mark.parametrize("name", ["provider.cfg", "99-x.cfg", "zz-top.cfg", "zzz.cfg"])
def test_a_providers_drop_in_does_not_override_ours(tmp_path, name):
    trees.write(tmp_path, f"etc/default/grub.d/{name}", f'{DEFAULT}="consoleblank=0"\n')
    change(trees.debian_grub(tmp_path), ["nosmt"])
    assert lasting(tmp_path) == "consoleblank=0 nosmt"


def test_a_drop_in_that_arrives_later_is_overtaken(tmp_path):
    change(trees.debian_grub(tmp_path), ["nosmt"])
    trees.write(tmp_path, "etc/default/grub.d/zzz-late.cfg", f'{DEFAULT}="quiet"\n')
    assert change(tmp_path, ["nosmt"])["changed"]
    assert lasting(tmp_path) == "quiet nosmt"
    assert len(list(tmp_path.glob("etc/default/grub.d/*specfleet*"))) == 1


@pytest.mark.parametrize("build", SHELL_STACKS)
def test_the_two_grub_cmdline_variables_are_not_merged(tmp_path, build):
    with_defaults(build, tmp_path, f'{LINUX}="ro"\n{DEFAULT}="console=ttyS1"\n')
    assert [change(tmp_path, ["pti=on"])["changed"] for _ in range(2)] == [True, False]
    assert trees.shell_variables(tmp_path, LINUX, DEFAULT) == ["ro", "console=ttyS1 pti=on"]


@pytest.mark.parametrize("build", SHELL_STACKS)
def test_an_absent_variable_adds_nothing_of_its_own(tmp_path, build):
    with_defaults(build, tmp_path, "GRUB_TIMEOUT=2")
    change(tmp_path, ["mds=full"])
    assert lasting(tmp_path) == "mds=full"


@pytest.mark.parametrize("build", SHELL_STACKS)
@pytest.mark.parametrize("variable", [LINUX, DEFAULT])
def test_either_variable_may_be_the_only_one(tmp_path, build, variable):
    with_defaults(build, tmp_path, f'{variable}="console=ttyS0 mitigations=off"\n')
    change(tmp_path, ["mitigations=auto"])
    assert lasting(tmp_path) == "console=ttyS0 mitigations=auto"


@pytest.mark.parametrize("build", trees.BUILDERS.values())
def test_a_parameter_is_removed_by_name_or_by_value(tmp_path, build):
    build(tmp_path, "mds=off xmds=1 mds=full console=tty0 console=ttyS0")
    change(tmp_path, absent=["mds"])
    change(tmp_path, absent=["console=ttyS0"])
    assert booted(tmp_path) == lasting(tmp_path) == "xmds=1 console=tty0"


@pytest.mark.parametrize("build", trees.BUILDERS.values())
def test_repeats_cause_no_reboot_and_no_growth(tmp_path, build):
    before = trees.snapshot(build(tmp_path, "quiet nosmt quiet nosmt"))
    result = change(tmp_path, ["nosmt"])
    assert (result["changed"], result["reboot_required"]) == (False, False)
    assert trees.snapshot(tmp_path) == before


def test_entries_that_a_regeneration_skipped_are_updated(tmp_path):
    replace(trees.el9(tmp_path, "quiet"), "etc/default/grub", "quiet", "quiet nosmt")
    assert "differ in nosmt" in " ".join(facts_of(tmp_path)["notes"])
    assert change(tmp_path, ["nosmt"])["reboot_required"]
    assert booted(tmp_path) == "quiet nosmt"


def test_a_kernel_installed_before_the_reboot_has_the_change(any_tree):
    change(any_tree, ["tsx=off"])
    trees.install_kernel(any_tree, "6.13.1-amd64")
    assert booted(any_tree) == f"{trees.LINE} tsx=off"
    assert trees.read(any_tree, "proc/sys/kernel/osrelease") == "6.13.1-amd64\n"


def test_an_entry_only_edit_is_reported_and_made_durable(tmp_path):
    trees.write(trees.el9(tmp_path, "quiet nosmt"), "etc/default/grub", f'{DEFAULT}="quiet"\n')
    facts = facts_of(tmp_path)
    assert "nosmt" not in facts["lines"]["template"]
    assert "not durable" in " ".join(facts["notes"])
    result = change(tmp_path, ["nosmt"])
    assert (result["changed"], result["reboot_required"]) == (True, False)
    assert lasting(tmp_path) == "quiet nosmt"


def test_a_fused_token_is_not_taken_for_the_parameter(tmp_path):
    trees.write(trees.el8(tmp_path, "nopti"), "proc/cmdline", "BOOT_IMAGE=/vmlinuz console=ttyS1,9600nopti\n")
    assert change(tmp_path, ["nopti"])["reboot_required"]


def test_tuneds_variable_is_kept_expanded_and_never_contradicted(tmp_path):
    trees.set_grubenv(trees.el8(tmp_path, "quiet"), tuned_params="skew_tick=1 nopti")
    extension = f'{DEFAULT}="${{{DEFAULT}:+${DEFAULT} }}\\$tuned_params"\n'
    trees.write(tmp_path, "etc/default/grub", trees.read(tmp_path, "etc/default/grub") + extension)
    assert not change(tmp_path, ["nopti"])["changed"]
    change(tmp_path, ["nosmt"])
    assert booted(tmp_path) == "quiet nosmt skew_tick=1 nopti"
    assert trees.read(tmp_path, "etc/default/grub").endswith(extension)
    with pytest.raises(Refusal, match=r"nopti comes from \$tuned_params, which tuned owns"):
        change(tmp_path, ["pti=on"])


@pytest.mark.parametrize(("build", "vendor"), [(trees.debian_grub, "debian"), (trees.el9, "redhat")])
def test_the_pointer_on_the_esp_is_left_alone(tmp_path, build, vendor):
    pointer = "search --fs-uuid --set=dev 1234\nset prefix=($dev)/grub\nconfigfile $prefix/grub.cfg\n"
    file = trees.write(build(tmp_path), f"boot/efi/EFI/{vendor}/grub.cfg", pointer)
    trees.set_efi(tmp_path, "LoaderInfo", "GRUB 2.12")
    change(tmp_path, ["nosmt"])
    assert file.read_text() == pointer
    assert booted(tmp_path).endswith("nosmt")


def test_el8_keeps_its_menu_on_the_esp_and_its_link_to_grubenv(tmp_path):
    esp = trees.el8(tmp_path) / "boot/efi/EFI/redhat"
    esp.mkdir(parents=True)
    for name in ("grub.cfg", "grubenv"):
        (tmp_path / "boot/grub2" / name).rename(esp / name)
    (tmp_path / "boot/grub2/grubenv").symlink_to("../efi/EFI/redhat/grubenv")
    change(tmp_path, ["nosmt"])
    arm(tmp_path)
    assert (tmp_path / "boot/grub2/grubenv").is_symlink()
    assert trees.get_grubenv(tmp_path)["kernelopts"].endswith("nosmt")
    assert "specfleet.trial" in (esp / "custom.cfg").read_text()


@pytest.mark.parametrize(("info", "loader"), [("systemd-boot 252", "systemd-boot"), ("GRUB 2.12", "grub")])
def test_the_loader_that_booted_wins_also_on_proxmox(tmp_path, info, loader):
    trees.systemd_boot(trees.debian_grub(tmp_path))
    trees.set_efi(tmp_path, "LoaderInfo", info)
    assert stack_of(tmp_path).loader == loader
    trees.write(tmp_path, "etc/kernel/proxmox-boot-uuids", "AB12-CD34\n")
    assert stack_of(tmp_path).name == f"proxmox-{loader}"


@pytest.mark.parametrize("release", [trees.KERNELS[0], "6.13.1-amd64"])
def test_a_kernel_or_initramfs_update_does_not_inherit_the_trial(any_tree, release):
    stack = arm(any_tree)
    trees.boot(any_tree)
    trees.install_kernel(any_tree, release)
    stack.disarm()
    assert booted(any_tree) == trees.LINE


@pytest.mark.parametrize("stem", ["ab12-5.14.0-9.el9.x86_64", "5.14.0-9", "linux"])
def test_a_trial_file_does_not_outrank_an_unsaved_default(tmp_path, stem):
    newest, older = sorted(trees.image_builder(tmp_path).glob("boot/loader/entries/*"), reverse=True)
    older.unlink()
    newest.rename(newest.with_name(f"{stem}.conf"))
    stack = arm(tmp_path)
    assert stack.default_entry().id == stem
    assert "specfleet.trial" in booted(tmp_path)
    assert booted(tmp_path) == trees.LINE


@pytest.mark.parametrize(
    "config",
    [
        "set timeout=1\nblscfg\n",
        f"load_env\nblscfg\n{trees.CUSTOM}",
        'load_env\nset default="${next_entry}"\nblscfg\n',
        trees.ONE_SHOT_HEADER % "0" + "set default=0\nblscfg\n",
    ],
)
def test_a_menu_without_working_one_shot_logic_is_refused(tmp_path, config):
    trees.write(trees.el9(tmp_path), "boot/grub2/grub.cfg", config)
    refuse_trial(tmp_path, "no one-shot logic")


@pytest.mark.parametrize(
    ("filesystem", "device", "named"),
    [
        ("btrfs", "sda2", "btrfs"),
        ("zfs", "bpool", "zfs"),
        ("f2fs", "sda2", "f2fs"),
        ("ext4", "md0", "software RAID"),
        ("xfs", "dm-3", "LVM"),
        ("ext4", "nbd0", "not a plain partition"),
    ],
)
def test_a_grubenv_that_grub_cannot_clear_is_refused(tmp_path, filesystem, device, named):
    trees.mount(trees.debian_grub(tmp_path), "/boot", filesystem, f"/dev/{device}")
    trees.write(tmp_path, "sys/block/dm-3/dm/uuid", "LVM-abc\n")
    refuse_trial(tmp_path, f"cannot clear a one-shot.*{named}")
    assert change(tmp_path, ["nosmt"])["changed"]


def test_root_on_lvm_with_a_plain_boot_is_fine(tmp_path):
    trees.mount(trees.el9(tmp_path), "/", "xfs", "/dev/mapper/vg-root")
    assert arm(tmp_path).one_shot_pending()


def only_entry(root, name, default):
    newest, older = sorted(trees.systemd_boot(root).glob("boot/efi/loader/entries/*"), reverse=True)
    older.unlink()
    newest.write_text(newest.read_text().replace("sort-key   debian\n", ""))
    newest.rename(newest.with_name(name))
    trees.write(root, "boot/efi/loader/loader.conf", f"default {default}\n")


@pytest.mark.parametrize("version", [241, 247, 252, 257])
@pytest.mark.parametrize("name", ["main.conf", "arch.conf", "3f1c-6.1.conf"])
def test_a_default_that_matches_nothing_does_not_fall_to_the_trial(tmp_path, name, version):
    only_entry(tmp_path, name, "other")
    trees.set_efi(tmp_path, "LoaderInfo", f"systemd-boot {version}")
    assert "matches no entry" in " ".join(facts_of(tmp_path)["notes"])
    assert arm(tmp_path).default_entry().id.endswith(name)


def test_a_pattern_that_would_choose_the_trial_is_refused(tmp_path):
    only_entry(tmp_path, "main.conf", "*trial*")
    refuse_trial(tmp_path, "bootctl set-default main.conf")


def test_read_only_efi_variables_are_refused(tmp_path):
    trees.mount(trees.systemd_boot(tmp_path), f"/{trees.EFIVARS}", "efivarfs", "efivarfs", "ro")
    refuse_trial(tmp_path, "EFI variables are read-only")


def test_a_signed_uki_is_audited_but_not_changed(tmp_path):
    trees.systemd_boot(tmp_path)
    trees.set_efi(tmp_path, "StubInfo", "systemd-stub 252")
    trees.write(tmp_path, f"boot/efi/{trees.MACHINE_ID}/{trees.KERNELS[0]}/linux", b"MZ\0\0.cmdline")
    assert facts_of(tmp_path)["trial_refusals"] == []
    trees.write(tmp_path, f"{trees.EFIVARS}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", b"\6\0\0\0\1")
    assert facts_of(tmp_path)["lines"]["running"].endswith(trees.LINE)
    refuse_trial(tmp_path, "signed unified kernel image")
    with pytest.raises(Refusal, match="signed unified kernel image"):
        change(tmp_path, ["nosmt"])


def test_a_unified_kernel_image_as_the_default_is_refused(tmp_path):
    trees.write(trees.systemd_boot(tmp_path), "boot/efi/EFI/Linux/debian-6.12.efi", b"MZ")
    refuse_trial(tmp_path, "unified kernel image debian-6.12.efi")
    assert facts_of(tmp_path)["change_refusals"]


def clevis(pin):
    return base64.urlsafe_b64encode(json.dumps({"clevis": pin}).encode()).decode().rstrip("=")


@pytest.mark.parametrize(
    ("token", "named"),
    [
        ({"type": "systemd-tpm2", "tpm2-pcrs": [7, 8]}, "PCR 8"),
        ({"type": "systemd-tpm2", "tpm2-pcrs": [12, 9]}, "PCR 9, 12"),
        ({"type": "systemd-tpm2", "tpm2-pcrs": [], "tpm2_pcrlock": True}, "pcrlock"),
        ({"type": "clevis", "jwe": {"protected": clevis({"tpm2": {"pcr_ids": "7,9"}})}}, "PCR 9"),
        (
            {"type": "clevis", "jwe": {"protected": clevis({"sss": {"jwe": [clevis({"tpm2": {"pcr_ids": "8"}})]}})}},
            "PCR 8",
        ),
    ],
)
def test_a_disk_sealed_to_the_command_line_is_refused_unless_waived(tmp_path, token, named):
    encrypt(trees.el9(tmp_path), token)
    refuse_trial(tmp_path, f"{named}.*sealed_disk")
    with pytest.raises(Refusal, match=named):
        change(tmp_path, ["nosmt"])
    assert change(tmp_path, ["nosmt"], waivers=["sealed_disk"])["changed"]
    assert arm(tmp_path, waivers=["sealed_disk"]).one_shot_pending()


def test_a_disk_sealed_to_pcr_7_alone_is_not_refused(tmp_path):
    encrypt(trees.el9(tmp_path), {"type": "systemd-tpm2", "tpm2-pcrs": [7]})
    assert arm(tmp_path).one_shot_pending()


def test_ostree_is_refused_whichever_loader_is_named(tmp_path):
    trees.write(trees.el9(tmp_path), "run/ostree-booted", "")
    assert facts_of(tmp_path)["stack"] == "ostree"
    with pytest.raises(Refusal, match=r"rpm-ostree kargs.*ostree-finalize-staged\.service"):
        change(tmp_path, ["nosmt"], bootloader="grub")


def test_nosmt_inside_another_value_is_named_with_the_real_state(tmp_path):
    trees.write(trees.el9(tmp_path, "mitigations=auto,nosmt nosmt"), "sys/devices/system/cpu/smt/control", "off\n")
    result = change(tmp_path, absent=["nosmt"])
    assert not cmdline.contains(result["after"], "nosmt")
    (warning,) = result["warnings"]
    assert warning.startswith("mitigations=auto,nosmt still turns SMT off")
    assert "now 'off'" in warning


@pytest.mark.parametrize(
    ("path", "content"),
    [("sys/kernel/kexec_loaded", "1\n"), ("etc/default/kexec", "LOAD_KEXEC=true\n"), ("run/nextroot/usr/x", "")],
)
def test_a_reboot_that_would_skip_the_loader_is_refused(tmp_path, path, content):
    trees.write(trees.debian_grub(tmp_path), "sys/kernel/kexec_crash_loaded", "1\n")
    assert facts_of(tmp_path)["trial_refusals"] == []
    trees.write(tmp_path, path, content)
    refuse_trial(tmp_path, "so a reboot would")
