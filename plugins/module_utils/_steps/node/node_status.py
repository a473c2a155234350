from __future__ import annotations

from ..._core.model.findings import Kind
from ..._host.host import Host
from . import checks, salvage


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
