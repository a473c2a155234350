from __future__ import annotations

from collections.abc import Mapping, Sequence

from ... import layout, values
from ...layout import LOOPBACK, current
from ...model import protocol, roles
from ...model.record import CLIENT, ENCRYPTION, ETCD, FRONT_PROXY, SERVER, SERVICE_ACCOUNT, Record
from ...model.state import Peer
from ...model.stored_settings import ClusterSettings
from ...pki.leaf import Leaf, host_names
from ...revocation import authorization
from .. import audit_log, configs, flags, hardening
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec
from . import etcd, load_balancer

KUBELET_CLIENT_USER = "kube-apiserver-kubelet-client"
_ENCRYPTION_FILE = "encryption.json"
_ADMISSION, _NODE_RESTRICTION = "enable-admission-plugins", "NodeRestriction"


def _admission(given: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """Without NodeRestriction a kubelet may change any Node and any pod, so further plugins do not replace it."""
    enabled = tuple(given.get(_ADMISSION, ()))
    named = ",".join((*enabled, *given.get("disable-admission-plugins", ()))).split(",")
    return enabled if _NODE_RESTRICTION in named else (",".join((_NODE_RESTRICTION, *enabled)),)


def _command(spec: NodeSpec) -> tuple[str, ...]:
    shared = spec.record.settings
    ours = {
        "advertise-address": spec.cluster_ip,
        "secure-port": layout.API_PORT,
        "etcd-servers": layout.url(LOOPBACK, layout.ETCD_PORT if spec.node.has_etcd else layout.ETCD_BALANCER_PORT),
        "etcd-cafile": current("pki/etcd-server-ca.crt"),
        **flags.pair("etcd-certfile", "etcd-keyfile", "etcd-client"),
        **flags.pair("tls-cert-file", "tls-private-key-file", "apiserver"),
        **flags.request_header(),
        **flags.pair("proxy-client-cert-file", "proxy-client-key-file", "front-proxy-client"),
        **flags.pair("kubelet-client-certificate", "kubelet-client-key", "apiserver-kubelet-client"),
        "kubelet-certificate-authority": current("pki/server-ca.crt"),
        "kubelet-preferred-address-types": "InternalIP",
        authorization.CONFIG_FLAG: layout.AUTHORIZERS,
        _ADMISSION: _NODE_RESTRICTION,
        "allow-privileged": "true",
        "enable-aggregator-routing": "true",
        "encryption-provider-config": current(_ENCRYPTION_FILE),
        "service-account-issuer": f"https://kubernetes.default.svc.{shared.cluster_domain}",
        "service-account-key-file": current("pki/service-account.pub"),
        "service-account-signing-key-file": current("pki/service-account.key"),
        "service-cluster-ip-range": ",".join(shared.service_cidr),
        "profiling": "false",
        "tls-cipher-suites": ",".join(hardening.CIPHERS),
        **audit_log.flags(spec.config.settings),
        # The delay lets every load balancer see /readyz fail. Open watches would then hold it for a minute.
        "shutdown-delay-duration": "2s",
        "shutdown-watch-termination-grace-period": "1s",
        **flags.emulation(spec),
    }
    if spec.record.carried.is_mixed:
        # Another installer's kubelets sign their own certificates.
        del ours["kubelet-certificate-authority"]
    given = spec.config.settings.apiserver_args
    theirs = {name: words for name, words in given.items() if not authorization.replaced({name: words})}
    theirs[_ADMISSION] = _admission(given)
    return flags.command(layout.program("kubernetes", spec.config.versions.kubernetes, "kube-apiserver"), ours, theirs)


def encryption(record: Record) -> str:
    """The first key writes; all of them read."""
    ordered = dict.fromkeys((record.signer(ENCRYPTION), *record.trusted(ENCRYPTION)))
    provider = {"secretbox": {"keys": [{"name": key.id, "secret": key.secret} for key in ordered]}}
    # While another installer's API servers run, or may come back, Secrets are written as they can read them.
    earlier = record.carried.providers
    providers = [*earlier, provider] if record.carried.is_mixed else [provider, *earlier]
    return configs.as_json(
        {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": providers}],
        }
    )


def _files(spec: NodeSpec, _certificates: Mapping[str, str]) -> dict[str, str]:
    record = spec.record
    return {
        "pki/front-proxy-ca.crt": record.client_bundle(FRONT_PROXY),
        "pki/service-account.pub": record.client_bundle(SERVICE_ACCOUNT),
        "pki/service-account.key": record.signer(SERVICE_ACCOUNT).secret,
        _ENCRYPTION_FILE: encryption(record),
        authorization.KUBECONFIG_FILE: configs.webhook(protocol.REVOKED),
        **audit_log.files(spec.config.settings),
    }


def _unit(spec: NodeSpec) -> Unit:
    # systemd refuses to start a unit whose LogsDirectory is a link.
    logs = () if spec.facts.logs_are_linked else ("LogsDirectory=kubekeel", "LogsDirectoryMode=0700")
    authorizers = flags.command("", {}, authorization.replaced(spec.config.settings.apiserver_args))[1:]
    return Unit(
        "Kubernetes API server",
        _command(spec),
        # systemd holds up a reload of the balancer while a unit that comes after it is stopping.
        after=((etcd if spec.node.has_etcd else load_balancer).COMPONENT.name,),
        reads=(
            *flags.CLIENT_CAS,
            "pki/server-ca.crt",
            "pki/etcd-server-ca.crt",
            "pki/service-account.pub",
            "pki/service-account.key",
            _ENCRYPTION_FILE,
            *audit_log.files(spec.config.settings),
        ),
        # The server rereads renewed leaves by itself, but a rotation must know that those of a new CA are in use.
        restart_on=(*(spec.record.signer(part).id for part in (SERVER, CLIENT, FRONT_PROXY, ETCD)), *authorizers),
        directives=(*hardening.POWERLESS, *logs, "SyslogIdentifier=kube-apiserver"),
        launcher=flags.node_package(spec, "start-apiserver"),
    )


def shared_api_names(settings: ClusterSettings) -> tuple[str, ...]:
    names = (
        "localhost",
        LOOPBACK,
        "kubernetes",
        "kubernetes.default",
        "kubernetes.default.svc",
        f"kubernetes.default.svc.{settings.cluster_domain}",
        settings.api_service_ip,
        settings.api_vip,
        values.host_of(settings.api_endpoint),
        *settings.tls_sans,
    )
    return tuple(name for name in names if name)


def _leaves(node: Peer, settings: ClusterSettings) -> list[Leaf]:
    hosts = tuple(dict.fromkeys((*host_names(node), *shared_api_names(settings))))
    return [
        Leaf("apiserver", SERVER, "kube-apiserver", hosts=hosts, client=False),
        Leaf("apiserver-kubelet-client", CLIENT, KUBELET_CLIENT_USER),
        Leaf("front-proxy-client", FRONT_PROXY, flags.FRONT_PROXY_USER),
    ]


COMPONENT = Component(
    "apiserver",
    runs_on=roles.has_control_plane,
    stage=Stage.API,
    unit=_unit,
    health=HealthCheck(url=f"{layout.url(LOOPBACK, layout.API_PORT)}/readyz", needs_cluster=True),
    disruptive=True,
    files=_files,
    secret_files=(_ENCRYPTION_FILE,),
    leaves=_leaves,
    ports=(layout.API_PORT,),
    binaries={"kubernetes": ("kube-apiserver",)},
)
