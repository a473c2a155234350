"""Runs programs where they can reach nothing of the host, and leave nothing on it.

They get a network, processes and a root directory of their own, and a user who owns nothing else. The root is in
memory, with copies of the files that they need. The kernel ends all of it with this process, however that ends.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from . import commands

T = TypeVar("T")

# These are CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWIPC, CLONE_NEWPID and CLONE_NEWNET.
_NAMESPACES = 0x20000 | 0x4000000 | 0x8000000 | 0x20000000 | 0x40000000
# Neither Debian nor systemd gives this id to anyone. Other processes of `nobody` could read the copies of the keys.
_USER = 65533
# Every host has this directory, so none is made. The mount over it is seen by nobody else.
_ROOT = Path("/dev/shm")
_SHARED = ("usr", "bin", "sbin", "lib", "lib64", "sys", "dev/null", "dev/urandom")
_NOT_COPIED = ("/proc/", "/sys/", "/dev/", "/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/")
_PATH = re.compile(r"(?<![\w./-])(?:/[\w.@+-]+)+")
_LARGEST_COPY = 1 << 20


def _named_files(words: Iterable[str], given: Mapping[str, str]) -> dict[str, bytes | None]:
    """Adds the host's files that `words` name, or that those name in turn. None stands for a directory."""
    found: dict[str, bytes | None] = {path: text.encode() for path, text in given.items()}
    unread, seen = list(words), set[str]()
    while unread:
        for name in set(map(os.path.normpath, _PATH.findall(unread.pop()))) - seen:
            seen.add(name)
            path = Path(name)
            if name not in found and not f"{name}/".startswith(_NOT_COPIED) and path.suffix != ".log":
                with contextlib.suppress(OSError):
                    if path.is_dir():
                        found[name] = None
                    elif path.is_file() and path.stat().st_size <= _LARGEST_COPY:
                        found[name] = path.read_bytes()
            unread.append((found.get(name) or b"").decode(errors="replace"))
    return found


class Cell:
    """Only the thread that `within` starts may use it. That thread's own connections stay inside too."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack

    def path(self, inside: str) -> Path:
        """Makes the directories above it."""
        found = _ROOT / inside.lstrip("/")
        for folder in reversed(found.parents):
            if not folder.exists():
                folder.mkdir()
                os.chown(folder, _USER, _USER)
        return found

    def put(self, inside: str, content: bytes | None) -> None:
        path = self.path(inside)
        if content is None:
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(content)
        os.chown(path, _USER, _USER)

    def share(self, source: str, inside: str) -> None:
        self.put(inside, None if Path(source).is_dir() else b"")
        commands.run("mount", "--rbind", source, str(self.path(inside)))
        # An upload may lie where nothing may be run.
        commands.run("mount", "-o", "remount,bind,ro,nosuid,exec", str(self.path(inside)))

    def start(self, name: str, command: Sequence[str]) -> subprocess.Popen[bytes]:
        self.share(command[0], program := f"/programs/{name}/{Path(command[0]).name}")
        confined = ("chroot", f"--userspec={_USER}:{_USER}", "--groups=", str(_ROOT))
        with self.path(f"/{name}.out").open("wb") as log:
            process = subprocess.Popen(
                (*confined, program, *command[1:]),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/"},
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        # If memory runs out, the kernel takes a probe first. Only this process knows it by its id in /proc.
        with contextlib.suppress(OSError):
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
        return process

    def log(self, name: str) -> str:
        return self.path(f"/{name}.out").read_text(errors="replace")


def within(words: Sequence[str], files: Mapping[str, str], addresses: Sequence[str], work: Callable[[Cell], T]) -> T:
    """The cell has `files`, the host's files that `words` name, and `addresses` on its loopback."""
    copies = _named_files(words, {"/etc/hosts": "127.0.0.1 localhost\n", **files})

    def inside() -> T:
        if ctypes.CDLL(None, use_errno=True).unshare(_NAMESPACES):
            raise OSError(ctypes.get_errno(), f"No namespace can be made ({os.strerror(ctypes.get_errno())})")
        with contextlib.ExitStack() as stack:
            # The first process ends when its input closes, and the kernel then kills the others.
            stack.enter_context(subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE))
            commands.run("mount", "--make-rprivate", "/")
            commands.run("mount", "-t", "tmpfs", "-o", f"size=512m,nosuid,mode=700,uid={_USER}", "cell", str(_ROOT))
            cell = Cell(stack)
            for path, content in {**copies, "/tmp": None, "/proc": None}.items():
                cell.put(path, content)
            for name in filter(os.path.exists, (f"/{each}" for each in _SHARED)):
                cell.share(name, name)
            commands.run("mount", "-t", "proc", "-o", "ro", "proc", str(cell.path("/proc")))
            commands.run("ip", "link", "set", "lo", "up")
            for address in addresses:
                commands.run("ip", "address", "replace", address, "dev", "lo")
            return work(cell)

    # Namespaces belong to a thread, and this one ends here.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(inside).result()
