"""Survey kubeadm on this host. Only an inspection needs more than the standard library."""

from __future__ import annotations

from dataclasses import replace

from ..._core import layout
from ..._core.adoption import section
from ..._core.adoption.found import Found
from ..._core.components import units
from ..._core.components.services import kube_proxy
from ..._core.errors import KeelError
from ..._core.model.survey import Survey
from ..._host.adoption import stash
from ..._host.host import Host
from ..._host.store import node_files
from ..node.salvage import Salvaged

_LIBRARIES = ("python3-cryptography", "python3-yaml")


def _is_present(host: Host) -> bool:
    """Old files alone are no cluster."""
    has_joined = host.disk.exists(f"{layout.KUBERNETES_CONFIG}/kubelet.conf")
    return has_joined and any(each.command == "kubelet" for each in host.system.conflicting_runtimes())


def current(host: Host) -> Found:
    """Once the host is enrolled, kubeadm's files may be out of the way, so what was found then counts."""
    if node_files.load(host) is not None:
        return stash.saved(host) if stash.is_under_way(host) else Found()
    from . import inspection

    return inspection.run(host)


def adoptable(host: Host) -> Found:
    found = current(host)
    if found.problems or not found.is_present:
        raise KeelError.unchanged(
            " ".join(found.problems) or "It runs nothing of kubeadm's.", "Run adopt with --check."
        )
    return found


def _is_between(host: Host, found: Found) -> bool:
    from . import handover

    ours = [units.service(name) for name in handover.server_units(found)]
    return handover.has_begun(host, found) and not all(each.active for each in host.systemd.statuses(ours).values())


def _inspected(host: Host) -> Found:
    """The result holds no secret."""
    if lacking := [name for name in _LIBRARIES if name in host.packages.absent()]:
        problem = f"An inspection needs the packages {' and '.join(lacking)}, and installs nothing. Install them."
        return Found(is_present=True, problems=(problem,))
    from ..._core.adoption import carrier

    found = current(host)
    variables, withheld = carrier.without_secrets(found.variables)
    found = replace(found, variables=variables, withheld=tuple(withheld), is_under_way=stash.is_under_way(host))
    return replace(found, is_between=found.is_under_way and _is_between(host, found))


def added(host: Host, survey: Survey, node: Salvaged | None, *, inspects: bool) -> Survey:
    if node is not None and node.node_state is not None:
        state = node.node_state.trust.adoption
        phase = state.phase or (section.TIDYING if stash.is_under_way(host) else "")
        membership = replace(survey.membership, adoption=phase, uses_ipvs=kube_proxy.uses_ipvs(state.for_nodes))
        survey = replace(survey, membership=membership)
    found = _inspected(host) if inspects else Found(is_present=node is None and _is_present(host))
    return replace(survey, kubeadm=found)
