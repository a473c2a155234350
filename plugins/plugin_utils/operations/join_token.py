from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.rules.planning import Draft, Plan
from .._call import Options, call, the_cluster
from .._exports import Exported
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class JoinTokens:
    tokens: tuple[dict[str, Any], ...] = ()


def _action(plan: Plan) -> str:
    return str(plan.given.get("join_token_action", "create"))


@call(Exported, about=the_cluster)
def create_join_token(run: Run) -> Options:
    """A server joins with the pinned server token."""
    given = run.plan.given
    if _action(run.plan) != "create":
        return None
    if given.get("join_token_role") == "server":
        return {"server_token": True, "pinned_server_token_dest": given["join_token_dest"]}
    ttl = {"ttl": str(given["join_token_ttl"])} if "join_token_ttl" in given else {}
    return {"join_token": True, "join_token_dest": given["join_token_dest"], **ttl}


@call(JoinTokens, about=the_cluster)
def list_join_tokens(run: Run) -> Options:
    return {"revoke": run.plan.given.get("join_token_id", "") if _action(run.plan) == "revoke" else None}


class JoinToken(Operation):
    writes_files = exports = True
    results = (JoinTokens,)

    def plan(self, draft: Draft) -> Plan:
        plan = super().plan(draft)
        if _action(plan) == "create" and "join_token_dest" not in plan.given:
            refuse_all(["A new join token is written to a file, never shown. Set keel_join_token_dest to its path."])
        return plan

    def summary(self, run: Run) -> list[str]:
        rows = [
            f"{each['id']}  {each['state']}  expires {each['expires']}"
            for each in run.result(JoinTokens).tokens
            if not each["nodes"]
        ]
        urls = run.result(Exported).join_urls
        return [*(rows or ["There is no join token for agents."]), *([f"Join URLs: {', '.join(urls)}"] if urls else [])]

    def facts(self, run: Run) -> dict[str, Any]:
        return {"join_token_id": run.result(Exported).join_token_id}


OPERATION = JoinToken()
