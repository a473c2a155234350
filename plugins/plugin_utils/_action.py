"""What the collection's action plugins share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import KeelError

Result = dict[str, Any]


class Action(ActionBase):  # type: ignore[misc]
    """Our errors become a task's message, never a traceback."""

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        raise NotImplementedError

    def validated(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The task's arguments with their types and defaults, once Ansible has checked them against `options`."""
        return dict(self.validate_argument_spec(dict(options))[1])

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
        name = f"kubekeel.cluster.{name}"
        return dict(self._execute_module(name, arguments, task_vars=task_vars, wrap_async=background))

    def temporary_directory(self) -> str:
        """On the host, for as long as the task runs."""
        return str(self._connection._shell.tmpdir or self._make_tmp_path()).rstrip("/")

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        try:
            return self.act(dict(self._task.args), task_vars or {})
        except KeelError as error:
            return {"failed": True, "msg": str(error)}
        finally:
            # A module in the background still needs its files, and removes them itself.
            if not self._task.async_val and self._connection is not None and self._connection._shell.tmpdir:
                self._remove_tmp_path(self._connection._shell.tmpdir)
