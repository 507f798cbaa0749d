# SPDX-License-Identifier: GPL-3.0-or-later
"""File trees that stand for hosts of each boot stack, and small models of what loaders and hooks do to them.

The models share no code with the collection, so that a mistake in one shows up against the other.
"""

import fnmatch
import re
import shlex
import subprocess
import uuid
from pathlib import Path

MACHINE_ID = "3f1c9a7e5b2d4c6e8a0b1c2d3e4f5a6b"
ROOT_UUID = "0b8f6c1e-7d52-4a39-9c41-5e2f8a7d3b10"
ROOT = f"root=UUID={ROOT_UUID} ro"
LINE = "console=tty0 console=ttyS0,115200 quiet"
KERNELS = ("6.12.9-amd64", "6.1.28-amd64")
EFIVARS = "sys/firmware/efi/efivars"
# Where a tree has the ESPs that a running Proxmox host leaves unmounted.
ESPS = "run/specfleet-esps"
LOADER_VENDOR = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"

ONE_SHOT_HEADER = """\
if [ -s $prefix/grubenv ]; then
  load_env
fi
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
   set next_entry=
   save_env next_entry
   set boot_once=true
else
   set default="%s"
fi
if [ x"${feature_menuentry_id}" = xy ]; then
  menuentry_id_option="--id"
fi
function savedefault {
  if [ -z "${boot_once}" ]; then saved_entry="${chosen}"; save_env saved_entry; fi
}
function load_video {
  insmod all_video
}
"""
CUSTOM = """\
### BEGIN /etc/grub.d/41_custom ###
if [ -f  ${config_directory}/custom.cfg ]; then
  source ${config_directory}/custom.cfg
fi
### END /etc/grub.d/41_custom ###
"""


def write(root, path, content):
    file = Path(root, path.lstrip("/"))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def read(root, path):
    file = Path(root, path.lstrip("/"))
    return file.read_text() if file.exists() else ""


def snapshot(root):
    """Every file that outlives a reboot, with its bytes."""
    files = {str(file.relative_to(root)): file for file in Path(root).rglob("*") if file.is_file()}
    lasting = [name for name in files if not name.startswith(("proc/", "sys/", "run/")) or "OneShot" in name]
    lasting += [name for name in files if name.startswith(ESPS)]
    return {name: files[name].read_bytes() for name in sorted(lasting)}


def set_efi(root, name, value):
    write(root, f"{EFIVARS}/{name}-{LOADER_VENDOR}", b"\7\0\0\0" + f"{value}\0".encode("utf-16-le"))


def get_efi(root, name):
    file = Path(root, EFIVARS, f"{name}-{LOADER_VENDOR}")
    return file.read_bytes()[4:].decode("utf-16-le").rstrip("\0") if file.exists() else ""


def started_esp(root):
    """Of several, the firmware starts the last, which the collection does not read first."""
    return max((f"{ESPS}/{esp.name}" for esp in Path(root, ESPS).glob("*")), default="boot/efi")


def grub_folder(root):
    if Path(root, started_esp(root), "grub").exists():
        return f"{started_esp(root)}/grub"
    return "boot/grub2" if Path(root, "boot/grub2").exists() else "boot/grub"


def get_grubenv(root):
    return dict(re.findall(r"(?m)^(\w+)=(.*)$", read(root, f"{grub_folder(root)}/grubenv")))


def set_grubenv(root, **changes):
    body = "".join(f"{name}={value}\n" for name, value in {**get_grubenv(root), **changes}.items())
    write(root, f"{grub_folder(root)}/grubenv", f"# GRUB Environment Block\n{body}".ljust(1024, "#"))


def mount(root, point, filesystem, source, options="rw"):
    table = read(root, "proc/self/mountinfo")
    number = table.count("\n") + 1
    line = f"{20 + number} 1 259:{number} / {point} {options},relatime shared:1 - {filesystem} {source} {options}\n"
    write(root, "proc/self/mountinfo", table + line)


