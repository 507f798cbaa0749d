# SPDX-License-Identifier: GPL-3.0-or-later
"""A one-shot for a GRUB that cannot write its own environment: a flag on the ESP, which it can write.

The trial entry stands behind a gate in custom.cfg. The gate opens only once GRUB has marked every copy of the flag as
used and has read that back, so whatever goes wrong, the default entry boots.
"""

import hashlib
import re
from typing import List, NamedTuple, Optional

from .._errors import Refusal
from .._host import Host
from . import grubenv, storage
from .bls import TRIAL_ID
from .files import put, remove_drafts
from .grub_location import ESPS

_FILE = "specfleet.env"
_FLAG = "specfleet_flag"
# The firmware also numbers disks that Linux does not show, such as a BMC's virtual media.
_UNSEEN_DISKS = 16

# Signed builds of GRUB cannot load modules, and SUSE's has no wildcards, so the disks are tried by number.
# GRUB writes to the members of a mirror one by one. A copy that it could not reach would still be set after the others
# are lost, which is why the copies are counted: one x for each, since its scripts cannot add.
_GATE = """\
# Open only if this boot can use up the flag on the ESP.
insmod part_gpt
insmod part_msdos
insmod fat
set specfleet_open=
set specfleet_files=
set specfleet_count=
set specfleet_mark=used_{id}
for specfleet_disk in {disks}; do
  for specfleet_part in {partitions}; do
    set specfleet_file="(hd$specfleet_disk,$specfleet_part)/{file}"
    set {flag}=
    if [ -f "$specfleet_file" ]; then load_env -f "$specfleet_file" {flag}; fi
    if [ "${flag}" = {id} ]; then
      set specfleet_files="$specfleet_files $specfleet_file"
      set specfleet_count="x$specfleet_count"
    elif [ "${flag}" = used_{id} ]; then
      set specfleet_mark=missed_{id}
    fi
  done
done
if [ "$specfleet_count" "<" {copies} ]; then set specfleet_mark=missed_{id}; fi
{own_esp}if [ "$specfleet_mark" = used_{id} ]; then set specfleet_open={id}; fi
for specfleet_file in $specfleet_files; do
  set {flag}="$specfleet_mark"
  save_env -f "$specfleet_file" {flag}
  set {flag}=
  load_env -f "$specfleet_file" {flag}
  if [ "${flag}" != used_{id} ]; then set specfleet_open=; fi
done
"""
# A copy that a hook has made on a second ESP does not count by itself.
_OWN_ESP = "if ! search --no-floppy --fs-uuid --set=specfleet_file {uuid}; then set specfleet_mark=missed_{id}; fi\n"
_BEHIND_THE_GATE = 'if [ "$specfleet_open" = {id} ]; then\n{entry}set default={id}\nfi\n'
_ANY_GATE = re.compile(re.escape(_GATE.partition("\n")[0]) + r'.*?(?=^if \[ "\$specfleet_open" = )', re.DOTALL | re.M)
_ID = re.compile(rf"esp[0-9a-f]{{8}}_{TRIAL_ID}")


class Esp(NamedTuple):
    point: str
    # The partitions' numbers on their disks, and how many of them the firmware sees.
    partitions: List[int]
    copies: int
    uuid: Optional[str]


def find(host: Host) -> Esp:
    """Raises Refusal, with a sentence on why no ESP can hold the flag."""
    if not host.exists("/sys/firmware/efi"):
        raise Refusal("This host did not start by UEFI, so no ESP can hold it instead.")
    refusals = []
    for mount in _mounted(host):
        try:
            return _usable(host, mount)
        except Refusal as refusal:
            refusals.append(f"The ESP could hold it instead, but {refusal}")
    raise Refusal(refusals[0] if refusals else "The ESP can hold it instead, once every boot mounts it at /boot/efi.")


def entry_id(marker: Optional[str]) -> str:
    """Each trial has its own, so that a stale copy of the flag opens no later gate."""
    return f"esp{hashlib.sha256(ascii(marker).encode()).hexdigest()[:8]}_{TRIAL_ID}"


def id_in(text: str) -> Optional[str]:
    found = _ID.search(text)
    return found.group() if found else None


def gated(host: Host, esp: Esp, trial_id: str, entry: str) -> str:
    """GRUB script that offers the entry and makes it the default, on one boot at most."""
    disks = sum(bool(storage.PLAIN_DISK.fullmatch(name)) for name in host.list_dir("/sys/block")) + _UNSEEN_DISKS
    gate = _GATE.format(
        id=trial_id,
        file=_FILE,
        flag=_FLAG,
        disks=" ".join(map(str, range(disks))),
        partitions=" ".join(map(str, esp.partitions)),
        copies="x" * esp.copies,
        own_esp=_OWN_ESP.format(uuid=esp.uuid, id=trial_id) if esp.uuid else "",
    )
    return gate + _BEHIND_THE_GATE.format(id=trial_id, entry=entry)


