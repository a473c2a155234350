from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import layout, values
from ..components import needs
from ..components.services.apiserver import shared_api_names
from ..errors import KeelError
from ..inputs import table
from ..model import roles, settings, state
from ..model.record import ETCD, FRONT_PROXY, SERVER, SERVICE_ACCOUNT
from ..model.settings import ClusterSettings, Versions
from ..model.state import Peer
from ..model.survey import InventoryHost
from ..prose import first_few
from ..rules import obstacles, preflight
from ..rules.topology import names, servers
from . import section

LABELS = {
    SERVER: "the cluster's CA",
    FRONT_PROXY: "the front proxy's CA",
    ETCD: "etcd's CA",
    SERVICE_ACCOUNT: "the service-account key",
}
PAST_KUBEADM = (section.ENCRYPTING, section.TIDYING)
# These operations may run beside an unfinished adoption: the first in any phase, the others once there is no way back.
_IN_ANY_PHASE = (
    "adopt",
    "defragment",
    "diagnose",
    "kubeconfig",
    "prepare",
    "report",
    "snapshot",
    "status",
    "verify_backup",
)
_PAST_KUBEADM_ONLY = ("recover", "reset", "restore", "site")
_OWN_PORTS = {layout.JOIN_PORT, layout.API_BALANCER_PORT, layout.ETCD_BALANCER_PORT}


def phase(hosts: Sequence[InventoryHost]) -> str:
    """Returns the phase of an unfinished adoption, as the best informed host has it."""
    members = sorted((host.membership for host in hosts if host.joined), key=lambda each: (each.epoch, each.generation))
    if members and members[-1].adoption:
        return members[-1].adoption
    return section.TIDYING if any(each.adoption for each in members) else ""


def check_may_run(operation: str, hosts: Sequence[InventoryHost]) -> None:
    now = phase(hosts)
    if now and operation not in _IN_ANY_PHASE and not (now in PAST_KUBEADM and operation in _PAST_KUBEADM_ONLY):
        way_out = "Run adopt to its end or, before its phase finish, with keel_adopt_rollback=true."
        raise KeelError.unchanged("An adoption is not finished.", way_out)


def said(hosts: Sequence[InventoryHost]) -> dict[str, Any]:
    return {name: value for host in reversed(hosts) for name, value in host.survey.kubeadm.cluster.items()}


def versions(hosts: Sequence[InventoryHost]) -> Versions:
    found = {name: value for host in reversed(hosts) for name, value in host.survey.kubeadm.versions.items()}
    return Versions(found.get("kubernetes", ""), found.get("etcd", ""))


def _endpoint(hosts: Sequence[InventoryHost], own_names: set[str]) -> str:
    """Passes over a server's own address, and a proxy on each host."""
    for host in hosts:
        with contextlib.suppress(ValueError):
            url = values.server_url(443)(host.survey.kubeadm.api_endpoint)
            if values.host_of(url) not in {*own_names, "localhost", "::1"} and not url.startswith("https://127."):
                return url
    return ""


def shared(hosts: Sequence[InventoryHost]) -> dict[str, Any]:
    found = {name: value for name, value in said(hosts).items() if name in settings.FIXED}
    with_api = [host.survey.kubeadm for host in hosts if roles.CONTROL_PLANE in host.survey.kubeadm.roles]
    own = {word for each in with_api for word in (each.node_name, *each.ips)}
    found.update(cni="none", api_endpoint=_endpoint(hosts, own))
    found["kube_proxy"] = any("kube_proxy_args" in host.survey.kubeadm.variables for host in hosts)
    usual = {*own, *shared_api_names(settings.overlay(ClusterSettings(), {**found, "api_endpoint": ""}))}
    return {**found, "tls_sans": sorted({name for each in with_api for name in each.api_names} - usual)}


def key_holder(hosts: Sequence[InventoryHost], *parts: str) -> InventoryHost | None:
    def has(host: InventoryHost, part: str) -> bool:
        authority = host.survey.kubeadm.authorities.get(part)
        return bool(authority and authority.key_path)

    return next(
        (host for host in sorted(hosts, key=lambda host: host.node_name) if all(has(host, each) for each in parts)),
        None,
    )


def coordinator(hosts: Sequence[InventoryHost]) -> InventoryHost | None:
    """Returns the host that writes, or wrote, the record."""
    joined = [host for host in hosts if host.membership.node.has_control_plane]
    first = min(joined, key=lambda host: (host.membership.origin != state.ADOPTED, host.node_name), default=None)
    return first or key_holder(hosts, SERVER, FRONT_PROXY, SERVICE_ACCOUNT)


def _roles_problem(host: InventoryHost) -> Iterator[str]:
    found = host.survey.kubeadm.roles
    parts = (("etcd", roles.has_etcd), ("a control plane", roles.has_control_plane), ("a kubelet", roles.runs_pods))
    for what, has in parts:
        if has(found) != has(host.roles):
            yield (
                f"It runs {what}, and its groups in the inventory have none. Correct its groups."
                if has(found)
                else f"Its groups in the inventory have {what}, and it runs none. Correct its groups."
            )