def _base(root, os_release):
    write(root, "etc/os-release", os_release)
    write(root, "etc/machine-id", MACHINE_ID + "\n")
    write(root, "sys/kernel/kexec_loaded", "0\n")
    Path(root, "var/lib").mkdir(parents=True, exist_ok=True)
    mount(root, "/", "ext4", "/dev/nvme0n1p3")


def _classic(root, os_release, folder, defaults, kernels):
    _base(root, os_release)
    Path(root, folder).mkdir(parents=True, exist_ok=True)
    write(root, "etc/default/grub", defaults)
    for release in kernels:
        write(root, f"boot/vmlinuz-{release}", "kernel")
        write(root, f"boot/initrd.img-{release}", "initrd")
    set_grubenv(root)
    regenerate(root)
    boot(root)
    return Path(root)


def debian_grub(root, line=LINE, kernels=KERNELS):
    defaults = (
        "GRUB_DEFAULT=0\nGRUB_TIMEOUT=5\nGRUB_DISTRIBUTOR=`echo Debian`\n"
        f'GRUB_CMDLINE_LINUX_DEFAULT="{line}"\nGRUB_CMDLINE_LINUX=""\n'
    )
    return _classic(root, "ID=debian\n", "boot/grub", defaults, kernels)


def uefi(root, device="nvme0n1p1", point="/boot/efi"):
    """Make the tree a host that started by UEFI, with a mounted ESP."""
    Path(root, EFIVARS).mkdir(parents=True, exist_ok=True)
    write(root, f"{point}/EFI/BOOT/BOOTX64.EFI", "loader")
    mount(root, point, "vfat", f"/dev/{device}")
    return Path(root)


def mirror(root, array, members, metadata="1.0"):
    for name, value in {"level": "raid1", "metadata_version": metadata, "sync_action": "idle"}.items():
        write(root, f"sys/block/{array}/md/{name}", f"{value}\n")
    for member in members:
        write(root, f"sys/block/{array}/md/dev-{member}/state", "in_sync\n")


def debian_on_raid1(root, line=LINE, kernels=KERNELS):
    """On UEFI, with /boot and the ESP mirrored."""
    mount(debian_grub(root, line, kernels), "/boot", "ext4", "/dev/md1")
    mirror(root, "md0", ["sda1", "sdb1"])
    return uefi(root, "md0")


def ubuntu_cloud(root, line=LINE, kernels=KERNELS):
    """A drop-in overrides the main file, and entries try to boot without an initrd first."""
    write(root, "etc/default/grub.d/40-force-partuuid.cfg", "GRUB_FORCE_PARTUUID=5e2f8a7d-01\n")
    write(root, "etc/default/grub.d/50-cloudimg-settings.cfg", f'GRUB_CMDLINE_LINUX_DEFAULT="{line}"\n')
    defaults = 'GRUB_DEFAULT=0\nGRUB_CMDLINE_LINUX_DEFAULT="quiet splash"\nGRUB_CMDLINE_LINUX=""\n'
    return _classic(root, "ID=ubuntu\nID_LIKE=debian\n", "boot/grub", defaults, kernels)


def suse_grub(root, line=LINE, kernels=KERNELS):
    write(root, "etc/sysconfig/bootloader", 'LOADER_TYPE="grub2"\n')
    defaults = f'GRUB_DEFAULT=saved\nGRUB_CMDLINE_LINUX_DEFAULT="{line}"\nGRUB_CMDLINE_LINUX=""\n'
    return _classic(root, 'ID="sles"\nID_LIKE="suse"\n', "boot/grub2", defaults, kernels)


def amazon_linux_2(root, line=LINE, kernels=KERNELS):
    defaults = f'GRUB_CMDLINE_LINUX_DEFAULT="{line}"\nGRUB_TIMEOUT=0\n'
    return _classic(root, 'ID="amzn"\nID_LIKE="centos rhel fedora"\n', "boot/grub2", defaults, kernels)


