"""Each check of a node tries the function, and changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ..._core import layout
from ..._core.components import needs, units
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.findings import Finding, Kind
from ..._core.prose import first_few
from ..._host.host import Host
from ..._host.linux import past, runtime_copies
from ..._host.remote import health
from ..._host.remote.kube import RejectedError
from ..._host.remote.web import UnverifiedError
from ..._host.store import images, node_files, node_package, programs, revisions
from ..._host.store.node_files import NodeState
from ..backups import ledger
from ..executor import Action, Step
from ..network import checks as network_checks
from ..network import plugin_credentials
from . import host_checks, pod_resolvers, pod_start

_LEAST_FREE = 64 << 20
_MOST_NAMED = 3


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[Host, NodeState], Iterator[Finding]]
    # The cluster serves in spite of a warning.
    is_warning: bool = False
    # A check is left out if one that it needs has failed, since it could only repeat that fault.
    needs: tuple[str, ...] = ()
    # A fault that no work on the node can have caused fails `status`, but holds no playbook at its gate.
    is_gate: bool = True


def _address(host: Host, node_state: NodeState) -> Iterator[Finding]:
    yield from (Kind.LOST_ADDRESS.of(ip=ip) for ip in node_state.node.ips if not host.system.device_of(ip))


def _disks(host: Host, node_state: NodeState) -> Iterator[Finding]:
    for path in (layout.CONFIG, layout.ETCD_DATA if node_state.node.has_etcd else layout.DATA):
        if host.disk.exists(path) and host.disk.free_bytes(path) < _LEAST_FREE:
            yield Kind.FULL_DISK.of(path=path)


def _files(host: Host, _: NodeState) -> Iterator[Finding]:
    if not node_files.password(host):
        yield Kind.DAMAGED_FILE.of(path=layout.PASSWORD)
    if altered := revisions.altered(host):
        yield Kind.ALTERED_FILES.of(path=layout.CURRENT, names=first_few(altered, _MOST_NAMED))


def _services(host: Host, node_state: NodeState) -> Iterator[Finding]:
    names = units.names(node_state.node, node_state.trust.settings)
    for name, (unit, status) in zip(names, host.systemd.statuses([units.service(name) for name in names]).items()):
        if not status.active:
            yield (Kind.UNIT_CRASHES if status.failed else Kind.UNIT_STOPPED).of(unit=unit)
        elif not health.is_healthy(host, name):
            yield Kind.UNIT_UNHEALTHY.of(unit=unit)


def _programs(host: Host, node_state: NodeState) -> Iterator[Finding]:
    config, whole = node_state.config, programs.whole(host.disk)
    paths = [
        *(each.path for each in needs.binaries(node_state.node.roles, config.versions, config.settings.runtime)),
        config.package,
    ]
    yield from (Kind.DAMAGED_FILE.of(path=path) for path in paths if path not in whole)
    if node_state.node.runs_pods and (lost := images.lost(host)):
        yield Kind.LOST_IMAGES.of(images=", ".join(lost))


def _membership(host: Host, node_state: NodeState) -> Iterator[Finding]:
    # Only a node has the libraries for this.
    from . import standing

    if node_state.identity.complete and node_files.password(host) and (kind := standing.of(host, node_state)):
        yield kind.of()


def _join_servers(host: Host, node_state: NodeState) -> Iterator[Finding]:
    servers = node_state.server_list.servers
    if not node_state.node.is_server and not any(host.network.is_open(each.ip, layout.JOIN_PORT) for each in servers):
        yield Kind.NO_JOIN_SERVER.of(port=layout.JOIN_PORT)


def _node(host: Host, node_state: NodeState) -> Iterator[Finding]:
    """Unlike the API's health check, this needs a credential that the API accepts."""
    if not node_state.node.runs_pods:
        return
    try:
        found, shared = host.kube.as_kubelet().node(node_state.node.name, seconds=5), node_state.trust.settings
        if found is None:
            yield Kind.NO_NODE.of()
        elif shared.cni == "builtin" and not found["spec"].get("podCIDR"):
            yield Kind.NO_POD_RANGE.of(cidrs=", ".join(shared.pod_cidr))
    except RejectedError as error:
        yield Kind.KUBELET_REJECTED.of(error=error)
    except UnverifiedError as error:
        yield Kind.API_UNTRUSTED.of(error=error)
    except UnreachableError:
        return


