from __future__ import annotations

from ... import layout
from ...layout import LOOPBACK
from ...model import roles
from ...model.record import CLIENT
from ...pki.leaf import Leaf
from .. import configs, flags, hardening
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec
from . import load_balancer


def _unit(spec: NodeSpec) -> Unit:
    program = layout.program("kubernetes", spec.config.versions.kubernetes, "kube-scheduler")
    return Unit(
        "Kubernetes scheduler",
        flags.command(program, flags.controller(spec, "scheduler"), spec.config.settings.scheduler_args),
        after=(load_balancer.COMPONENT.name,),
        reads=(*configs.client_files("scheduler"), *flags.CLIENT_CAS),
        directives=hardening.POWERLESS,
    )


COMPONENT = Component(
    "scheduler",
    runs_on=roles.has_control_plane,
    stage=Stage.AFTER_API,
    unit=_unit,
    health=HealthCheck(url=f"{layout.url(LOOPBACK, layout.SCHEDULER_PORT)}/healthz"),
    files=lambda spec, _certificates: configs.kubeconfig(spec, "scheduler"),
    leaves=lambda _node, _settings: [Leaf("scheduler", CLIENT, "system:kube-scheduler")],
    ports=(layout.SCHEDULER_PORT,),
    binaries={"kubernetes": ("kube-scheduler",)},
)