def _bls_entry(root, release, options):
    write(root, f"boot/vmlinuz-{release}", "kernel")
    write(root, f"boot/initramfs-{release}.img", "initrd")
    write(
        root,
        f"boot/loader/entries/{MACHINE_ID}-{release}.conf",
        f"title Linux ({release})\nversion {release}\nlinux /vmlinuz-{release}\n"
        f"initrd /initramfs-{release}.img $tuned_initrd\noptions {options}\n"
        "grub_users $grub_users\ngrub_arg --unrestricted\ngrub_class rhel\n",
    )


def _bls(root, line, kernels, options, body, **environment):
    _base(root, 'ID="rhel"\nID_LIKE="fedora"\n')
    mount(root, "/boot", "xfs", "/dev/nvme0n1p2")
    write(root, "etc/default/grub", f'GRUB_DEFAULT=saved\nGRUB_CMDLINE_LINUX="{line}"\nGRUB_ENABLE_BLSCFG=true\n')
    write(root, "boot/grub2/grub.cfg", ONE_SHOT_HEADER % "${saved_entry}" + body)
    for release in kernels:
        _bls_entry(root, release, options)
    set_grubenv(root, **environment)
    boot(root)
    return Path(root)


def el8(root, line=LINE, kernels=KERNELS):
    """Entries take their line from kernelopts in grubenv."""
    body = f'if [ -z "${{kernelopts}}" ]; then\n  set kernelopts="{ROOT} {line} "\nfi\nblscfg\n{CUSTOM}'
    saved = f"{MACHINE_ID}-{kernels[0]}"
    return _bls(root, line, kernels, "$kernelopts $tuned_params", body, saved_entry=saved, kernelopts=f"{ROOT} {line}")


def el9(root, line=LINE, kernels=KERNELS):
    write(root, "etc/kernel/cmdline", f"{ROOT} {line}\n")
    return _bls(root, line, kernels, f"{ROOT} {line}", f"blscfg\n{CUSTOM}", saved_entry=f"{MACHINE_ID}-{kernels[0]}")


def image_builder(root, line=LINE, kernels=KERNELS):
    """BLS with no custom.cfg, no saved default and no /etc/kernel/cmdline."""
    return _bls(root, line, kernels, f"{ROOT} {line}", "blscfg\n")


def _type_1_entry(root, release, options):
    write(root, f"boot/efi/{MACHINE_ID}/{release}/linux", "kernel")
    write(root, f"boot/efi/{MACHINE_ID}/{release}/initrd", "initrd")
    write(
        root,
        f"boot/efi/loader/entries/{MACHINE_ID}-{release}.conf",
        f"title      Debian\nversion    {release}\nmachine-id {MACHINE_ID}\nsort-key   debian\noptions    {options}\n"
        f"linux      /{MACHINE_ID}/{release}/linux\ninitrd     /{MACHINE_ID}/{release}/initrd\n",
    )


def systemd_boot(root, line=LINE, kernels=KERNELS):
    """With no /etc/kernel/cmdline, as Debian installs it."""
    _base(root, "ID=debian\n")
    mount(root, "/boot/efi", "vfat", "/dev/nvme0n1p2")
    mount(root, f"/{EFIVARS}", "efivarfs", "efivarfs")
    Path(root, "etc/kernel").mkdir(exist_ok=True)
    write(root, "boot/efi/loader/loader.conf", "timeout 0\n")
    for release in kernels:
        _type_1_entry(root, release, f"{ROOT} {line}")
    set_efi(root, "LoaderInfo", "systemd-boot 252.39-1~deb12u2")
    boot(root)
    return Path(root)


BUILDERS = {
    builder.__name__: builder
    for builder in (
        debian_grub,
        ubuntu_cloud,
        suse_grub,
        amazon_linux_2,
        el8,
        el9,
        image_builder,
        systemd_boot,
        debian_on_raid1,
    )
}


