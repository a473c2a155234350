"""This covers work that has no operation of its own, as in an operator's play."""

from __future__ import annotations

from ...module_utils._core.inputs import scopes
from ...module_utils._core.rules.planning import Plan
from .._operation import Operation


class Operate(Operation):
    writes_files = True

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return scopes.AUTHORITY_SECRETS


OPERATION = Operate()