def _host_problems(host: InventoryHost, cluster: Versions) -> Iterator[str]:
    found = host.survey.kubeadm
    if host.silence or not host.in_run:
        yield f"An adoption needs every host, and this one is left out ({host.silence or 'by --limit'}). Bring it in."
        return
    if host.joined:
        return
    if not found.is_present:
        yield "It runs nothing of kubeadm's. Take it out of the inventory, and add it with site afterwards."
        return
    yield from (*preflight.system(host), *found.problems)
    yield from _roles_problem(host) if found.roles else ()
    yield from (each.detail for each in host.survey.obstacles if each.kind == obstacles.DROP_IN)
    for listener in host.survey.listeners:
        if listener.port in _OWN_PORTS & needs.ports(host.roles):
            yield f"Port {listener.port} is taken by {listener.process}, and kubekeel needs it. Move that to another."
    for name, word in (("node_name", found.node_name), ("node_ip", ",".join(found.ips))):
        if (
            word
            and not f"{word},".startswith(f"{host.given.get(name, word)},")
            and not str(host.given[name]).startswith(f"{word},")
        ):
            yield f"keel_{name} is {host.given[name]}, and the node has {word}. Unset it."
    kubelet = found.versions.get("kubelet", "")
    if kubelet and cluster.kubernetes and kubelet.rpartition(".")[0] != cluster.kubernetes.rpartition(".")[0]:
        yield f"Its kubelet is {kubelet}, and the control plane {cluster.kubernetes}. Finish that upgrade first."


def _disagreements(hosts: Sequence[InventoryHost]) -> Iterator[str]:
    holders: dict[str, dict[str, list[InventoryHost]]] = {}
    for host in hosts:
        found = host.survey.kubeadm
        facts = {
            **{name.replace("_", " "): value for name, value in found.cluster.items()},
            **{f"the version of {name}": value for name, value in found.versions.items() if name != "kubelet"},
            **{LABELS[part]: each.id[:16] for part, each in found.authorities.items()},
        }
        for what, value in facts.items():
            holders.setdefault(what, {}).setdefault(str(value), []).append(host)
    for what, sides in holders.items():
        if len(sides) > 1:
            listed = "; ".join(f"{value} on {names(each)}" for value, each in sides.items())
            yield f"The hosts differ in {what}: {listed}. Check that they are one cluster, and make them agree."


def _missing_keys(hosts: Sequence[InventoryHost]) -> Iterator[str]:
    paths = {part: each.path for host in servers(hosts) for part, each in host.survey.kubeadm.authorities.items()}
    lacking = [part for part in paths if key_holder(hosts, part) is None]
    for part in lacking:
        yield f"{paths[part]}, {LABELS[part]}, cannot be carried over: no host has its key. Put that beside it."
    if SERVER in paths and not lacking and coordinator(hosts) is None:
        yield "No one host has the keys of both the cluster's CA and the front proxy's. Copy them to one."


def _unlisted(hosts: Sequence[InventoryHost]) -> Iterator[str]:
    every = [host.survey.kubeadm for host in hosts]
    nodes = {name for each in every for name in each.nodes}
    listed = {host.node_name for host in hosts if roles.runs_pods(host.roles)}
    if missing := sorted(nodes - listed):
        yield f"The inventory lacks the Nodes {first_few(missing, 20)}. Add their hosts, or delete them."
    if strangers := sorted(listed - nodes) if nodes else []:
        yield f"The cluster has no Node {first_few(strangers, 20)}. Take that host out of the inventory."
    members = [each for each in every if roles.ETCD in each.roles]
    known = {"localhost", layout.LOOPBACK, *(word for each in members for word in (each.node_name, *each.ips))}
    known |= {word for host in hosts if roles.ETCD in host.roles for word in (*host.aliases, host.survey.hostname)}
    used = {values.host_of(url) for each in every for url in each.etcd_peers} | {
        word for each in every for word in each.etcd_hosts
    }
    if outside := sorted(used - known):
        yield f"The inventory lacks the etcd hosts at {', '.join(outside)}. Add them or, if they are gone, remove them."


def _unsupported(found: Versions, stated: Mapping[str, Any]) -> Iterator[str]:
    for product, version in (("kubernetes", found.kubernetes), ("etcd", found.etcd)):
        name = f"{product}_version"
        if not version:
            yield f"No host of the inventory tells which version of {product} it runs. Add the cluster's servers."
        elif stated.get(name, version) != version:
            yield f"keel_{name} is {stated[name]}, and the cluster runs {version}. Unset it, and upgrade afterwards."
        else:
            try:
                table.VARIABLES[name].parse(version)
            except ValueError as error:
                yield f"The cluster's version of {product} {error}"


def problems(hosts: Sequence[InventoryHost], stated: Mapping[str, Any]) -> list[str]:
    found = preflight.by_host(hosts, lambda host: _host_problems(host, versions(hosts)))
    inspected = [host for host in hosts if host.survey.kubeadm.roles]
    if phase(hosts) not in ("", section.BEGUN) or not inspected:
        return found
    cluster = settings.overlay(ClusterSettings(), shared(inspected))
    fixed = {name: value for name, value in stated.items() if name != "cluster_name"}
    return [
        *found,
        *_disagreements(inspected),
        *_missing_keys(inspected),
        *(_unlisted(hosts) if len(inspected) == len(hosts) else ()),
        *_unsupported(versions(inspected), stated),
        *settings.disagreements("", cluster, fixed),
        *preflight.duplicates(inspected, "node name", "kubeadm", lambda host: host.node_name),
        *preflight.clocks(inspected),
    ]


def member_problems(listed: Sequence[Peer], peer_urls: Sequence[str]) -> list[str]:
    wanted = sorted(server.peer_url for server in listed if server.has_etcd)
    if wanted == sorted(peer_urls):
        return []
    return [
        f"etcd's members are at {', '.join(sorted(peer_urls))}, and the inventory's etcd hosts at {', '.join(wanted)}. "
        "Make them agree."
    ]