def _newest_first(names):
    def key(name):
        return [(1, int(part), "") if part.isdigit() else (0, 0, part) for part in re.findall(r"\d+|[a-z]+", name)]

    return sorted(names, key=key, reverse=True)


def shell_variables(root, *names):
    """What grub-mkconfig sees, by a real shell. Only Debian's reads the drop-ins."""
    files = [Path(root, "etc/default/grub")]
    if not grub_folder(root).endswith("grub2"):
        files += sorted(Path(root, "etc/default/grub.d").glob("*.cfg"))
    script = "".join(f". {shlex.quote(str(file))}\n" for file in files if file.exists())
    script += "printf '%s\\0' " + " ".join(f'"${name}"' for name in names)
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True, cwd=root)
    return done.stdout.split("\0")[:-1]


def generated_config(root):
    """What grub-mkconfig would write for entries inside grub.cfg."""
    names = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT", "GRUB_DEFAULT", "GRUB_FORCE_PARTUUID")
    linux, normal, default, initrdless = shell_variables(root, *names)

    def entry(title, name, release, arguments):
        kernel = f"\tlinux\t/boot/vmlinuz-{release} {ROOT} {arguments}"
        loads = f"{kernel}\n\tinitrd\t/boot/initrd.img-{release}\n"
        if initrdless:
            loads = f'\tif [ "${{initrdfail}}" = 1 ]; then\n{loads}\telse\n{kernel} panic=-1\n\tfi\n\tinitrdfail\n'
        return (
            f"menuentry '{title}' --class os $menuentry_id_option 'gnulinux-{name}' {{\n\tsavedefault\n\tload_video\n"
            f"\tsearch --no-floppy --fs-uuid --set=root {ROOT_UUID}\n\techo 'Loading Linux {release} ...'\n{loads}}}\n"
        )

    releases = _newest_first(file.name.partition("-")[2] for file in Path(root, "boot").glob("vmlinuz-*"))
    advanced = "".join(
        entry(f"Linux {release}", f"{release}-advanced", release, f"{linux} {normal}")
        + entry(f"Linux {release} (recovery mode)", f"{release}-recovery", release, f"single {linux}")
        for release in releases
    )
    return (
        ONE_SHOT_HEADER % ("${saved_entry}" if default == "saved" else default or "0")
        + "### BEGIN /etc/grub.d/10_linux ###\n"
        + entry("Linux", "simple", releases[0], f"{linux} {normal}")
        + f"submenu 'Advanced options' $menuentry_id_option 'gnulinux-advanced' {{\n{advanced}}}\n"
        + f"### END /etc/grub.d/10_linux ###\n{CUSTOM}"
    )


def _uses_bls(root):
    return "blscfg" in read(root, "boot/grub2/grub.cfg")


def _uses_systemd_boot(root):
    return get_efi(root, "LoaderInfo").startswith("systemd-boot")


def regenerate(root):
    """grub-mkconfig. With BLS it rewrites every entry's literal options, a trial's too, as on Fedora."""
    if _uses_bls(root):
        line = " ".join(
            [ROOT, *filter(None, shell_variables(root, "GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT"))]
        )
        if "kernelopts" in get_grubenv(root):
            set_grubenv(root, kernelopts=line)
            return
        for file in Path(root, "boot/loader/entries").glob("*.conf"):
            file.write_text(re.sub(r"(?m)^options .*", lambda _: f"options {line}", file.read_text()))
    elif not _uses_systemd_boot(root):
        write(root, f"{grub_folder(root)}/grub.cfg", generated_config(root))


def install_kernel(root, release):
    """A kernel package's hooks. For an installed release, this is what an initramfs rebuild does on Debian."""
    inherited = (read(root, "etc/kernel/cmdline") or read(root, "proc/cmdline")).split()
    options = " ".join(token for token in inherited if not token.startswith(("BOOT_IMAGE=", "initrd=")))
    if _uses_systemd_boot(root):
        _type_1_entry(root, release, options)
    elif _uses_bls(root):
        _bls_entry(root, release, "$kernelopts $tuned_params" if "kernelopts" in get_grubenv(root) else options)
        if get_grubenv(root).get("saved_entry"):
            set_grubenv(root, saved_entry=f"{MACHINE_ID}-{release}")
    else:
        write(root, f"boot/vmlinuz-{release}", "kernel")
        write(root, f"boot/initrd.img-{release}", "initrd")
        regenerate(root)


