from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..module_utils._core.rules.status import UNEXPORTED
from . import _inventory, _token_files
from ._founding import cluster_name
from ._run import Run


@dataclass(frozen=True)
class Access:
    """Shows whether the controller's kubeconfig is still good, which can spare a call to a server."""

    access: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Exported:
    kubeconfig_dest: str = ""
    kubeconfig_context: str = ""
    credential_id: str = ""
    server_token_dest: str = ""
    pinned_server_token_dest: str = ""
    join_token_dest: str = ""
    join_token_id: str = ""
    join_urls: tuple[str, ...] = ()
    known_token_id: str = ""
    token_unexported: bool = False
    changes: tuple[str, ...] = ()
    # The task's no_log hides this reason for its failure.
    msg: str = ""

    def lines(self) -> list[str]:
        # A kubeconfig that holds other clusters too keeps its current context.
        context = f" --context {self.kubeconfig_context}" if self.kubeconfig_context else ""
        pinned = self.pinned_server_token_dest
        told = (
            (self.kubeconfig_dest, f"Use it: kubectl --kubeconfig {self.kubeconfig_dest}{context} get nodes"),
            (
                self.server_token_dest,
                f"The server token is in {self.server_token_dest}. Keep it safe: snapshots open only with it.",
            ),
            (pinned, f"The pinned server token is in {pinned}. It opens the whole cluster, and never expires."),
            (self.join_token_dest, f"The join token {self.join_token_id} is in {self.join_token_dest}."),
            (self.token_unexported, UNEXPORTED),
        )
        return [line for applies, line in told if applies]


def server_token(run: Run, *, by_default: bool = True) -> dict[str, Any]:
    """Returns the options of `credentials` that export the token, or show that the operator holds it."""
    destination = run.plan.given.get("token_dest")
    by_default = by_default and _token_files.is_kept(run.variables, run.plan.given)
    return {
        "server_token": bool(destination),
        "server_token_dest": destination,
        "default_token_dest": _token_files.default(run.plan.given, cluster_name(run)) if by_default else None,
        **_inventory.secrets(run, "token"),
    }
