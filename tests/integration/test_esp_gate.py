# SPDX-License-Identifier: GPL-3.0-or-later
"""The gate before a trial entry, run by GRUB itself as a program (grub-emu) on disks that are temporary files."""

import itertools
import re
import shutil
import subprocess

import pytest

from tests.support import boot_trees as trees
from tests.support.boot_actions import arm, stack_of

ESP_OFFSET = 1 << 20


def run(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, errors="replace", check=True, timeout=60, **options)


class Server:
    def __init__(self, folder, mirrored, fat=16):
        self.folder, self.root, self.fat = folder, folder / "root", fat
        trees.debian_on_raid1(self.root)
        if not mirrored:
            trees.uefi(self.root, "sda1")
        self.disk("a", "0A1B2C3D")
        with (folder / "a").open("rb") as disk:
            disk.seek(ESP_OFFSET)
            trees.write(self.root, "dev/md0" if mirrored else "dev/sda1", disk.read(512))
        arm(self.root)
        self.copy_flag_to("a")

    def disk(self, name, volume_id):
        with (self.folder / name).open("wb") as disk:
            disk.truncate(40 << 20)
        run("/usr/sbin/sfdisk", self.folder / name, input="label: gpt\nstart=1MiB, size=36MiB, type=uefi\n")
        esp = ("-F", str(self.fat), "-s", "1", "-i", volume_id, "--offset", str(ESP_OFFSET // 512))
        run("/usr/sbin/mkfs.vfat", *esp, self.folder / name, str(34 << 10 if self.fat == 32 else 8 << 10))

    def copy_flag_to(self, name):
        run("mcopy", "-o", "-i", f"{self.folder / name}@@{ESP_OFFSET}", self.root / "boot/efi/specfleet.env", "::")

    def clone(self):
        shutil.copy(self.folder / "a", self.folder / "b")

    def flag_on(self, name):
        text = run("mtype", "-i", f"{self.folder / name}@@{ESP_OFFSET}", "::specfleet.env").stdout
        return re.search(r"specfleet_flag=(.*)", text)[1]

    def boots_trial(self, disks, before=""):
        """GRUB sees only the disks in its map, and stops before its menu."""
        (self.folder / "map").write_text("".join(f"(hd{n}) {self.folder / name}\n" for n, name in enumerate(disks)))
        script = f'{before}\nsource (host){self.root}/boot/grub/custom.cfg\necho "chose <$default>"\nexit\n'
        (self.folder / "grub.cfg").write_text(script)
        done = run("grub-emu", "-m", self.folder / "map", "-r", "host", "-d", self.folder, stdin=subprocess.DEVNULL)
        return re.search(r"chose <(\w*)>", done.stdout)[1].endswith("specfleet_trial")


@pytest.mark.parametrize("fat", [16, 32])
def test_the_gate_opens_once(tmp_path, fat):
    server = Server(tmp_path, mirrored=False, fat=fat)
    run("grub-script-check", server.root / "boot/grub/custom.cfg")
    server.disk("data", "11112222")
    assert [server.boots_trial(["data", "a"]) for __ in range(2)] == [True, False]
    run("mcopy", "-o", "-i", f"{tmp_path / 'a'}@@{ESP_OFFSET}", "::specfleet.env", server.root / "boot/efi")
    assert not stack_of(server.root).one_shot_pending()


@pytest.mark.parametrize("second_esp", ["mirror", "copied by a hook", "without the flag"])
def test_no_loss_or_return_of_disks_boots_a_trial_twice(tmp_path, second_esp):
    server = Server(tmp_path, mirrored=second_esp == "mirror")
    if second_esp == "mirror":
        server.clone()
    else:
        server.disk("b", "11112222")
    if second_esp == "copied by a hook":
        server.copy_flag_to("b")
    armed = {name: (tmp_path / name).read_bytes()[: 2 * ESP_OFFSET] for name in "ab"}
    for first, second in itertools.product(["ab", "a", "b"], repeat=2):
        for name, start in armed.items():
            with (tmp_path / name).open("r+b") as disk:
                disk.write(start)
        trials = [server.boots_trial(disks) for disks in (first, second, "ba")]
        assert trials[0] == (first == "ab" or (first == "a" and second_esp != "mirror")), first
        assert sum(trials) <= 1, (first, second)


def test_the_members_of_a_mirror_stay_the_same(tmp_path):
    server = Server(tmp_path, mirrored=True)
    server.clone()
    assert server.boots_trial("ab")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_mirror_that_lacks_a_disk_cancels_the_trial_for_good(tmp_path):
    server = Server(tmp_path, mirrored=True)
    assert not server.boots_trial("a")
    assert server.flag_on("a").startswith("missed_")
    server.clone()
    assert not server.boots_trial("ab")


def test_two_paths_to_one_disk_boot_the_trial_once(tmp_path):
    server = Server(tmp_path, mirrored=False)
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    assert [server.boots_trial("ab") for __ in range(2)] == [True, False]


@pytest.mark.parametrize("outcome", ["false", "true"], ids=["refused", "dropped in silence"])
def test_a_write_that_does_not_reach_the_disk_keeps_the_gate_shut(tmp_path, outcome):
    server = Server(tmp_path, mirrored=False)
    custom = server.root / "boot/grub/custom.cfg"
    custom.write_text(custom.read_text().replace("save_env", "lose"))
    assert not server.boots_trial("a", before=f"function lose {{ {outcome}; }}")


def test_an_earlier_trials_flag_neither_opens_the_gate_nor_bars_it(tmp_path):
    server = Server(tmp_path, mirrored=False)
    server.clone()
    stack = stack_of(server.root)
    stack.arm(f"{trees.ROOT} specfleet.trial=8")
    assert not server.boots_trial("ab")
    server.copy_flag_to("a")
    assert server.boots_trial("ab")