def boot(root):
    """Reboot the tree: use up a pending one-shot, write what the kernel would show, and return its line."""
    release, line = _run_systemd_boot(root) if _uses_systemd_boot(root) else _run_grub(root)
    write(root, "proc/cmdline", line + "\n")
    write(root, "proc/sys/kernel/osrelease", release + "\n")
    write(root, "proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
    return line


def _field(text, key):
    return re.findall(rf"(?m)^{key}[ \t]+(.*?)\s*$", text)


def _run_systemd_boot(root):
    loader = f"{started_esp(root)}/loader"
    texts = {file.name: file.read_text() for file in Path(root, loader, "entries").glob("*.conf")}
    names = sorted(_newest_first(texts), key=lambda name: not _field(texts[name], "sort-key"))
    configured = _field(read(root, f"{loader}/loader.conf"), "default")
    patterns = [get_efi(root, "LoaderEntryOneShot"), get_efi(root, "LoaderEntryDefault"), *configured, "*"]
    name = next(name for pattern in patterns for name in names if fnmatch.fnmatch(name, pattern))
    Path(root, EFIVARS, f"LoaderEntryOneShot-{LOADER_VENDOR}").unlink(missing_ok=True)
    set_efi(root, "LoaderEntrySelected", name)
    initrds = ["initrd=" + path.replace("/", "\\") for path in _field(texts[name], "initrd")]
    options = [re.sub(r'^"(.*)"$', r"\1", value) for value in _field(texts[name], "options")]
    return _field(texts[name], "version")[0], " ".join(initrds + options)


def _run_grub(root):
    config = read(root, f"{grub_folder(root)}/grub.cfg")
    environment = get_grubenv(root)
    entries = []
    if _uses_bls(root):
        for name in _newest_first(file.stem for file in Path(root, "boot/loader/entries").glob("*.conf")):
            text = read(root, f"boot/loader/entries/{name}.conf")
            entries.append((name, f"{_field(text, 'linux')[0]} {_field(text, 'options')[0]}"))
    script = config + (read(root, f"{grub_folder(root)}/custom.cfg") if "custom.cfg" in config else "")
    for name, body in re.findall(r"(?ms)^menuentry [^\n]*?(?:--id|_option) '?([^\s']+)'? \{$(.*?)^\}$", script):
        entries.append((name, _field(body, r"\s*linux")[-1]))
    wanted = environment.get("saved_entry") if 'default="${saved_entry}"' in config else None
    wanted = wanted or "".join(re.findall(r'set default="[^"]*>([^"]*)"', config))
    if environment.get("next_entry") and "save_env next_entry" in config:
        wanted = environment["next_entry"]
        set_grubenv(root, next_entry="")
    # The real script runs in tests/integration/test_esp_gate.py.
    for file in Path(root, "boot").glob("efi*/specfleet.env"):
        flag = re.search(r"(?m)^specfleet_flag=(.*)$", file.read_text())[1]
        if f"set default={flag}\n" in script:
            wanted = flag
            file.write_text(file.read_text().replace(flag, f"used_{flag}")[:1024])
    command = dict(entries).get(wanted, entries[0][1]).replace("($root)", "")
    command = re.sub(r"(?<!\\)\$(\w+)", lambda found: environment.get(found[1], ""), command)
    kernel, *arguments = (word.replace("\\$", "$") for word in shlex.split(command))
    arguments = [f'"{argument}"' if " " in argument else argument for argument in arguments]
    return kernel.partition("vmlinuz-")[2], " ".join([f"BOOT_IMAGE={kernel}", *arguments])
