# SPDX-License-Identifier: GPL-3.0-or-later
"""Encrypted volumes that would stop an unattended boot."""

import base64
import json
import re
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set

from .. import _cmdline as cmdline
from .._host import Host
from . import storage

# The names by which an operator can waive these refusals.
SEALED = "sealed_disk"
PASSPHRASE = "passphrase_disk"
WAIVERS = (SEALED, PASSPHRASE)

# systemd finds these by their partition types, and opens them under these names.
_DISCOVERED = ("root", "usr", "home", "srv", "var", "tmp", "swap")
_COMMAND_LINE_PCRS = {"8", "9", "12", "pcrlock"}
# These grow while a system runs, and only a reset empties them.
_LASTING_PCRS = {"10", "11", "15"}
_JSON_OFFSET = 4096
_LARGEST_HEADER = 4 * 1024 * 1024


class _Volume(NamedTuple):
    device: str
    has_key: bool
    options: List[str]
    is_listed: bool


def obstacles(host: Host, by_kexec: bool = False) -> Dict[str, List[str]]:
    """Sentences, by the name of the waiver that lifts them."""
    found: Dict[str, List[str]] = {SEALED: [], PASSPHRASE: []}
    upset = _COMMAND_LINE_PCRS | _LASTING_PCRS if by_kexec else _COMMAND_LINE_PCRS
    cause = "kexec" if by_kexec else "another command line"
    for name, volume in sorted(_volumes(host).items()):
        at_boot = (volume.is_listed and "noauto" not in volume.options) or _is_opened_at_boot(host, name)
        if volume.is_listed and not at_boot:
            continue
        unlockers = _unlockers(host, volume.device)
        declared = [option.partition("=")[2] for option in volume.options if option.startswith("tpm2-pcrs=")]
        bound = set(re.findall(r"\d+", " ".join(declared))).union(*unlockers or []) & upset
        if bound:
            policy = "a pcrlock policy" if "pcrlock" in bound else "PCR " + ", ".join(sorted(bound, key=int))
            found[SEALED].append(
                f"The key of the encrypted volume {name} is sealed in the TPM to {policy}, so {cause} "
                "would make the boot ask for a passphrase. Bind it to PCR 7 alone"
            )
        elif at_boot and not unlockers and not volume.has_key:
            doubt = " (its header cannot be read)" if unlockers is None else ""
            found[PASSPHRASE].append(
                f"The encrypted volume {name} seems to need a passphrase or PIN typed at boot{doubt}. "
                "Enrol a key that unlocks it unattended"
            )
    return found


def _volumes(host: Host) -> Dict[str, _Volume]:
    volumes = {}
    for line in (host.read("/etc/crypttab") or "").splitlines():
        fields = line.split()
        if len(fields) >= 2 and not fields[0].startswith("#"):
            name, source, key, options = [*fields, "", ""][:4]
            device = storage.device_path(host, source)
            volumes[name] = _Volume(device, key not in ("", "none", "-"), options.split(","), True)
    for mapper in host.list_dir("/sys/block", "dm-*"):
        if (host.read(f"/sys/block/{mapper}/dm/uuid") or "").startswith("CRYPT-LUKS"):
            name = (host.read(f"/sys/block/{mapper}/dm/name") or mapper).strip()
            for below in host.list_dir(f"/sys/block/{mapper}/slaves"):
                volumes[name] = volumes.get(name, _Volume("", False, [], False))._replace(device=f"/dev/{below}")
    return volumes


def _unlockers(host: Host, device: str) -> Optional[List[Set[str]]]:
    """The PCRs of each LUKS2 token that unlocks without a person; None if the header is unreadable."""
    start = host.read_bytes(device, 16)
    if start is None:
        return None
    if not start.startswith(b"LUKS\xba\xbe\0\2"):
        return []
    header = host.read_bytes(device, min(int.from_bytes(start[8:], "big"), _LARGEST_HEADER)) or b""
    try:
        found = []
        for token in json.loads(header[_JSON_OFFSET:].partition(b"\0")[0].decode())["tokens"].values():
            if token["type"] == "systemd-tpm2" and not token.get("tpm2-pin"):
                pcrs = {str(pcr) for pcr in token.get("tpm2-pcrs", []) + token.get("tpm2_pubkey_pcrs", [])}
                found.append(pcrs | {"pcrlock"} if token.get("tpm2_pcrlock") else pcrs)
            elif token["type"] == "clevis":
                found.append(set(_clevis_pcrs(token["jwe"]["protected"])))
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    return found


def _clevis_pcrs(protected: str) -> Iterator[str]:
    pin: Dict[str, Any] = json.loads(base64.urlsafe_b64decode(protected + "==").decode())["clevis"]
    yield from re.findall(r"\d+", str(pin.get("tpm2", {}).get("pcr_ids", "")))
    for share in pin.get("sss", {}).get("jwe", []):
        yield from _clevis_pcrs(share.partition(".")[0])


def _is_opened_at_boot(host: Host, name: str) -> bool:
    """Whether a boot opens a volume that crypttab does not ask for. In doubt, it does."""
    node = storage.block_name(host, f"/dev/mapper/{name}")
    needed = _needed_devices(host)
    return name in _DISCOVERED or needed is None or node in needed or _is_on_the_line(host, name, node)


def _is_on_the_line(host: Host, name: str, node: str) -> bool:
    uuid = "".join((host.read(f"/sys/block/{node}/dm/uuid") or "").split("-")[2:3])
    for token in cmdline.kernel_tokens(host.read("/proc/cmdline") or ""):
        parameter, value = cmdline.name_of(token).lower(), cmdline.value_of(token) or ""
        if parameter == "rd.auto" and value != "0":
            return True
        words = re.findall(r"[^=:,/]+", value) if "luks" in parameter or "crypt" in parameter else []
        # dracut takes the start of a UUID for the whole.
        starts = [word.lower().replace("luks-", "").replace("-", "") for word in words]
        if name in words or any(len(start) > 1 and uuid.startswith(start) for start in starts):
            return True
    return False


def _needed_devices(host: Host) -> Optional[Set[str]]:
    """Everything under the root and under what fstab waits for; None if some of that cannot be traced."""
    rows = [row for row in storage.fstab(host) if not {"noauto", "nofail"} & set(row.options)]
    mounts = {mount.point: mount for mount in storage.mounts(host)}
    if "/" not in mounts:
        return None
    pending = [storage.block_name(host, row.source) for row in rows]
    for mount in (mounts[point] for point in ("/", "/usr", *(row.point for row in rows)) if point in mounts):
        if mount.point == "/" or mount.source.startswith("/dev/") or mount.filesystem == "zfs":
            node = storage.block_of(host, mount)
            if not (storage.PLAIN_DISK.fullmatch(node) or host.list_dir(f"/sys/block/{node}")):
                return None
            pending += [node, *_btrfs_companions(host, node)]
    needed: Set[str] = set()
    while pending:
        node = pending.pop()
        if node not in needed:
            needed.add(node)
            pending += host.list_dir(f"/sys/block/{node}/slaves")
    return needed


def _btrfs_companions(host: Host, node: str) -> Set[str]:
    """The mount table names only one of a file system's devices."""
    groups = (host.list_dir(f"/sys/fs/btrfs/{uuid}/devices") for uuid in host.list_dir("/sys/fs/btrfs"))
    return {member for group in groups if node in group for member in group}
