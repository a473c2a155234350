"""A node's services: what each runs, and what makes it restart."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .. import layout
from ..layout import current
from ..model.record import CLIENT, ETCD, FRONT_PROXY, SERVER
from ..model.settings import ClusterSettings
from ..model.state import Peer
from . import audit, flags
from .hardening import POWERLESS, SANDBOXED, UNPROXIED
from .node_spec import NodeSpec

BOOT, BALANCER, CONTAINERD, DATASTORE, JOIN, APISERVER = "boot", "lb", "containerd", "etcd", "join", "apiserver"
CONTROLLER_MANAGER, SCHEDULER, KUBELET, PROXY = "controller-manager", "scheduler", "kubelet", "proxy"
VIP, SYNC = "vip", "sync"

# Each stage is healthy before the next one is touched.
STAGES = (
    (BOOT, BALANCER, CONTAINERD, DATASTORE, JOIN),
    (APISERVER,),
    (CONTROLLER_MANAGER, SCHEDULER, KUBELET, PROXY, VIP, SYNC),
)
EVERY = tuple(name for stage in STAGES for name in stage)
# Restarting one of these takes something from the whole cluster.
DISRUPTIVE = frozenset({DATASTORE, APISERVER, BALANCER})

# A service's environment holds a digest of what it read at its start, so its process tells whether it is current.
FINGERPRINT = "KUBEKEEL_INPUTS"
PROXY_FILE = "proxy.env"


@dataclass(frozen=True)
class Unit:
    name: str
    description: str
    command: tuple[str, ...]
    after: tuple[str, ...] = ()
    # Files of the set that it reads only at its start.
    reads: tuple[str, ...] = ()
    # Anything else whose change needs a restart.
    marks: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()
    # A command that may refuse its start. A change of it is no reason to restart.
    check: tuple[str, ...] = ()


def service(name: str) -> str:
    return f"kubekeel-{name}.service"


def names(node: Peer, shared: ClusterSettings) -> tuple[str, ...]:
    wanted = {
        DATASTORE: node.has_etcd,
        JOIN: node.is_server,
        APISERVER: node.has_control_plane,
        CONTROLLER_MANAGER: node.has_control_plane,
        SCHEDULER: node.has_control_plane,
        VIP: node.has_control_plane and bool(shared.api_vip),
        CONTAINERD: node.runs_pods,
        KUBELET: node.runs_pods,
        PROXY: node.runs_pods and shared.kube_proxy,
    }
    return tuple(name for name in EVERY if wanted.get(name, True))


def _client_files(leaf: str) -> tuple[str, ...]:
    """A client rereads its certificate only every five minutes, and its CA never."""
    return f"{leaf}.kubeconfig", f"pki/{leaf}.crt", "pki/server-ca.crt"


def _own(plan: NodeSpec, command: str) -> tuple[str, ...]:
    return layout.PYTHON, "-I", plan.config.package, command


def _cluster_units(plan: NodeSpec) -> list[Unit]:
    record = plan.record
    # systemd refuses to start a unit whose LogsDirectory is a link.
    logs = () if plan.facts.logs_are_linked else ("LogsDirectory=kubekeel", "LogsDirectoryMode=0700")
    client_cas = ("pki/client-ca.crt", "pki/front-proxy-ca.crt")
    return [
        Unit(
            DATASTORE,
            "etcd, the datastore",
            flags.etcd(plan),
            reads=("pki/etcd-ca.crt",),
            # Without this file etcd would found a cluster of its own; with it missing, it does not start.
            directives=(*POWERLESS, f"EnvironmentFile={layout.ETCD_START}"),
            check=_own(plan, "before-etcd"),
        ),
        Unit(
            APISERVER,
            "Kubernetes API server",
            flags.apiserver(plan),
            after=(DATASTORE, BALANCER),
            reads=(
                *client_cas,
                "pki/server-ca.crt",
                "pki/etcd-server-ca.crt",
                "pki/service-account.pub",
                "pki/service-account.key",
                "encryption.json",
                *((audit.POLICY_FILE,) if plan.config.settings.audit_log else ()),
            ),
            # It rereads renewed leaves by itself, but a rotation must know that those of a new CA are in use.
            marks=tuple(record.signer(part).id for part in (SERVER, CLIENT, FRONT_PROXY, ETCD)),
            directives=(*POWERLESS, *logs),
        ),
        Unit(
            CONTROLLER_MANAGER,
            "Kubernetes controller manager",
            flags.controller_manager(plan),
            after=(APISERVER,),
            reads=(
                *_client_files("controller-manager"),
                *client_cas,
                "pki/service-account.key",
                "pki/client-signer.crt",
                "pki/server-signer.crt",
            ),
            marks=(str(record.pod_token_round),),
            directives=POWERLESS,
        ),
        Unit(
            SCHEDULER,
            "Kubernetes scheduler",
            flags.scheduler(plan),
            after=(APISERVER,),
            reads=(*_client_files("scheduler"), *client_cas),
            directives=POWERLESS,
        ),
        Unit(JOIN, "kubekeel join server", _own(plan, "serve"), directives=POWERLESS),
        Unit(
            VIP,
            "keepalived, for the API's virtual address",
            (
                "/usr/sbin/keepalived",
                "--dont-fork",
                "--vrrp",
                f"--use-file={current('keepalived.conf')}",
                "--pid=/run/kubekeel-vip.pid",
                "--vrrp_pid=/run/kubekeel-vrrp.pid",
            ),
            after=(APISERVER,),
            reads=("keepalived.conf",),
        ),
    ]


def _node_units(plan: NodeSpec) -> list[Unit]:
    proxied = (PROXY_FILE,) if plan.config.settings.http_proxy else ()
    return [
        Unit(
            BOOT,
            "kubekeel kernel settings and expired certificates",
            _own(plan, "boot"),
            directives=("Type=oneshot", "RemainAfterExit=yes", "Restart=no", "TimeoutStartSec=60"),
        ),
        Unit(
            BALANCER,
            "HAProxy, the node's load balancer",
            ("/usr/sbin/haproxy", "-Ws", "-f", current("haproxy.cfg")),
            directives=(
                *SANDBOXED,
                "Type=notify",
                "ExecReload=/bin/sh -c 'kill -USR2 $MAINPID'",
                "KillMode=mixed",
                "SuccessExitStatus=143",
            ),
        ),
        Unit(
            CONTAINERD,
            "containerd",
            ("/usr/bin/containerd", f"--config={current('containerd.toml')}"),
            reads=("containerd.toml", *proxied),
            # Containers outlive a restart of containerd.
            directives=(
                "Type=notify",
                "Delegate=yes",
                "KillMode=process",
                "TasksMax=infinity",
                "OOMScoreAdjust=-999",
                *(f"EnvironmentFile={current(name)}" for name in proxied),
            ),
        ),
        Unit(
            KUBELET,
            "kubelet",
            flags.kubelet(plan),
            after=(CONTAINERD, BALANCER),
            reads=(*_client_files("kubelet"), "kubelet.json", "pki/client-ca.crt", "pki/kubelet-serving.crt"),
            marks=(str(plan.record.pod_token_round),),
            directives=UNPROXIED,
        ),
        Unit(
            PROXY,
            "kube-proxy",
            flags.kube_proxy(plan),
            after=(BALANCER,),
            reads=_client_files("kube-proxy"),
            directives=(
                *UNPROXIED,
                "NoNewPrivileges=yes",
                "ProtectHome=yes",
                f"ExecStartPre=-{layout.COMMAND} before-proxy",
            ),
        ),
        Unit(
            SYNC,
            "kubekeel sync service",
            _own(plan, "sync"),
            after=(BALANCER,),
            directives=("NoNewPrivileges=yes", "ProtectHome=yes"),
        ),
    ]


def _with_access(unit: Unit, paths: tuple[str, ...]) -> Unit:
    if not paths or "ProtectHome=yes" not in unit.directives:
        return unit
    bound = " ".join(quote_path(f"-{path}") for path in paths)
    return replace(unit, directives=(*unit.directives, "ProtectHome=tmpfs", f"BindPaths={bound}"))


def of(plan: NodeSpec) -> tuple[Unit, ...]:
    known = {unit.name: unit for unit in (*_cluster_units(plan), *_node_units(plan))}
    return tuple(_with_access(known[name], plan.facts.shielded) for name in names(plan.node, plan.record.settings))


def quote_path(word: str) -> str:
    """One word of a directive that takes paths."""
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def quote(word: str) -> str:
    """One argument of ExecStart, which systemd passes on exactly as given."""
    return quote_path(word).replace("$", "$$")
