from __future__ import annotations

from ... import ips, layout
from ...layout import LOOPBACK, current
from ...model import roles
from ...model.record import ETCD
from ...model.state import Peer
from ...model.stored_settings import ClusterSettings
from ...pki.leaf import Leaf, host_names
from ...rules import capacity
from .. import flags, hardening
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec


def _command(spec: NodeSpec) -> tuple[str, ...]:
    node = spec.node
    client_url = layout.url(node.ip, layout.ETCD_PORT)
    scraped = [LOOPBACK, *([ips.bracketed(node.ip)] if spec.record.settings.monitoring else [])]
    ours = {
        "name": node.name,
        "data-dir": layout.ETCD_DATA,
        "listen-client-urls": f"{layout.url(LOOPBACK, layout.ETCD_PORT)},{client_url}",
        "advertise-client-urls": client_url,
        "listen-peer-urls": node.peer_url,
        "initial-advertise-peer-urls": node.peer_url,
        "listen-metrics-urls": ",".join(f"http://{ip}:{layout.ETCD_METRICS_PORT}" for ip in scraped),
        "client-cert-auth": "true",
        "trusted-ca-file": current("pki/etcd-ca.crt"),
        **flags.pair("cert-file", "key-file", "etcd"),
        "peer-client-cert-auth": "true",
        "peer-trusted-ca-file": current("pki/etcd-ca.crt"),
        **flags.pair("peer-cert-file", "peer-key-file", "etcd"),
        "client-crl-file": layout.ETCD_CRL,
        "peer-crl-file": layout.ETCD_CRL,
        "cipher-suites": ",".join(hardening.CIPHERS),
        "snapshot-count": 10000,
        "quota-backend-bytes": capacity.DEFAULT_QUOTA,
    }
    if ips.family(node.ip) == 6:
        # A member's connections may come from another of its host's addresses, such as a temporary one. Any
        # certificate of etcd's CA that names no host passes this check anyway.
        prefix = "experimental-" if spec.config.versions.etcd.startswith("3.5.") else ""
        ours[f"{prefix}peer-skip-client-san-verification"] = "true"
    if spec.config.settings.etcd_args.get("tls-min-version") == ("TLS1.3",):
        # etcd refuses a list that only TLS 1.2 would use.
        del ours["cipher-suites"]
    return flags.command(
        layout.program("etcd", spec.config.versions.etcd, "etcd"), ours, spec.config.settings.etcd_args
    )


def _unit(spec: NodeSpec) -> Unit:
    return Unit(
        "etcd, the datastore",
        _command(spec),
        reads=("pki/etcd-ca.crt",),
        # Without this file etcd would found a new cluster; with it missing, it does not start.
        directives=(*hardening.POWERLESS, f"EnvironmentFile={layout.ETCD_START}"),
        check=flags.node_package(spec, "before-etcd"),
        before_stop=flags.node_package(spec, "before-etcd-stops"),
    )


def _leaves(node: Peer, _settings: ClusterSettings) -> list[Leaf]:
    return [Leaf("etcd", ETCD, node.name, hosts=(*host_names(node), "localhost", LOOPBACK))]


COMPONENT = Component(
    "etcd",
    runs_on=roles.has_etcd,
    stage=Stage.BEFORE_API,
    unit=_unit,
    health=HealthCheck(url=f"http://{LOOPBACK}:{layout.ETCD_METRICS_PORT}/health?exclude=NOSPACE", needs_cluster=True),
    disruptive=True,
    leaves=_leaves,
    ports=(layout.ETCD_PORT, layout.ETCD_PEER_PORT, layout.ETCD_METRICS_PORT),
    # The API server is for opening snapshots.
    binaries={"etcd": ("etcd", "etcdctl", "etcdutl"), "kubernetes": ("kube-apiserver",)},
)
