"""The one list of checks of a node. Each tries the function, and changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..._core import layout
from ..._core.components import needs, units
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.survey import Finding
from ..._host.host import Host
from ..._host.linux import past
from ..._host.remote import health
from ..._host.remote.kube import RejectedError
from ..._host.remote.web import UnverifiedError
from ..._host.store import images, node_files, node_package, programs, revisions
from ..._host.store.node_files import NodeState
from ..executor import Action, Step
from . import pod_resolvers, pod_start

_LEAST_FREE = 64 << 20
_MOST_NAMED = 3
_SITE = "run site"


@dataclass(frozen=True)
class Check:
    name: str
    # Yields what is wrong.
    run: Callable[[Host, NodeState], Iterator[str]]
    repair: str
    # The cluster serves all the same.
    is_warning: bool = False
    # It is left out if one of these has failed, since it could only repeat that.
    needs: tuple[str, ...] = ()


def _address(host: Host, node_state: NodeState) -> Iterator[str]:
    yield from (f"it no longer has its address {ip}" for ip in node_state.node.ips if not host.system.device_of(ip))


def _disks(host: Host, node_state: NodeState) -> Iterator[str]:
    for path in (layout.CONFIG, layout.ETCD_DATA if node_state.node.has_etcd else layout.DATA):
        if host.disk.exists(path) and host.disk.free_bytes(path) < _LEAST_FREE:
            yield f"the disk of {path} is full"


def _files(host: Host, _: NodeState) -> Iterator[str]:
    if not node_files.password(host):
        yield f"{layout.PASSWORD} is missing or damaged"
    if altered := revisions.altered(host):
        more = f" and {len(altered) - _MOST_NAMED} more" if len(altered) > _MOST_NAMED else ""
        yield f"files of {layout.CURRENT} are missing or changed: {', '.join(altered[:_MOST_NAMED])}{more}"


def _services(host: Host, node_state: NodeState) -> Iterator[str]:
    names = units.names(node_state.node, node_state.trust.settings)
    for name, (unit, status) in zip(names, host.systemd.statuses([units.service(name) for name in names]).items()):
        if not status.active:
            yield f"{unit} {'does not stay up' if status.failed else 'is stopped'}"
        elif not health.is_healthy(host, name):
            yield f"{unit} runs, and fails its health check"


def _programs(host: Host, node_state: NodeState) -> Iterator[str]:
    config, whole = node_state.config, programs.whole(host.disk)
    paths = [
        *(each.path for each in needs.binaries(node_state.node.roles, config.versions, config.settings.runtime)),
        config.package,
    ]
    yield from (f"{path} is missing or damaged" for path in paths if path not in whole)
    if node_state.node.runs_pods and (lost := images.lost(host)):
        yield f"containerd has lost {', '.join(lost)}"


def _membership(host: Host, node_state: NodeState) -> Iterator[str]:
    # Only a node has the libraries for this.
    from . import standing

    if node_state.identity.complete and node_files.password(host):
        found = standing.of(host, node_state)
        yield from () if found in (standing.Standing.MEMBER, standing.Standing.UNKNOWN) else [found.value]


def _join_servers(host: Host, node_state: NodeState) -> Iterator[str]:
    servers = node_state.server_list.servers
    if not node_state.node.is_server and not any(host.network.is_open(each.ip, layout.JOIN_PORT) for each in servers):
        yield "it reaches no join server, so it cannot renew its certificates or follow a rotation"


def _node(host: Host, node_state: NodeState) -> Iterator[str]:
    """The health check of the API needs no credential that it accepts, and this does."""
    if not node_state.node.runs_pods:
        return
    try:
        found, shared = host.kube.as_kubelet().node(node_state.node.name, seconds=5), node_state.trust.settings
        if found is None:
            yield "the cluster has no Node for it"
        elif shared.cni == "builtin" and not found["spec"].get("podCIDR"):
            yield f"its Node has no part of the pod range {', '.join(shared.pod_cidr)}, which may be used up"
    except RejectedError as error:
        yield f"its kubelet is turned away: {error}"
    except UnverifiedError as error:
        yield f"its kubelet does not trust the API server: {error}"
    except UnreachableError:
        return


def _api(host: Host, node_state: NodeState) -> Iterator[str]:
    if not host.network.is_ok(f"{layout.url(layout.LOOPBACK, layout.API_BALANCER_PORT)}/readyz"):
        yield "it reaches no API server that is ready"


def _pod_network(host: Host, node_state: NodeState) -> Iterator[str]:
    """Whether an operator's own rules let pods through is for the checks that send something."""
    if not node_state.node.runs_pods:
        return
    network, shared = host.pod_network, node_state.trust.settings
    yield from (f"{switch} is off" for switch in network.switched_off(shared.families))
    if shared.cni == "builtin":
        if fault := network.device_fault():
            yield fault
        elif not network.masquerades(shared.families):
            yield "the pods' NAT rule is gone"
        for chain in network.dropping(shared.families) if node_state.config.settings.open_firewall else ():
            yield f"the chain {chain} drops the pods' traffic"
    if shared.kube_proxy and network.proxy_has_lost_its_rules(shared.families):
        yield "kube-proxy's rules are gone"


