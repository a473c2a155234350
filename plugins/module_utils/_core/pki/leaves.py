from __future__ import annotations

from dataclasses import replace

from .. import layout
from ..components import catalog
from ..components.services.apiserver import shared_api_names as shared_api_names
from ..model.record import CLIENT
from ..model.state import Peer
from ..model.stored_settings import ClusterSettings
from ..revocation import marks
from .leaf import Leaf as Leaf

ADMIN = Leaf("admin", CLIENT, "kubekeel-admin", (layout.ADMIN_GROUP,))


def _naming(leaf: Leaf, node: Peer) -> Leaf:
    """A kubelet's user has the node's name in it already."""
    group = () if leaf.common_name.startswith(marks.KUBELET) else (marks.NODE + node.name,)
    return replace(leaf, groups=(*leaf.groups, *group), node=node.name) if leaf.authority == CLIENT else leaf


def of(node: Peer, settings: ClusterSettings) -> list[Leaf]:
    components = catalog.for_roles(node.roles)
    return [_naming(leaf, node) for component in components for leaf in component.leaves(node, settings)]


def unmarked(leaf: Leaf) -> Leaf:
    return replace(leaf, groups=tuple(group for group in leaf.groups if not group.startswith(marks.PREFIXES)))
