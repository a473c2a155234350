from __future__ import annotations

from ...module_utils._core.rules.planning import Plan
from .rotation import Rotation


class RotateToken(Rotation):
    # Either token may be the cluster's when a rotation is resumed.
    surveyed_tokens = ("token", "new_token")

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return ("new_token",)

    def token_variable(self, plan: Plan) -> str:
        return "" if plan.given.get("rotation_rollback") else "new_token"


OPERATION = RotateToken()
