# SPDX-License-Identifier: GPL-3.0-or-later
"""Which hosts get their one-shot from a flag on the ESP, and that it comes and goes like any other."""

import subprocess

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._boot import esp_flag
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError, Refusal
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host

from tests.support import boot_trees as trees
from tests.support.boot_actions import TRIAL, arm, booted, facts_of, replace, stack_of

FLAG = "boot/efi/specfleet.env"


def in_lvm(root, build=trees.debian_grub):
    trees.mount(build(root), "/boot", "ext4", "/dev/dm-1")
    trees.write(root, "sys/block/dm-1/dm/uuid", "LVM-abc\n")
    return root


def refusal_of(root):
    before = trees.snapshot(root)
    with pytest.raises(Refusal) as refusal:
        arm(root)
    assert trees.snapshot(root) == before
    assert facts_of(root)["trial_refusals"] == [str(refusal.value)]
    return str(refusal.value)


@pytest.mark.parametrize(
    ("build", "filesystem", "device"),
    [
        (trees.debian_grub, "ext4", "dm-1"),
        (trees.ubuntu_cloud, "zfs", "bpool"),
        (trees.suse_grub, "btrfs", "sda2"),
        (trees.el8, "xfs", "md127"),
        (trees.el9, "xfs", "md127"),
    ],
)
def test_a_trial_boots_once_and_grubenv_is_never_touched(tmp_path, build, filesystem, device):
    trees.mount(trees.uefi(build(tmp_path)), "/boot", filesystem, f"/dev/{device}")
    before, variables = trees.snapshot(tmp_path), trees.get_grubenv(tmp_path)
    stack = arm(tmp_path)
    assert trees.get_grubenv(tmp_path) == variables
    assert facts_of(tmp_path)["lines"]["next_boot"].endswith(TRIAL)
    assert [booted(tmp_path), booted(tmp_path)] == [f"{trees.LINE} {TRIAL}", trees.LINE]
    stack.clean_up()
    assert trees.snapshot(tmp_path) == before


def test_a_grub_that_can_write_its_environment_leaves_the_esp_alone(tmp_path):
    arm(trees.uefi(trees.debian_grub(tmp_path)))
    assert not (tmp_path / FLAG).exists()
    assert trees.get_grubenv(tmp_path)["next_entry"]


def test_bios_is_refused_even_with_an_esp_mounted(tmp_path):
    trees.mount(in_lvm(tmp_path), "/boot/efi", "vfat", "/dev/sda1")
    assert "which is on LVM (/dev/dm-1), so a trial would boot every time. This host did not start by UEFI" in (
        refusal_of(tmp_path)
    )


def test_an_esp_must_be_mounted_and_writable(tmp_path):
    (in_lvm(tmp_path) / trees.EFIVARS).mkdir(parents=True)
    trees.mount(tmp_path, "/media/stick", "vfat", "/dev/sdc1")
    assert "once every boot mounts it at /boot/efi" in refusal_of(tmp_path)
    trees.mount(tmp_path, "/boot/efi", "vfat", "/dev/sda1", "ro")
    assert "Mount /boot/efi read-write" in refusal_of(tmp_path)
    trees.uefi(tmp_path, "sdb1", "/boot/efi2")
    arm(tmp_path)
    assert (tmp_path / "boot/efi2/specfleet.env").exists()


@pytest.mark.parametrize(
    ("device", "changes", "expected"),
    [
        ("sda15", {}, ([15], 1)),
        ("nvme10n1p2", {}, ([2], 1)),
        ("dm-2", {"dm-2/dm/uuid": "part3-mpath-36"}, ([3], 1)),
        ("md0", {}, ([1, 2], 2)),
        ("md0", {"md0/md/metadata_version": "0.90", "md0/md/dev-sdc1/state": "in_sync,write_mostly"}, ([1, 2], 3)),
        ("md0", {"md0/md/dev-sda1/state": "faulty", "md0/md/dev-sdc1/state": "spare"}, ([2], 1)),
        ("md0p4", {}, ([4], 2)),
        ("md0p4", {"md0/md/metadata_version": "external:/md127/0"}, ([4], 1)),
        ("md0", {"md0/md/metadata_version": "1.2"}, "not a partition that GRUB can write"),
        ("md0", {"md0/md/level": "raid0"}, "not a partition that GRUB can write"),
        ("md0", {"md0/md/sync_action": "recover"}, "being rebuilt"),
        ("nvme0n1", {}, "not a partition that GRUB can write"),
        ("loop0p1", {}, "not a partition that GRUB can write"),
    ],
)
def test_the_copies_are_those_that_the_firmware_sees(tmp_path, device, changes, expected):
    trees.mirror(trees.uefi(in_lvm(tmp_path), device), "md0", ["sda1", "nvme0n1p2"])
    for path, value in changes.items():
        trees.write(tmp_path, f"sys/block/{path}", f"{value}\n")
    if isinstance(expected, str):
        assert expected in refusal_of(tmp_path)
    else:
        esp = esp_flag.find(Host(str(tmp_path)))
        assert (esp.partitions, esp.copies) == expected


