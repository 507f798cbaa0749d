# SPDX-License-Identifier: GPL-3.0-or-later
import shutil

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._boot import proxmox_esps
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError, Refusal
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host

from tests.support import boot_trees as trees
from tests.support import proxmox_trees as proxmox
from tests.support.boot_actions import arm, change, facts_of, replace, stack_of, to_line, with_generator

FIRST, SECOND = (f"{trees.ESPS}/{uuid}" for uuid in proxmox.UUIDS)
ENTRY = f"loader/entries/proxmox-{proxmox.KERNELS[0]}.conf"


@pytest.fixture(params=[proxmox.boot_tool_grub, proxmox.boot_tool_systemd_boot])
def root(request, tmp_path):
    return request.param(tmp_path)


def words_on_esps(root):
    return {name: text.split() for name, text in trees.snapshot(root).items() if name.startswith(trees.ESPS)}


def test_the_line_is_read_from_the_esps_whichever_stack_of_that_loader_is_named(root):
    facts = facts_of(root)
    assert facts["stack"] == f"proxmox-{facts['loader']}"
    assert facts["lines"]["running"].endswith(facts["lines"]["default"])
    assert facts["lines"]["template"] == facts["lines"]["default"]
    assert (facts["default_kernel"], facts["change_refusals"]) == (proxmox.KERNELS[0], [])
    assert facts_of(root, bootloader=facts["loader"]) == facts_of(root, bootloader=facts["stack"]) == facts


def test_every_esp_gets_what_a_refresh_would_write_and_a_rollback_leaves_nothing(root):
    before, line = trees.snapshot(root), stack_of(root).default_line()
    change(root, ["nosmt"])
    to_line(root, line)
    assert trees.snapshot(root) == before
    assert change(root, ["nosmt"])["changed"]
    ours = words_on_esps(root)
    assert trees.boot(root).endswith("quiet nosmt")
    proxmox.refresh(root)
    assert words_on_esps(root) == ours
    assert not change(root, ["nosmt"])["changed"]


def test_a_pinned_kernel_stays_the_default(root):
    proxmox.pin(root, proxmox.KERNELS[1])
    proxmox.refresh(root)
    assert facts_of(root)["default_kernel"] == proxmox.KERNELS[1]
    change(root, ["nosmt"])
    line = trees.boot(root)
    assert (proxmox.KERNELS[1] in line, line.split()[-1]) == (True, "nosmt")


def test_a_pin_that_nobody_has_refreshed_is_not_put_into_effect(root):
    proxmox.pin(root, proxmox.KERNELS[1])
    change(root, ["nosmt"])
    assert proxmox.KERNELS[0] in trees.boot(root)


def test_without_the_boot_tool_a_pin_outlasts_the_regenerated_menu(tmp_path, monkeypatch):
    proxmox.pin(proxmox.with_grub(tmp_path), proxmox.KERNELS[1])
    trees.regenerate(tmp_path)
    runs = with_generator(monkeypatch)
    assert change(tmp_path, ["nosmt"])["changed"]
    line = trees.boot(tmp_path)
    assert (runs, proxmox.KERNELS[1] in line, line.split()[-1]) == (["grub-mkconfig"], True, "nosmt")


def test_a_pin_for_the_next_boot_is_someone_elses_one_shot(root):
    trees.write(root, "etc/kernel/next-boot-pin", proxmox.KERNELS[1] + "\n")
    assert f"one-shot boot of '{proxmox.KERNELS[1]}'" in facts_of(root)["reboot_refusals"][0]


def test_esps_that_differ_give_no_default_line(root):
    replace(root, f"{SECOND}/{ENTRY if trees.read(root, f'{SECOND}/{ENTRY}') else 'grub/grub.cfg'}", "quiet", "nopti")
    assert facts_of(root)["lines"]["default"] is None
    with pytest.raises(Refusal, match=r"9E8F-7A6B boots .*nopti.*proxmox-boot-tool refresh"):
        change(root, ["nosmt"])


def test_a_missing_esp_is_named_and_stops_a_change(root):
    shutil.rmtree(root / SECOND)
    assert "9E8F-7A6B is missing" in " ".join(facts_of(root)["notes"])
    with pytest.raises(Refusal, match="proxmox-boot-tool clean"):
        change(root, ["nosmt"])