def _api(host: Host, node_state: NodeState) -> Iterator[Finding]:
    if not health.any_api_is_ready(host):
        yield Kind.NO_API.of(port=layout.API_PORT)


def _pod_network(host: Host, node_state: NodeState) -> Iterator[Finding]:
    """The checks that send packets test the operator's own rules."""
    if not node_state.node.runs_pods:
        return
    network, shared = host.pod_network, node_state.trust.settings
    yield from (Kind.SWITCH_OFF.of(switch=switch) for switch in network.switched_off(shared.families))
    if shared.cni == "builtin":
        if fault := network.device_fault():
            yield Kind.DEVICE_FAULT.of(fault=fault)
        elif not network.masquerades(shared.families):
            yield Kind.NO_NAT_RULE.of()
        for chain in network.dropping(shared) if node_state.config.settings.open_firewall else ():
            yield Kind.DROPPING_CHAIN.of(chain=chain)
    if shared.kube_proxy and network.proxy_has_lost_its_rules(shared.families):
        yield Kind.NO_PROXY_RULES.of()


def _may_be_a_node(host: Host, ip: str) -> bool:
    """A Node outlives its host's reset, and a restore brings back removed ones. Such a host refuses kubelet's port."""
    if host.network.is_filtered(ip, layout.KUBELET_PORT, 1.5):
        return host.network.answers(ip)
    return host.network.is_open(ip, layout.KUBELET_PORT)


def _unreached_node(host: Host, family: int) -> str:
    """Tries only the next live node in the ring, so that the work grows with the nodes and not with their square."""
    for gateway, ip in host.pod_network.next_nodes(family)[:3]:
        if host.network.answers(gateway):
            break
        if _may_be_a_node(host, ip):
            return ip
    return ""


def _other_node(host: Host, node_state: NodeState) -> Iterator[Finding]:
    shared = node_state.trust.settings
    for family in shared.families if node_state.node.runs_pods and shared.cni == "builtin" else ():
        if ip := _unreached_node(host, family):
            traffic = f"IPv{family}" if shared.families[1:] else "traffic"
            port = shared.wireguard_port if network_checks.is_encrypted(host) else shared.vxlan_port
            yield Kind.NODE_UNREACHED.of(port=port, traffic=traffic, ip=ip)


def _service_address(host: Host, node_state: NodeState) -> Iterator[Finding]:
    shared = node_state.trust.settings
    if not (node_state.node.runs_pods and shared.kube_proxy):
        return
    if not host.network.has_route(shared.api_service_ip):
        yield Kind.NO_SERVICE_ROUTE.of(ip=shared.api_service_ip)
    # The Service may still list a server that has just gone.
    elif not any(host.network.is_open(shared.api_service_ip, 443) for _ in range(3)):
        yield Kind.SERVICE_SILENT.of(ip=shared.api_service_ip)


def _dns_servers(host: Host, node_state: NodeState) -> list[str]:
    """Each family has a server, so these also tell whether that family's Services work."""
    shared = node_state.trust.settings
    is_ours = node_state.node.runs_pods and shared.kube_proxy and shared.cni == "builtin"
    return [server for server in shared.dns_ips if is_ours and host.network.has_route(server)]


def _api_name(node_state: NodeState) -> str:
    return f"kubernetes.default.svc.{node_state.trust.settings.cluster_domain}"


def _dns(host: Host, node_state: NodeState) -> Iterator[Finding]:
    for server in _dns_servers(host, node_state):
        if not any(host.network.resolves(server, _api_name(node_state)) for _ in range(3)):
            yield Kind.DNS_SILENT.of(ip=server)


def _pods(host: Host, node_state: NodeState) -> Iterator[Finding]:
    """The host's own packets pass no forward chain, and no bridge."""
    for server in _dns_servers(host, node_state):
        if host.pod_network.has_cut_off_pods(network_checks.pods_that_may_ask_dns(host), server, _api_name(node_state)):
            yield Kind.PODS_CUT_OFF.of(ip=server)


