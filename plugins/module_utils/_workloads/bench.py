# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a workload works: a scratch folder, and a way to run tools in it as the right user."""

import contextlib
import os
import pwd
import re
import resource
import select
import shlex
import signal
import subprocess
import time
from typing import Any, Callable, ContextManager, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from .._errors import MitigationError
from .._host import SYSTEM_PATH
from .._secrets import mask
from .hiding import hide, hide_cut_ends, spellings
from .processes import signal_pipe
from .transcript import STDERR, STDOUT, Transcript

OUTPUT_LIMIT = 8 * 2**20
SHELL = ["/bin/sh", "-c"]
_KEPT_CHARACTERS = 4000
_MASKED_CHARACTERS = 4 * _KEPT_CHARACTERS  # Searching all the output for passwords would take seconds.
_LOG_BYTES = 2**18


class Finished(NamedTuple):
    stdout: str
    stderr: str
    seconds: float


def find_account(name: Optional[str]) -> Optional[pwd.struct_passwd]:
    """The account to change to; None if no change is needed."""
    if name is None:
        return None
    try:
        account = pwd.getpwnam(name)
    except KeyError:
        raise MitigationError(f"The workload runs as the user '{name}', and this host has none. Create it.") from None
    if account.pw_uid == os.geteuid():
        return None
    if os.geteuid() != 0:
        raise MitigationError(f"Only root can run the workload as '{name}'. Use become, or leave out the option user.")
    return account


