"""Pause a process in such a way that the kernel resumes it, whatever becomes of the caller."""

from __future__ import annotations

import fcntl
import os
import signal
import socket
import subprocess
import threading


def pause(pid: int, seconds: float) -> None:
    """Returns at once. The process goes on after that long, or at an earlier SIGCONT.

    When one of a pair of sockets closes, the kernel signals the other's owner. A `sleep` keeps both open, so the
    process also goes on if that is killed, or if the caller dies before it has started one.
    """
    first, second = socket.socketpair()
    with first, second:
        for end in (first, second):
            fcntl.fcntl(end, fcntl.F_SETOWN, pid)
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGCONT)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        timer = subprocess.Popen(("/bin/sleep", str(seconds)), pass_fds=(first.fileno(), second.fileno()))
        threading.Thread(target=timer.wait, daemon=True).start()
        os.kill(pid, signal.SIGSTOP)