def _may_be_a_node(host: Host, ip: str) -> bool:
    """A Node outlives its host's reset, and a restore brings back removed ones. Such a host refuses kubelet's port."""
    if host.network.is_filtered(ip, layout.KUBELET_PORT, 1.5):
        return host.network.answers(ip)
    return host.network.is_open(ip, layout.KUBELET_PORT)


def _unreached_node(host: Host, family: int) -> str:
    """The next one in the ring that is up, so that the work grows with the nodes and not with their square."""
    for gateway, ip in host.pod_network.next_nodes(family)[:3]:
        if host.network.answers(gateway):
            break
        if _may_be_a_node(host, ip):
            return ip
    return ""


def _other_node(host: Host, node_state: NodeState) -> Iterator[str]:
    shared = node_state.trust.settings
    for family in shared.families if node_state.node.runs_pods and shared.cni == "builtin" else ():
        if ip := _unreached_node(host, family):
            what, port = f"IPv{family}" if shared.families[1:] else "traffic", shared.vxlan_port
            yield f"the pod network ({port}/udp) carries no {what} between it and {ip}, although that host answers"


def _service_address(host: Host, node_state: NodeState) -> Iterator[str]:
    shared = node_state.trust.settings
    if not (node_state.node.runs_pods and shared.kube_proxy and host.network.has_route(shared.api_service_ip)):
        return
    # The Service may still list a server that has just gone.
    if not any(host.network.is_open(shared.api_service_ip, 443) for _ in range(3)):
        yield f"the Service kubernetes ({shared.api_service_ip}) does not answer from here"


def _dns_servers(host: Host, node_state: NodeState) -> list[str]:
    """One of each family, so these also tell whether Services of that family work."""
    shared = node_state.trust.settings
    is_ours = node_state.node.runs_pods and shared.kube_proxy and shared.cni == "builtin"
    return [server for server in shared.dns_ips if is_ours and host.network.has_route(server)]


def _api_name(node_state: NodeState) -> str:
    return f"kubernetes.default.svc.{node_state.trust.settings.cluster_domain}"


def _dns(host: Host, node_state: NodeState) -> Iterator[str]:
    for server in _dns_servers(host, node_state):
        if not any(host.network.resolves(server, _api_name(node_state)) for _ in range(3)):
            yield f"the cluster's DNS ({server}) does not answer from here"


def _pods(host: Host, node_state: NodeState) -> Iterator[str]:
    """The host's own packets pass no forward chain, and no bridge."""
    for server in _dns_servers(host, node_state):
        if host.pod_network.has_cut_off_pods(server, _api_name(node_state)):
            yield f"its pods do not reach the cluster's DNS, although the host does ({server})"


