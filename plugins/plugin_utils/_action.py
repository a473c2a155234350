from __future__ import annotations

import contextlib
import gc
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core import awaited
from ..module_utils._core.errors import KeelError
from . import _connection_defaults, _direct, _node_package, operations
from ._progress import Progress, without_lines
from ._run import Run
from ._run_state import RunState

Result = dict[str, Any]
# Ansible imports this file before it forks, so the package is built once and not for each task of each host.
_PACKAGE = _node_package.path()
# Or the collector of each worker would touch, and so copy, all that this process has imported.
gc.freeze()
# Ansible returns these for a module that was killed.
_OUTPUTS = ("module_stdout", "module_stderr")


class Action(ActionBase):  # type: ignore[misc]
    """Our errors become a task's message, never a traceback."""

    _package_upload = ""
    # The collection has made the options of this task's modules, and not an operator.
    _has_own_options = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        raise NotImplementedError

    def validated(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the task's arguments with their types and defaults, once Ansible has checked them."""
        return dict(self.validate_argument_spec(dict(options))[1])

    def run_of(self, task_vars: dict[str, Any]) -> Run:
        return Run(task_vars, self._templar, RunState())

    def require_lockstep(self) -> None:
        """The roles plan once for all hosts, and restart servers in turn, which needs hosts to wait for each other."""
        # No variable tells a play's strategy.
        strategy = str(self._templar.template(self._task.get_play().strategy))
        if strategy.endswith(("free", "host_pinned")):
            raise KeelError.unchanged(
                f"This play has the strategy {strategy}, under which hosts do not wait for each other.",
                "Set strategy: linear on the play.",
            )

    def module(
        self, name: str, arguments: dict[str, Any], task_vars: dict[str, Any], *, background: bool = False
    ) -> Result:
        """A host that lacks this release's node package runs a copy that is gone when the task ends."""
        task_vars = _connection_defaults.apply(self._connection, self._task.delegate_to, task_vars)
        is_direct = self._has_own_options and _direct.is_possible(self, task_vars)

        def call(package: bytes = b"") -> Result:
            with contextlib.nullcontext("") if background else self._progress.listening(self._connection) as target:
                given = {
                    **arguments,
                    "package": _PACKAGE,
                    "package_upload": self._package_upload,
                    "progress_to": target,
                }
                result = (
                    _direct.run(self, name, given, task_vars, package)
                    if is_direct
                    else dict(
                        self._execute_module(
                            f"kubekeel.cluster.{name}", given, task_vars=task_vars, wrap_async=background
                        )
                    )
                )
            return result | {key: without_lines(result[key]) for key in _OUTPUTS if key in result}

        # A module in the background cannot ask for the package.
        if not background and not (result := call()).get("package_missing"):
            return result
        if is_direct:
            return call(_node_package.content())
        self.upload_package()
        return call()

    def upload_package(self) -> str:
        """Returns the path of the copy on the host."""
        if not self._package_upload:
            folder = self.temporary_directory()
            self._package_upload = self._transfer_data(f"{folder}/kubekeel.pyz", _node_package.content())
            self._fixup_perms2((folder, self._package_upload), execute=False)
        return self._package_upload

    def _transfer_file(self, local_path: str, remote_path: str) -> Any:
        with awaited.during(f"copying {Path(local_path).name} to the host"):
            return super()._transfer_file(local_path, remote_path)

    def temporary_directory(self) -> str:
        """The directory is on the host, and lasts as long as the task."""
        return str(self._connection._shell.tmpdir or self._make_tmp_path()).rstrip("/")

    def _act_for_role(self, name: str, task_vars: dict[str, Any]) -> Result:
        def act(arguments: dict[str, Any]) -> Result:
            self._task.args = arguments
            return self.act(dict(arguments), task_vars)

        self.require_lockstep()
        self._has_own_options = True
        # Ansible keeps the task for the next item of a loop.
        written = self._task.args
        try:
            return operations.call_named(name).make(self.run_of(task_vars), act)
        finally:
            self._task.args = written

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self._progress = Progress(self._task, task_vars or {})
        with self._progress.shown():
            return self._run(task_vars or {})

    def _run(self, task_vars: dict[str, Any]) -> Result:
        try:
            if name := self._task.args.get("from_run"):
                return self._act_for_role(name, task_vars)
            return self.act(dict(self._task.args), task_vars)
        except KeelError as error:
            return {"failed": True, "msg": str(error)}
        finally:
            # A module in the background still needs its files, and removes them itself.
            if not self._task.async_val and self._connection is not None and self._connection._shell.tmpdir:
                self._remove_tmp_path(self._connection._shell.tmpdir)
