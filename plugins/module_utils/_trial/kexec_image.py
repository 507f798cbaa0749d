# SPDX-License-Identifier: GPL-3.0-or-later
"""Giving the running kernel the image that it starts next. One system call does that, so no kexec-tools are needed."""

import contextlib
import errno
import os
import tempfile
from typing import Iterator, List, NamedTuple, Sequence

from .. import _cmdline as cmdline
from .._boot import pe
from .._boot.pe import Piece
from .._boot.stack import BootStack, Entry
from .._errors import MitigationError, Refusal
from .._host import Host

_LOADED = "/sys/kernel/kexec_loaded"
# Where a file tree, which has no kernel, keeps what was loaded.
_STAND_IN = "/run/kexec-image"
_KEXEC_FILE_LOAD = 320
# The flag for the crash kernel is never given, so that one is left alone.
_UNLOAD, _NO_INITRAMFS = 1, 4
_UNTRUSTED = "it starts only kernels that are signed with a key that it trusts, or kexec is disabled"
_CAUSES = {
    errno.ENOSYS: "it is built without kexec_file_load",
    errno.ENOEXEC: "that is not a kernel which it can start",
    **dict.fromkeys((errno.EPERM, errno.EKEYREJECTED, errno.ENOKEY, errno.ENODATA), _UNTRUSTED),
}


class Image(NamedTuple):
    kernel: Piece
    initramfs: List[Piece]


def image_of(stack: BootStack, entry: Entry) -> Image:
    """The entry's own files. A UKI is taken apart, since the kernel cannot load one."""
    # The kernel's EFI stub loads what the line names, and kexec does not pass through it.
    on_line = [cmdline.value_of(token) or "" for token in cmdline.split(entry.line) if token.startswith("initrd=")]
    pieces = []
    for name in [*entry.files, *on_line]:
        path = stack.path_of(entry, name)
        if path is None:
            raise Refusal(f"The boot entry '{entry.id}' needs {name}, which is missing. Reinstall that kernel.")
        pieces.append(pe.whole(stack.host, path))
    uki = pe.sections(stack.host, pieces[0])
    if ".linux" not in uki:
        return Image(pieces[0], pieces[1:])
    return Image(uki[".linux"], [uki[name] for name in (".ucode", ".initrd") if name in uki] + pieces[1:])


def is_supported(host: Host) -> bool:
    return host.exists(_LOADED)


def is_loaded(host: Host) -> bool:
    return host.value(_LOADED) == "1"


def load(host: Host, image: Image, line: str) -> None:
    if host.root != "/":
        host.write(_STAND_IN, "\n".join([line, *(piece.path for piece in (image.kernel, *image.initramfs))]))
        host.write(_LOADED, "1\n")
        return
    flags = 0 if image.initramfs else _NO_INITRAMFS
    try:
        with joined(host, [image.kernel]) as kernel, joined(host, image.initramfs) as initramfs:
            _kexec_file_load(kernel, initramfs, line.encode("utf-8", "surrogateescape") + b"\0", flags)
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0, error.strerror)
        raise Refusal(
            f"The running kernel would not load {image.kernel.path} for kexec: {cause}. See 'dmesg' on the host."
        ) from error


def unload(host: Host) -> None:
    if host.root != "/":
        host.write(_LOADED, "0\n")
        host.remove(_STAND_IN)
        return
    try:
        _kexec_file_load(-1, -1, b"", _UNLOAD)
    except OSError as error:
        raise MitigationError(
            f"The trial's kexec image could not be unloaded ({error.strerror}), so a reboot could start it. "
            "Reboot with 'systemctl start reboot.target', which does not."
        ) from error


@contextlib.contextmanager
def joined(host: Host, pieces: Sequence[Piece]) -> Iterator[int]:
    """The descriptor of a file with these pieces. It has no name and is in memory, as an initramfs can hold keys."""
    if len(pieces) == 1 and pieces[0] == pe.whole(host, pieces[0].path):
        # A copy would lose the attribute that holds an IMA signature.
        descriptor = os.open(host.path(pieces[0].path), os.O_RDONLY)
    else:
        with tempfile.TemporaryFile(dir="/dev/shm") as draft:
            for piece in pieces:
                # The kernel looks for each archive at a multiple of four bytes.
                draft.write(bytes(-draft.tell() % 4))
                draft.write(piece.read(host))
            # It refuses a file that is open for writing.
            descriptor = os.open(f"/proc/self/fd/{draft.fileno()}", os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _kexec_file_load(kernel: int, initramfs: int, line: bytes, flags: int) -> None:
    import ctypes

    numbers = map(ctypes.c_long, (_KEXEC_FILE_LOAD, kernel, initramfs, len(line)))
    if ctypes.CDLL(None, use_errno=True).syscall(*numbers, ctypes.c_char_p(line), ctypes.c_ulong(flags)) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