@pytest.mark.parametrize("failure", [MitigationError, KeyboardInterrupt])
@pytest.mark.parametrize("esp", [FIRST, SECOND])
def test_a_change_that_fails_at_one_esp_leaves_all_as_they_were(root, monkeypatch, esp, failure):
    before, write = trees.snapshot(root), Host.write

    def fail_on_that_esp(host, path, text, *mode):
        if esp in path and "nosmt" in text:
            raise failure("The disk is gone.")
        write(host, path, text, *mode)

    monkeypatch.setattr(Host, "write", fail_on_that_esp)
    with pytest.raises(failure):
        change(root, ["nosmt"])
    stack_of(root).clean_up()
    assert trees.snapshot(root) == before


def test_a_power_cut_between_two_esps_is_resolved(root, monkeypatch):
    before, write, cut = trees.snapshot(root), Host.write, root.parent / f"{root.name}-cut"

    def copy_before_the_first_esp(host, path, *rest):
        if FIRST in path and not cut.exists():
            shutil.copytree(root, cut)
        write(host, path, *rest)

    monkeypatch.setattr(Host, "write", copy_before_the_first_esp)
    change(root, ["nosmt"])
    assert "nosmt" in trees.boot(cut)
    assert "Took back" in stack_of(cut).clean_up()[0]
    assert trees.snapshot(cut) == before


def test_a_tree_without_esps_has_only_its_source_file_edited(root):
    shutil.rmtree(root / trees.ESPS)
    before = trees.snapshot(root)
    assert change(root, ["nosmt"])["after"].endswith("nosmt")
    changed = [name for name, text in trees.snapshot(root).items() if before.get(name) != text and "var/" not in name]
    is_grub = facts_of(root)["loader"] == "grub"
    assert changed == ["etc/default/grub.d/zz-specfleet.cfg" if is_grub else "etc/kernel/cmdline"]


@pytest.mark.parametrize("rest", ["", "\n", "\r\n", "\nmitigations=off\n", "\n# nosmt\n"])
def test_only_the_first_line_of_the_template_counts(tmp_path, rest):
    trees.write(proxmox.boot_tool_systemd_boot(tmp_path), "etc/kernel/cmdline", f"{proxmox.ZFS_ROOT} quiet{rest}")
    assert facts_of(tmp_path)["lines"]["template"] == f"{proxmox.ZFS_ROOT} quiet"
    change(tmp_path, ["nosmt"])
    assert (tmp_path / "etc/kernel/cmdline").read_bytes() == f"{proxmox.ZFS_ROOT} quiet nosmt{rest}".encode()


def test_a_template_that_the_tool_would_reject_is_refused(tmp_path):
    trees.write(proxmox.boot_tool_systemd_boot(tmp_path), "etc/kernel/cmdline", f"# Ours\n{proxmox.ZFS_ROOT}\n")
    with pytest.raises(Refusal, match="root= on the first line"):
        change(tmp_path, ["nosmt"])


def test_a_tree_that_never_booted_must_name_its_loader(root):
    for folder in ("proc", "sys", trees.ESPS):
        shutil.rmtree(root / folder)
    with pytest.raises(Refusal, match="both GRUB and systemd-boot"):
        stack_of(root)
    assert change(root, ["nosmt"], bootloader="systemd-boot")["changed"]


def test_a_trial_boots_once_from_any_esp_and_survives_a_refresh(tmp_path):
    before = trees.snapshot(proxmox.boot_tool_systemd_boot(tmp_path))
    arm(tmp_path)
    assert all(list((tmp_path / esp).glob("loader/entries/*trial*")) for esp in (FIRST, SECOND))
    assert "specfleet.trial" in trees.boot(tmp_path)
    proxmox.refresh(tmp_path)
    assert "specfleet.trial" not in trees.boot(tmp_path)
    stack_of(tmp_path).clean_up()
    assert trees.snapshot(tmp_path) == before


def test_an_esp_that_cannot_be_mounted_is_never_passed_over(root, monkeypatch):
    def run(host, argv):
        if argv[-1].endswith(proxmox.UUIDS[1]):
            raise MitigationError("bad superblock")

    for uuid in proxmox.UUIDS:
        trees.write(root, f"dev/disk/by-uuid/{uuid}", "")
    with_generator(monkeypatch)
    monkeypatch.setattr(Host, "run", run)
    monkeypatch.setattr(proxmox_esps, "_hide_our_mounts", lambda: None)
    facts = facts_of(root)
    assert facts["lines"]["default"] is None
    assert "9E8F-7A6B cannot be mounted (bad superblock)" in facts["change_refusals"][0]
