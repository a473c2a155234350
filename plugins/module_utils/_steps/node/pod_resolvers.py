"""Keep the resolv.conf that kubelet hands to CoreDNS, and to other pods that use their node's name servers.

It is the host's, less the servers that lead back to CoreDNS. It lies outside the config revision, because it follows
the host's file between playbooks, and kubelet reads it anew for each pod.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._core import ips, layout
from ..._core.components.services import kubelet
from ..._core.model.findings import Finding, Kind
from ..._core.rules import name_servers
from ..._host.host import Host
from ..._host.linux import facts, files
from ..._host.store.node_files import NodeState


def _source(host: Host, node_state: NodeState) -> tuple[str, list[str]]:
    """Returns the file to go by, and those of its servers that pods get."""
    own, shared = node_state.config.settings, node_state.trust.settings
    chosen = kubelet.chosen_resolv_conf(own)
    paths = facts.RESOLV_CONFS if chosen is None else (chosen,)
    found = [(path, name_servers.for_pods(facts.resolvers(host, path), own, shared)) for path in paths]
    return next((each for each in found if each[1]), found[0])


def servers(host: Host, node_state: NodeState) -> list[str]:
    return _source(host, node_state)[1]


def refresh(host: Host, node_state: NodeState) -> None:
    path, usable = _source(host, node_state)
    # With no server, a pod would ask its own loopback, and CoreDNS would not start. This address has no port 53.
    usable = usable or [node_state.trust.settings.api_service_ip]
    lines = [*(f"nameserver {each}" for each in usable), *facts.lines(host, path, "search", "domain", "options")]
    if (text := "".join(f"{line}\n" for line in lines)) != host.disk.read(layout.POD_RESOLV_CONF):
        files.write(host.disk, layout.POD_RESOLV_CONF, text, 0o644)


def check(host: Host, node_state: NodeState) -> Iterator[Finding]:
    """A host may have no name server at all. One that has some must have one that its pods can use."""
    if not node_state.node.runs_pods:
        return
    path, usable = _source(host, node_state)
    families = node_state.trust.settings.families
    if not any(ips.family(each) in families and not ips.is_link_local_6(each) for each in usable):
        listed = usable or facts.resolvers(host, path)
        yield from (Kind.BAD_NAME_SERVER.of(ip=each) for each in listed[:1])
