# SPDX-License-Identifier: GPL-3.0-or-later
"""GRUB 2.14's own blscfg picks its default in other ways than Red Hat's."""

import random
import subprocess

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._boot.bls import upstream_grub_key

from tests.support import boot_trees as trees
from tests.support.boot_actions import stack_of

UPSTREAM, EL10 = ["blsuki"], ["blsuki", "blscfg"]


def host_with(root, modules, saved_entry, **tree):
    trees.set_grubenv(trees.el9(root, **tree), saved_entry=saved_entry)
    for module in modules:
        trees.write(root, f"boot/grub2/x86_64-efi/{module}.mod", "module")
    return stack_of(root)


@pytest.mark.parametrize(("modules", "release"), [([], 1), (EL10, 1), (UPSTREAM, 0)])
def test_an_id_that_starts_with_a_digit_names_an_entry_only_for_red_hat(tmp_path, modules, release):
    stack = host_with(tmp_path, modules, f"{trees.MACHINE_ID}-{trees.KERNELS[1]}")
    assert stack.default_kernel() == trees.KERNELS[release]


@pytest.mark.parametrize(("modules", "first"), [(EL10, "6.1.0-9-cloud-amd64"), (UPSTREAM, "6.12.9-amd64")])
def test_the_first_entry_depends_on_whose_command_sorts_them(tmp_path, modules, first):
    assert host_with(tmp_path, modules, "0", kernels=("6.12.9-amd64", "6.1.0-9-cloud-amd64")).default_kernel() == first


def test_names_rank_as_in_gnu_sort_which_shares_the_comparison():
    pick = random.Random(0).choices
    parts = ["-", "-", ".", ".", "_", "+", "~", "0", "1", "9", "12", "el9", "rc", "x86_64", "debug", "Z"]
    names = {f"m{''.join(pick(parts, k=length % 7))}.conf" for length in range(3000)}
    done = subprocess.run(
        ["sort", "-V"], input="\n".join(names), env={"LC_ALL": "C"}, capture_output=True, text=True, check=True
    )
    keys = [upstream_grub_key(name) for name in done.stdout.split()]
    assert len(keys) > 1000 and keys == sorted(keys)
