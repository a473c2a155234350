"""The join server runs on every server, so it also brings a server's access to etcd and the API."""

from __future__ import annotations

from collections.abc import Mapping

from ... import layout
from ...model import protocol, roles, state
from ...model.record import CLIENT, ETCD, SERVER, TOKEN
from ...model.state import Peer
from ...model.stored_settings import ClusterSettings
from ...pki.leaf import Leaf, host_names
from .. import configs, flags, hardening
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec


def _files(spec: NodeSpec, _certificates: Mapping[str, str]) -> dict[str, str]:
    record = spec.record
    return {
        state.TOKEN_FILE: "".join(f"{key.secret}\n" for key in record.keys[TOKEN]),
        "pki/etcd-ca.crt": record.client_bundle(ETCD),
        "pki/etcd-server-ca.crt": record.server_bundle(ETCD),
        **configs.kubeconfig(spec, "admin"),
    }


def _unit(spec: NodeSpec) -> Unit:
    return Unit(
        "kubekeel join server",
        flags.node_package(spec, "serve"),
        # The server listens on IPv6 only if the node has such an address, and follows pods only on a control plane.
        restart_on=(*spec.node.ips[1:], *spec.node.roles),
        directives=hardening.POWERLESS,
    )


def _leaves(node: Peer, _settings: ClusterSettings) -> list[Leaf]:
    return [
        Leaf("etcd-client", ETCD, f"client:{node.name}"),
        Leaf("join", SERVER, "kubekeel-join", hosts=(*host_names(node), layout.JOIN_SERVER_NAME), client=False),
        Leaf("admin", CLIENT, f"kubekeel:{node.name}", (layout.SERVER_GROUP,)),
    ]


COMPONENT = Component(
    "join",
    runs_on=roles.is_server,
    stage=Stage.BEFORE_API,
    unit=_unit,
    health=HealthCheck(url=layout.url(layout.LOOPBACK, layout.JOIN_PORT) + protocol.CA),
    files=_files,
    secret_files=(state.TOKEN_FILE,),
    leaves=_leaves,
    ports=(layout.JOIN_PORT,),
    packages=("python3-aiohttp", "python3-etcd3"),
    binaries={"kubernetes": ("kubectl",)},
)