def for_dry_run(script: str, flag: str) -> str:
    """The script as it acts when GRUB finds this flag. A dry run has no disks to look on."""
    return _ANY_GATE.sub(f"set specfleet_open={flag if _ID.fullmatch(flag) else ''}\n", script)


def pending(host: Host) -> str:
    """A flag that has led to no trial; empty for none. One that GRUB has marked as missed opens no gate any more."""
    flags = [grubenv.parse(host.read(path) or "").get(_FLAG, "") for path in paths(host)]
    return next((flag for flag in flags if id_in(flag) and f"used_{id_in(flag)}" not in flags), "")


def set_flag(host: Host, esp: Esp, trial_id: str) -> None:
    put(host, f"{esp.point}/{_FILE}", grubenv.with_value(grubenv.BLANK, _FLAG, trial_id))


def remove(host: Host) -> None:
    """From every ESP, since a hook may keep a second one in step with the first."""
    for mount in _mounted(host):
        names = host.list_dir(mount.point, f"*{_FILE}*")
        ours = [name for name in names if name in (_FILE, f".{_FILE}.specfleet~")]
        remove_drafts(host, [f"{mount.point}/{name}" for name in ours])


def paths(host: Host) -> List[str]:
    return [f"{mount.point}/{_FILE}" for mount in _mounted(host)]


def _mounted(host: Host) -> List[storage.Mount]:
    """The usual places first, then second ESPs such as /boot/efi2."""
    for point in ESPS:
        # Looking mounts an automounted partition.
        host.exists(f"{point}/EFI")
    by_point = {mount.point: mount for mount in storage.mounts(host)}
    points = [point for point in by_point if point == "/boot" or point.lower().startswith(ESPS)]
    points.sort(key=lambda point: (point not in ESPS, point))
    return [by_point[point] for point in points if by_point[point].filesystem == "vfat"]


def _usable(host: Host, mount: storage.Mount) -> Esp:
    unwritable = " ".join(storage.write_refusals(host, mount.point))
    if unwritable:
        raise Refusal(unwritable[0].lower() + unwritable[1:])
    options = next((row.options for row in storage.fstab(host) if row.point == mount.point), [])
    if "ro" in options or ("noauto" in options and "x-systemd.automount" not in options):
        raise Refusal(f"{mount.point} would not be writable after a reboot. Take ro and noauto off it in /etc/fstab.")
    names = _as_the_firmware_sees_it(host, mount)
    numbers = [_partition_number(host, name) for name in names]
    if not numbers or not all(numbers):
        raise Refusal(f"{mount.point} is on {mount.source}, which is not a partition that GRUB can write.")
    return Esp(mount.point, sorted(set(numbers)), len(numbers), _volume_id(host, mount.source))


def _as_the_firmware_sees_it(host: Host, mount: storage.Mount) -> List[str]:
    """A device for each copy of the file system. Only the partition number in its name matters."""
    name = storage.block_of(host, mount)
    array = re.fullmatch(r"(md\d+)(p\d+)?", name)
    if not array:
        return [] if storage.abstraction(host, mount) else [name]
    folder = f"/sys/block/{array.group(1)}/md"
    metadata = host.value(f"{folder}/metadata_version")
    # The firmware's own RAID, such as Intel's, is one disk to it.
    if metadata.startswith("external:"):
        return [name]
    # Only with its metadata at the end does a member look like a plain file system.
    if host.value(f"{folder}/level") != "raid1" or metadata not in ("0.90", "1.0"):
        return []
    if host.value(f"{folder}/sync_action") == "recover":
        raise Refusal(f"{mount.source} is being rebuilt. Wait until /proc/mdstat shows that it has finished.")
    members = [one for one in host.list_dir(folder, "dev-*") if "in_sync" in host.value(f"{folder}/{one}/state")]
    return [name if array.group(2) else member[len("dev-") :] for member in members]


def _partition_number(host: Host, name: str) -> int:
    """0 for a whole disk."""
    found = re.match(r"part(\d+)-mpath-", host.value(f"/sys/block/{name}/dm/uuid"))
    found = found or re.fullmatch(r"(?:(?:sd|vd|xvd|hd)[a-z]+|.*\dp)(\d+)", name)
    return int(found.group(1)) if found else 0


def _volume_id(host: Host, device: str) -> Optional[str]:
    """From the boot sector, as GRUB reads it. udev's link is missing for one of two clones."""
    sector = host.read_bytes(device, 512) or b""
    if sector[510:] != b"\x55\xaa":
        return None
    is_fat32 = sector[22:24] == b"\0\0"
    number = int.from_bytes(sector[67:71] if is_fat32 else sector[39:43], "little")
    return f"{number >> 16:04X}-{number & 0xFFFF:04X}"
