from __future__ import annotations

from ..._core.errors import KeelError
from ..._core.model.findings import Kind
from ..._core.model.remarks import Topic
from ..._core.model.survey import Membership
from ..._core.rules import status_document
from ..._core.rules.roll_call import Inventory
from ..._core.rules.status_document import Document
from ..._host.host import Host
from .. import executor, on_node
from . import checks, node_info, salvage


def report(host: Host) -> tuple[list[str], bool]:
    found = salvage.examine(host)
    if found is None:
        return ["This host belongs to no cluster."], False
    node = found.identity.node
    if found.damage or found.node_state is None:
        damaged = Kind.DAMAGED_STATE.of(damage=found.damage)
        return [f"{node.label}: {damaged.problem}. Next: {damaged.repair}."], False
    lines, works = [f"{node.label}, {', '.join(node.roles)}, in the cluster {found.node_state.trust.name}"], True
    for name, findings in checks.results(host, found.node_state).items():
        lines += [] if findings else [f"{'ok' if findings == [] else 'not tried':9} {name}"]
        for each in findings or ():
            lines.append(
                f"{'WARNING' if each.is_warning else 'PROBLEM':9} {name}: {each.problem}. Next: {each.repair}."
            )
            works = works and each.is_warning
    return lines, works


def _of_cluster(host: Host, own: Membership) -> Document:
    # Only a server has the libraries for this.
    from ..cluster import cluster_info

    return dict(executor.execute(cluster_info.run(host, Inventory([own]))).values["document"])


def document(host: Host) -> Document:
    """A server looks at the whole cluster, as it does for the playbook. An agent may see only itself."""
    checked: list[Membership] = []
    try:
        own = on_node.settled(
            host, lambda: node_info.survey(host, (), with_checks=True).membership, lambda found: found.works
        )
        checked = [own] if own.node.name else []
        if own.node.is_server:
            return _of_cluster(host, own)
        problems = [] if checked else [Topic.NO_CLUSTER.of("This host belongs to no cluster.")]
    except (KeelError, OSError, ImportError) as error:
        way_out = "run it as root" if isinstance(error, PermissionError) else ""
        problems = [Topic.NOT_OBSERVED.of(str(error), way_out, error=str(error))]
    return status_document.of_nodes(checked, problems, host.clock.now())