def _other_network(host: Host, node_state: NodeState) -> Iterator[Finding]:
    """containerd takes the first CNI configuration by name."""
    if node_state.node.runs_pods and node_state.trust.settings.cni == "builtin":
        earlier = (path for path in past.cni_configs(host.disk) if str(path) < layout.CNI_CONFIG)
        yield from (Kind.OTHER_NETWORK.of(path=path) for path in earlier)


def _unfinished(host: Host, node_state: NodeState) -> Iterator[Finding]:
    if not node_state.identity.complete:
        yield Kind.JOINING.of()
    elif revisions.is_unverified(host):
        yield Kind.ON_TRIAL.of()


def _package(host: Host, node_state: NodeState) -> Iterator[Finding]:
    note = node_package.note(host.disk)
    if note.failed and note.package == node_state.config.package:
        yield Kind.PACKAGE_FAILED.of(error=note.problem)


def _runtime(host: Host, node_state: NodeState) -> Iterator[Finding]:
    if runtime_copies.outdated_since(host.disk):
        yield Kind.OLD_RUNTIME.of()


def _restore(host: Host, node_state: NodeState) -> Iterator[Finding]:
    if node_files.restore_marker(host) is not None:
        yield Kind.RESTORING.of()


CHECKS = (
    Check("address", _address),
    Check("disks", _disks),
    Check("files", _files),
    Check("membership", _membership),
    Check("services", _services, needs=("membership",)),
    Check("programs", _programs),
    Check("API", _api, needs=("services",)),
    Check("virtual address", host_checks.virtual_address, needs=("address", "API")),
    Check("join servers", _join_servers, is_warning=True, needs=("API",)),
    Check("Node", _node, needs=("membership",)),
    Check("pod network", _pod_network, needs=("address", "Node")),
    Check("other nodes", _other_node, needs=("address", "pod network")),
    Check("Services", _service_address, needs=("API", "pod network")),
    Check("DNS", _dns, needs=("Services", "other nodes")),
    Check("pods", _pods, needs=("DNS",)),
    Check("CNI", _other_network),
    Check("CNI tokens", plugin_credentials.check, needs=("API", "Node"), is_gate=False),
    Check("starting a pod", pod_start.check, needs=("services", "programs", "pod network", "CNI")),
    Check("network policy", network_checks.policy, needs=("API", "starting a pod")),
    Check("backups", ledger.check, is_gate=False),
    Check("outside names", pod_resolvers.check, is_warning=True),
    Check("limits", host_checks.kernel_limits, is_warning=True),
    Check("updates", host_checks.updates, is_warning=True),
    Check("configuration", _unfinished, is_warning=True),
    Check("package", _package, is_warning=True),
    Check("containerd", _runtime, is_warning=True),
    Check("restore", _restore, is_warning=True),
)


def results(host: Host, node_state: NodeState) -> dict[str, list[Finding] | None]:
    """A check that was left out maps to None."""
    found: dict[str, list[Finding] | None] = {}
    for check in CHECKS:
        found[check.name] = None
        if all(found[name] == [] for name in check.needs):
            found[check.name] = [replace(each, is_warning=check.is_warning) for each in check.run(host, node_state)]
    return found


def findings(host: Host, node_state: NodeState) -> tuple[Finding, ...]:
    return tuple(finding for each in results(host, node_state).values() for finding in each or ())


def _require_none(host: Host) -> None:
    found = results(host, node_files.require(host))
    problems = [each for check in CHECKS if check.is_gate and not check.is_warning for each in found[check.name] or ()]
    if problems:
        listed = "; ".join(each.problem for each in problems)
        # The fault may have come after this run's repairs.
        again = "run site again and, if that fails too, read `journalctl -u 'kubekeel-*'` there"
        repair = again if problems[0].kind.is_for_site else problems[0].repair
        raise KeelError(f"{listed}. Next: {repair}.")


def gate(host: Host, seconds: int) -> Step:
    def wait() -> None:
        try:
            host.clock.retry(lambda: _require_none(host), KeelError, seconds, pause=0.5)
        except KeelError as error:
            raise KeelError(f"It does not work after {seconds} s: {error}") from None

    yield Action(wait)
