from __future__ import annotations

from collections.abc import Mapping

from ... import layout
from ...layout import LOOPBACK, current
from ...model import roles
from ...model.record import CLIENT, SERVER
from ...pki.leaf import Leaf
from .. import configs, flags, hardening
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec
from . import load_balancer


def _command(spec: NodeSpec) -> tuple[str, ...]:
    shared = spec.record.settings
    ours = {
        **flags.controller(spec, "controller-manager"),
        "cluster-name": spec.record.name,
        "allocate-node-cidrs": "true",
        "cluster-cidr": ",".join(shared.pod_cidr),
        "service-cluster-ip-range": ",".join(shared.service_cidr),
        "root-ca-file": current("pki/server-ca.crt"),
        "service-account-private-key-file": current("pki/service-account.key"),
        "use-service-account-credentials": "true",
        "terminated-pod-gc-threshold": 12500,
    }
    signers = {
        "kube-apiserver-client": "client-signer",
        "kubelet-client": "client-signer",
        "kubelet-serving": "server-signer",
        "legacy-unknown": "server-signer",
    }
    for signer, files in signers.items():
        ours.update(flags.pair(f"cluster-signing-{signer}-cert-file", f"cluster-signing-{signer}-key-file", files))
    return flags.command(
        layout.program("kubernetes", spec.config.versions.kubernetes, "kube-controller-manager"),
        ours,
        spec.config.settings.controller_manager_args,
    )


def _files(spec: NodeSpec, _certificates: Mapping[str, str]) -> dict[str, str]:
    files = configs.kubeconfig(spec, "controller-manager")
    for part in (CLIENT, SERVER):
        # The manager signs only from a file with exactly one certificate.
        files[f"pki/{part}-signer.crt"] = spec.record.signer(part).public
        files[f"pki/{part}-signer.key"] = spec.record.signer(part).secret
    return files


def _unit(spec: NodeSpec) -> Unit:
    return Unit(
        "Kubernetes controller manager",
        _command(spec),
        after=(load_balancer.COMPONENT.name,),
        reads=(
            *configs.client_files("controller-manager"),
            *flags.CLIENT_CAS,
            "pki/service-account.key",
            "pki/client-signer.crt",
            "pki/server-signer.crt",
        ),
        restart_on=(str(spec.record.pod_token_round),),
        directives=hardening.POWERLESS,
    )


COMPONENT = Component(
    "controller-manager",
    runs_on=roles.has_control_plane,
    stage=Stage.AFTER_API,
    unit=_unit,
    health=HealthCheck(url=f"{layout.url(LOOPBACK, layout.CONTROLLER_MANAGER_PORT)}/healthz"),
    files=_files,
    leaves=lambda _node, _settings: [Leaf("controller-manager", CLIENT, "system:kube-controller-manager")],
    ports=(layout.CONTROLLER_MANAGER_PORT,),
    binaries={"kubernetes": ("kube-controller-manager",)},
)