def _other_network(host: Host, node_state: NodeState) -> Iterator[str]:
    """containerd takes the first by name."""
    if node_state.node.runs_pods and node_state.trust.settings.cni == "builtin":
        earlier = (path for path in past.cni_configs(host.disk) if str(path) < layout.CNI_CONFIG)
        yield from (f"its new pods get the network of {path}" for path in earlier)


def _unfinished(host: Host, node_state: NodeState) -> Iterator[str]:
    if not node_state.identity.complete:
        yield "it has not finished joining"
    elif revisions.is_unverified(host):
        yield "a change of its configuration has not passed its health gate"


def _package(host: Host, node_state: NodeState) -> Iterator[str]:
    note = node_package.note(host.disk)
    if note.failed and note.package == node_state.config.package:
        yield f"it has gone back from the cluster's package: {note.problem}"


def _restore(host: Host, node_state: NodeState) -> Iterator[str]:
    if node_files.restore_marker(host) is not None:
        yield "it holds a restore that is not finished"


CHECKS = (
    Check("address", _address, _SITE),
    Check("disks", _disks, "make room there, and run site"),
    Check("files", _files, _SITE),
    Check("membership", _membership, "run site to admit it again, or take it out of the inventory"),
    Check("services", _services, _SITE, needs=("membership",)),
    Check("programs", _programs, _SITE),
    Check("API", _api, f"start a server, or open port {layout.API_PORT} to it", needs=("services",)),
    Check("join servers", _join_servers, f"open port {layout.JOIN_PORT} to it", is_warning=True, needs=("API",)),
    Check("Node", _node, _SITE, needs=("membership",)),
    Check(
        "pod network",
        _pod_network,
        "run site, and read `journalctl -u kubekeel-sync` there",
        needs=("address", "Node"),
    ),
    Check(
        "other nodes",
        _other_node,
        "open keel_vxlan_port (by default 8472/udp) between the nodes, and read `journalctl -u kubekeel-sync` on both",
        needs=("address", "pod network"),
    ),
    Check("Services", _service_address, "read `journalctl -u kubekeel-proxy` there", needs=("API", "pod network")),
    Check(
        "DNS",
        _dns,
        "look at the pods of `kubectl -n kube-system describe deployment coredns`",
        needs=("Services", "other nodes"),
    ),
    Check("pods", _pods, "look for a rule that drops forwarded packets in `nft list ruleset` there", needs=("DNS",)),
    Check("CNI", _other_network, "move that file out of its directory"),
    Check("starting a pod", pod_start.check, pod_start.REPAIR, needs=("services", "programs", "pod network", "CNI")),
    Check("outside names", pod_resolvers.check, pod_resolvers.REPAIR, is_warning=True),
    Check("configuration", _unfinished, "run site, or the playbook that was interrupted", is_warning=True),
    Check("package", _package, "correct that, and run `kubekeel follow` there", is_warning=True),
    Check("restore", _restore, "run restore again", is_warning=True),
)


def results(host: Host, node_state: NodeState) -> dict[str, list[Finding] | None]:
    """By check. None for one that was left out."""
    found: dict[str, list[Finding] | None] = {}
    for check in CHECKS:
        found[check.name] = None
        if all(found[name] == [] for name in check.needs):
            found[check.name] = [Finding(each, check.repair, check.is_warning) for each in check.run(host, node_state)]
    return found


def findings(host: Host, node_state: NodeState) -> tuple[Finding, ...]:
    return tuple(finding for each in results(host, node_state).values() for finding in each or ())


def _require_none(host: Host, seconds: int) -> None:
    problems = [each for each in findings(host, node_files.require(host)) if not each.is_warning]
    if problems:
        listed = "; ".join(each.problem for each in problems)
        # The fault may have come after this run's repairs.
        again = "run site again and, if that fails too, read `journalctl -u 'kubekeel-*'` there"
        repair = again if problems[0].repair == _SITE else problems[0].repair
        raise KeelError(f"It does not work after {seconds} s: {listed}. Next: {repair}.")


def gate(host: Host, seconds: int) -> Step:
    yield Action(lambda: host.clock.retry(lambda: _require_none(host, seconds), KeelError, seconds, pause=0.5))
