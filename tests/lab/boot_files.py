# SPDX-License-Identifier: GPL-3.0-or-later
"""Fingerprints of everything that decides how a guest boots."""

import hashlib

_SEPARATOR = "== grubenv"
_PLACES = (
    "/boot /etc/default/grub* /etc/grub.d /etc/kernel"
    " /sys/firmware/efi/efivars/LoaderEntryDefault-* /sys/firmware/efi/efivars/LoaderEntryOneShot-*"
    " /sys/firmware/efi/efivars/LoaderConfigTimeout*"
)
COMMAND = f"""
set -e
for place in {_PLACES}; do
    [ ! -e "$place" ] || find "$place" -xtype f ! -name random-seed ! -name NvVars -exec sha256sum {{}} +
done
echo '{_SEPARATOR}'
for block in /boot/grub*/grubenv; do [ ! -e "$block" ] || cat "$block"; done
"""


def parse(output: str) -> dict[str, str]:
    sums, _, grubenv = output.partition(f"{_SEPARATOR}\n")
    files = {path: digest for digest, path in (line.split("  ", 1) for line in sums.splitlines())}
    for path in files.keys() & {"/boot/grub/grubenv", "/boot/grub2/grubenv"}:
        # GRUB clears a one-shot by leaving an empty `next_entry=` behind.
        variables = [line for line in grubenv.splitlines() if not line.startswith("#") and line.partition("=")[2]]
        files[path] = hashlib.sha256("\n".join(sorted(variables)).encode()).hexdigest()
    return files
