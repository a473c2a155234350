"""Create, list or revoke join tokens."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.rules.planning import Draft, Plan
from .._operation import Operation
from .._registered import EXPORT, Registered

_TOKENS = "_cluster_tokens"


def _action(plan: Plan) -> str:
    return str(plan.given.get("join_token_action", "create"))


def _request(run: Registered) -> dict[str, Any]:
    """Options of the modules `credentials` and `join_token`, by name. A server joins with the pinned server token."""
    values, action = run.plan.given, _action(run.plan)
    if action != "create":
        return {"create": False, **({"revoke": values.get("join_token_id", "")} if action == "revoke" else {})}
    if values.get("join_token_role") == "server":
        return {"create": True, "server_token": True, "pinned_server_token_dest": values["join_token_dest"]}
    ttl = {"ttl": str(values["join_token_ttl"])} if "join_token_ttl" in values else {}
    return {"create": True, "join_token": True, "join_token_dest": values["join_token_dest"], **ttl}


class JoinToken(Operation):
    writes_files = exports = True
    results = (_TOKENS,)
    questions = {"join_token_request": _request}

    def plan(self, draft: Draft) -> Plan:
        plan = super().plan(draft)
        if _action(plan) == "create" and "join_token_dest" not in plan.given:
            refuse_all(["A new join token is written to a file, never shown. Set keel_join_token_dest to its path."])
        return plan

    def summary(self, run: Registered) -> list[str]:
        rows = [
            f"{each['id']}  {each['state']}  expires {each['expires']}"
            for each in run.result(_TOKENS)["tokens"]
            if not each["nodes"]
        ]
        urls = run.result(EXPORT).get("join_urls")
        return [*(rows or ["There is no join token for agents."]), *([f"Join URLs: {', '.join(urls)}"] if urls else [])]

    def facts(self, run: Registered) -> dict[str, Any]:
        return {"join_token_id": run.result(EXPORT).get("join_token_id", "")}


OPERATION = JoinToken()
