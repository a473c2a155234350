from __future__ import annotations

from ...module_utils._core.inputs import scopes
from ...module_utils._core.rules.planning import Plan
from .rotate_token import RotateToken


class RotateAll(RotateToken):
    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return ("new_token", *scopes.AUTHORITY_SECRETS)


OPERATION = RotateAll()
