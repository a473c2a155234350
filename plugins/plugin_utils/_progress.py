"""Shows what a long task waits for. A thread does so beside the task, which it neither holds up nor fails."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ..module_utils._core import awaited
from ..module_utils._host.clock import Clock
from ..module_utils._node import telling
from ._progress_board import SECONDS, Board, Entry

_TOLD = re.compile(rf'{telling.MARK}("[ -~]*")\r*\n?')
_LONGEST = 240


def without_lines(text: str) -> str:
    return _TOLD.sub("", text)


class Progress:
    def __init__(self, task: Any, task_vars: Mapping[str, Any]) -> None:
        host, hosts = task_vars.get("inventory_hostname"), task_vars.get("ansible_play_hosts_all", ())
        self._host = str((task.run_once and task.delegate_to) or host)
        self._place = f"host {hosts.index(host) + 1} of {len(hosts)}" if host in hosts and not task.run_once else ""
        self._phase, self._task = str(task_vars.get("ansible_play_name", "")), str(task.name or task.action)
        # The roles set no_log only for what a task returns. An operator may also mean the names in its options.
        self._is_private, self._details = task.no_log and not task.args.get("from_run"), not task.no_log
        self._folder = Path(constants.DEFAULT_LOCAL_TMP)
        self._board = Board(self._folder / "kubekeel-progress", str(os.getpid()))
        self._began = time.monotonic()
        self._told: tuple[str, float] | None = None
        self._file: Path | None = None

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        try:
            with Clock().repeating(1, self._show):
                yield
        finally:
            with contextlib.suppress(OSError):
                self._board.leave()

    @contextlib.contextmanager
    def listening(self, connection: Any) -> Iterator[str]:
        """Gives the option `progress_to` for one module. Other kinds of connection hand over output only at the end."""
        ways = {"ssh": self._over_ssh, "local": self._through_file}
        way = None if self._is_private else ways.get(connection.transport)
        try:
            with way() if way else contextlib.nullcontext("") as target:
                yield target
        except AnsibleConnectionFailure as error:
            if telling.MARK not in str(error):
                raise
            raise AnsibleConnectionFailure(without_lines(f"{error}\n").strip()) from None
        finally:
            self._told = self._file = None

    @contextlib.contextmanager
    def _over_ssh(self) -> Iterator[str]:
        """The ssh plugin has no interface for output as it arrives, but hands each piece to `Display.debug`."""
        display = Display()
        debug = display.debug

        def overhear(msg: str, host: str | None = None) -> None:
            self._hear(msg)
            debug(msg, host=host)

        display.debug = overhear
        try:
            yield telling.STDERR
        finally:
            del display.debug

    @contextlib.contextmanager
    def _through_file(self) -> Iterator[str]:
        self._file = path = self._folder / f"kubekeel-told-{os.getpid()}"
        with contextlib.suppress(OSError):
            path.write_text("")
        yield str(path)

    def _hear(self, output: str) -> None:
        if found := _TOLD.findall(output):
            with contextlib.suppress(ValueError):
                self._told = json.loads(found[-1]), time.monotonic()

    def _awaited(self) -> str:
        if path := self._file:
            with contextlib.suppress(OSError), path.open("r+", errors="replace") as stream:
                self._hear(stream.read())
                stream.truncate(0)
        text, heard = self._told or ("", time.monotonic())
        if (silent := time.monotonic() - heard) >= SECONDS:
            text = f"no word from the host for {silent:.0f} s"
        here = "" if self._is_private else awaited.now(details=self._details)
        text = ": ".join(filter(None, (here, text))) or self._task
        # A host's text must not steer the terminal, nor pass for one of ansible-runner's events.
        return "".join(each if each.isprintable() else " " for each in text[:_LONGEST])

    def _show(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            entry = Entry(self._phase, self._host, self._place, self._awaited(), self._began, time.monotonic())
            if lines := self._board.post(entry):
                # Standard output may be a callback's JSON, and Ansible does not flush it into a pipe.
                Display().display("\n".join(lines), stderr=True)
