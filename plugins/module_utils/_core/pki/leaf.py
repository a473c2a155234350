from __future__ import annotations

from dataclasses import dataclass

from ..model.state import Peer


@dataclass(frozen=True)
class Leaf:
    name: str
    authority: str
    common_name: str
    groups: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    client: bool = True
    # A node's client certificate is revoked by this name.
    node: str = ""


def host_names(node: Peer) -> tuple[str, ...]:
    return tuple(dict.fromkeys((node.name, *node.ips)))
