"""This unit applies kernel settings and reissues a server's expired certificates before the others start."""

from __future__ import annotations

from ...model import roles
from .. import flags
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec


def _unit(spec: NodeSpec) -> Unit:
    return Unit(
        "kubekeel kernel settings and expired certificates",
        flags.node_package(spec, "boot"),
        directives=("Type=oneshot", "RemainAfterExit=yes", "Restart=no", "TimeoutStartSec=60"),
    )


COMPONENT = Component("boot", runs_on=roles.any_node, stage=Stage.BEFORE_API, unit=_unit, health=HealthCheck())
