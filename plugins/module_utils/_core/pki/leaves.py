from __future__ import annotations

from .. import layout
from ..components import catalog
from ..components.services.apiserver import shared_api_names as shared_api_names
from ..model.record import CLIENT
from ..model.state import Peer
from ..model.stored_settings import ClusterSettings
from .leaf import Leaf as Leaf

ADMIN = Leaf("admin", CLIENT, "kubekeel-admin", (layout.ADMIN_GROUP,))


def of(node: Peer, settings: ClusterSettings) -> list[Leaf]:
    return [leaf for component in catalog.for_roles(node.roles) for leaf in component.leaves(node, settings)]