def test_the_menu_needs_custom_cfg_but_no_logic_for_next_entry(tmp_path):
    replace(trees.uefi(in_lvm(tmp_path)), "boot/grub/grub.cfg", "save_env next_entry", "true")
    assert facts_of(tmp_path)["trial_refusals"] == []
    replace(tmp_path, "boot/grub/grub.cfg", trees.CUSTOM, f"{trees.CUSTOM}set default=0\n")
    assert "fixed default" in refusal_of(tmp_path)


def test_an_entry_file_is_no_place_for_the_trial_since_it_has_no_gate(tmp_path):
    assert "does not include custom.cfg" in refusal_of(trees.uefi(in_lvm(tmp_path, trees.image_builder)))


def test_someone_elses_next_entry_is_refused_and_outlives_our_clean_up(tmp_path):
    stack = arm(trees.debian_on_raid1(tmp_path))
    trees.set_grubenv(tmp_path, next_entry="theirs")
    stack.clean_up()
    assert "Someone else's one-shot boot of 'theirs'" in refusal_of(tmp_path)


def test_the_return_timer_and_the_clean_up_reach_a_copy_on_a_second_esp(tmp_path):
    before = trees.snapshot(trees.uefi(trees.uefi(in_lvm(tmp_path)), "nvme1n1p1", "/boot/efi2"))

    def arm_and_copy():
        stack = arm(tmp_path)
        trees.write(tmp_path, "boot/efi2/specfleet.env", trees.read(tmp_path, FLAG))
        return stack

    command = arm_and_copy().disarm_command()
    subprocess.run([f"{tmp_path}{word}" if word.startswith("/") else word for word in command], check=True)
    assert not stack_of(tmp_path).one_shot_pending()
    assert booted(tmp_path) == trees.LINE
    stack = arm_and_copy()
    trees.write(tmp_path, "boot/efi/.specfleet.env.specfleet~", "cut short")
    stack.clean_up()
    assert trees.snapshot(tmp_path) == before


def test_a_flag_that_grub_has_marked_as_missed_is_noticed_and_boots_nothing(tmp_path):
    stack = arm(trees.debian_on_raid1(tmp_path))
    replace(tmp_path, FLAG, "flag=", "flag=missed_")
    assert stack.one_shot_pending()
    assert stack.next_entry() == stack.default_entry()
    assert stack.disarm()
    assert not (tmp_path / FLAG).exists()


@pytest.mark.parametrize(
    ("options", "allowed"), [("ro", False), ("noauto", False), ("noauto,x-systemd.automount", True)]
)
def test_an_esp_that_is_writable_only_until_the_reboot_is_refused(tmp_path, options, allowed):
    trees.write(trees.debian_on_raid1(tmp_path), "etc/fstab", f"UUID=0A1B-2C3D /boot/efi vfat {options} 0 1\n")
    assert ["/etc/fstab" in refusal for refusal in facts_of(tmp_path)["trial_refusals"]] == ([] if allowed else [True])


def test_a_used_flag_that_cannot_be_removed_is_reported_but_bars_no_way_home(tmp_path, monkeypatch):
    before, remove = trees.snapshot(trees.debian_on_raid1(tmp_path)), Host.remove

    def read_only(host, path):
        if path == f"/{FLAG}":
            raise MitigationError(f"Cannot remove {path}")
        return remove(host, path)

    stack = arm(tmp_path)
    assert TRIAL in booted(tmp_path)
    monkeypatch.setattr(Host, "remove", read_only)
    assert stack.disarm()
    assert booted(tmp_path) == trees.LINE
    with pytest.raises(MitigationError, match=FLAG):
        stack.clean_up()
    assert set(trees.snapshot(tmp_path)) - set(before) == {FLAG}