@contextlib.contextmanager
def acting_as(account: Optional[pwd.struct_passwd]) -> Iterator[None]:
    if account is None:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(os.getgrouplist(account.pw_name, account.pw_gid))
        os.setegid(account.pw_gid)
        os.seteuid(account.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


class Bench:
    def __init__(
        self, scratch: str, user: Optional[str] = None, secrets: Sequence[str] = (), scripts: Sequence[str] = ()
    ) -> None:
        self.folder = os.path.join(scratch, "work")
        self.environment = {"PATH": SYSTEM_PATH, "LC_ALL": "C", "HOME": self.folder, "TMPDIR": self.folder}
        self.open_files = 0  # The limit that tools need, if the usual one is too low.
        self.notes: List[str] = []
        self.account = find_account(user)
        self._groups = os.getgrouplist(self.account.pw_name, self.account.pw_gid) if self.account else []
        self.scratch = scratch
        self._last = ""
        self._logs: List[Tuple[str, int]] = []
        self._secrets = spellings(secrets)
        self._hidden = spellings([*secrets, *scripts])
        os.mkdir(self.folder, 0o700)
        self._hand_over(self.folder)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def write(self, name: str, text: str) -> str:
        with self.as_user(), open(self.path(name), "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
        return self.path(name)

    def take(self, name: str) -> str:
        """Read and delete a tool's result file, so that it can never pass for the next run's."""
        try:
            with self.as_user(), open(self.path(name), encoding="utf-8", errors="replace") as file:
                os.unlink(self.path(name))
                text = file.read(OUTPUT_LIMIT)
        except FileNotFoundError:
            raise MitigationError(f"The tool did not write its result to {name}.") from None
        self._last += self._excerpt(text)
        return text

    def as_user(self) -> ContextManager[None]:
        """Root must not follow links that an unprivileged tool could have put in its folder."""
        return acting_as(self.account)

    def run(
        self,
        argv: Sequence[str],
        cwd: Optional[str] = None,
        check: bool = True,
        title: str = "",
        verbose: bool = False,
        transcript: Optional[Transcript] = None,
    ) -> Finished:
        """Run a tool to its end. This process sleeps meanwhile, unless the tool prints.

        Only the end of long output is returned, in which an error could be missed. That fails the run, unless the
        caller does not judge by it and says `verbose`.
        """
        title = title or os.path.basename(argv[0])
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        printed = {out: bytearray(), err: bytearray()}

        def receive(pipe: int, more: bytes) -> None:
            printed[pipe] += more
            if len(printed[pipe]) > OUTPUT_LIMIT and not verbose:
                raise MitigationError(f"{title} printed over {OUTPUT_LIMIT >> 20} MB, which a sound run never does.")
            del printed[pipe][:-OUTPUT_LIMIT]
            if transcript:
                transcript.add(STDOUT if pipe == out else STDERR, more)

        try:
            for end in (out_end, err_end):
                self._hand_over(end)  # Or the tool could not open /dev/stdout.
            with signal_pipe(signal.SIGCHLD) as signals:
                began = time.perf_counter()
                process = self._spawn(argv, cwd, None, stdout=out_end, stderr=err_end)
                _collect(process, [out, err], signals, receive)
                took = time.perf_counter() - began
        finally:
            for descriptor in (out, out_end, err, err_end):
                os.close(descriptor)
            stdout, stderr = (printed[pipe].decode("utf-8", "replace") for pipe in (out, err))
            # A script may be the user's own, with a password in it.
            shown = argv[:2] if argv[:2] == SHELL else argv
            self._last = "".join(map(self._excerpt, ("$ " + " ".join(map(shlex.quote, shown)) + "\n", stdout, stderr)))
        if check:
            require_success(title, process.returncode)
        return Finished(stdout, stderr, took)

    def start(
        self, argv: Sequence[str], cwd: Optional[str] = None, cpus: Optional[List[int]] = None
    ) -> "subprocess.Popen[bytes]":
        """Start a program in the background, with its output in a log."""
        name = f"{len(self._logs)}-{os.path.basename(argv[0])}.log"
        log = os.open(os.path.join(self.scratch, name), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        os.unlink(os.path.join(self.scratch, name))  # So that no power cut leaves a secret that it printed.
        self._logs.append((name, log))
        self._hand_over(log)
        return self._spawn(argv, cwd, cpus, stdout=log, stderr=log)

    def point_out(self, title: str, printed: str) -> None:
        """Add a part of the last tool's output that shortening may have left out."""
        self._last += f"\n[{title}]\n{self._excerpt(printed)}"

    def version(self, argv: Sequence[str]) -> str:
        done = self.run(argv, check=False)
        found = re.search(r"[0-9]+\.[0-9][\w.+~-]*", done.stdout + done.stderr)
        return found.group() if found else "unknown"

    def output(self) -> str:
        """What the last tool and the servers printed, to explain a failure."""
        parts = [self._last]
        for name, log in self._logs:
            tail = os.pread(log, _LOG_BYTES, max(0, os.fstat(log).st_size - _LOG_BYTES)).decode("utf-8", "replace")
            if tail:
                parts.append(f"[{name}]\n{self._excerpt(tail)}")
        return "\n".join(parts).strip()

    def _excerpt(self, text: str) -> str:
        # Masked first, because shortening could cut a secret in two.
        text = hide_cut_ends(hide(text, self._hidden), self._secrets)
        return _shorten(mask(_shorten(text, _MASKED_CHARACTERS)), _KEPT_CHARACTERS)

    def _hand_over(self, file: Any) -> None:
        if self.account:
            os.chown(file, self.account.pw_uid, self.account.pw_gid)

    def _spawn(
        self, argv: Sequence[str], cwd: Optional[str], cpus: Optional[List[int]], **streams: Any
    ) -> "subprocess.Popen[bytes]":
        def enter() -> None:
            if cpus:
                os.sched_setaffinity(0, cpus)
            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            if self.open_files > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (self.open_files, max(hard, self.open_files)))
            if self.account:
                os.setgroups(self._groups)
                os.setgid(self.account.pw_gid)
                os.setuid(self.account.pw_uid)

        try:
            return subprocess.Popen(
                list(map(encode, argv)),
                cwd=encode(cwd or self.folder),
                env={encode(name): encode(value) for name, value in self.environment.items()},
                stdin=subprocess.DEVNULL,
                preexec_fn=enter,
                # A script that signals its own process group must not reach the supervisor.
                start_new_session=True,
                **streams,
            )
        except OSError as error:
            who = f" as {self.account.pw_name}" if self.account else ""
            raise MitigationError(f"Cannot run {argv[0]}{who} in {cwd or self.folder}: {error.strerror}.") from error
        except subprocess.SubprocessError as error:
            raise MitigationError(
                f"This host does not allow the user, the CPUs or the open-file limit that {argv[0]} needs."
            ) from error


def require_success(title: str, status: int) -> None:
    if status != 0:
        how = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
        raise MitigationError(f"{title} {how}.")


def _collect(
    process: "subprocess.Popen[bytes]", pipes: List[int], signals: int, receive: Callable[[int, bytes], None]
) -> None:
    """Read until the process ends, not until its pipes close: a daemon that it started may hold them for ever."""
    while process.poll() is None:
        for ready in select.select([signals, *pipes], [], [])[0]:
            more = os.read(ready, 2**20)
            if ready != signals:
                receive(ready, more)
    for ready in select.select(pipes, [], [], 0)[0]:
        receive(ready, os.read(ready, 2**20))


def encode(text: str) -> bytes:
    """Python 3.6 would use ASCII in the C locale."""
    return text.encode("utf-8", "surrogateescape")


def _shorten(text: str, length: int) -> str:
    half = length // 2
    return text if len(text) <= length else f"{text[:half]}\n[...]\n{text[-half:]}"
