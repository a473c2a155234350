from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model import state, tokens
from ..._core.model.record import Record
from ..._core.model.state import Identity, NodeConfig, Peer, ServerList
from ..._core.rules.restoring import Marker
from ..host import Host
from ..linux import files
from . import revisions


@dataclass(frozen=True)
class NodeState:
    identity: Identity
    files: dict[str, str]

    @property
    def node(self) -> Peer:
        return self.identity.node

    def _text(self, name: str) -> str:
        if name not in self.files:
            raise KeelError(f"{layout.current(name)} is missing. Run site, which rebuilds it.")
        return self.files[name]

    @functools.cached_property
    def config(self) -> NodeConfig:
        return formats.loads(NodeConfig, self._text(state.CONFIG_FILE), layout.current(state.CONFIG_FILE))

    @functools.cached_property
    def trust(self) -> Record:
        """Returns the record without its secrets."""
        return formats.loads(Record, self._text(state.TRUST_FILE), layout.current(state.TRUST_FILE))

    @functools.cached_property
    def server_list(self) -> ServerList:
        return formats.loads(ServerList, self._text(state.DIRECTORY_FILE), layout.current(state.DIRECTORY_FILE))

    @property
    def sealed(self) -> str:
        return self._text(state.SEALED_FILE) if self.node.is_server else ""

    @property
    def tokens(self) -> list[str]:
        """Returns a server's token or, while it rotates, both, the newest first."""
        return self.files.get(state.TOKEN_FILE, "").splitlines()[::-1]


def _identity(host: Host) -> Identity | None:
    text = host.disk.read(layout.IDENTITY)
    return formats.loads(Identity, text, layout.IDENTITY) if text else None


def load(host: Host) -> NodeState | None:
    """Returns None on a host that has neither founded nor joined."""
    identity = _identity(host)
    return NodeState(identity, revisions.read(host)) if identity else None


def has_joined(host: Host) -> bool:
    identity = _identity(host)
    return identity is not None and identity.complete


def require(host: Host) -> NodeState:
    node_state = load(host)
    if node_state is None:
        raise KeelError("This host belongs to no cluster. Run site on it first.")
    return node_state


def require_server(host: Host) -> NodeState:
    node_state = require(host)
    if not node_state.node.is_server:
        raise KeelError("This host is an agent, and this step runs on a server. Choose a server.")
    return node_state


def save_identity(host: Host, identity: Identity) -> None:
    files.write(host.disk, layout.IDENTITY, formats.dumps(identity))


def is_saved(host: Host, identity: Identity) -> bool:
    with contextlib.suppress(KeelError):
        return formats.loads(Identity, host.disk.read(layout.IDENTITY), layout.IDENTITY) == identity
    return False


def save_password(host: Host, secret: str) -> None:
    files.write(host.disk, layout.PASSWORD, secret + "\n")


def password(host: Host, *, create: bool = False) -> str:
    """The password is saved before it is sent, so an interrupted join keeps its name. A garbled one reads as empty."""
    saved = host.disk.read(layout.PASSWORD).strip()
    if tokens.is_generated(saved):
        return saved
    if not create:
        return ""
    save_password(host, secret := tokens.new_secret())
    return secret


def has_etcd_data(host: Host) -> bool:
    return bool(host.disk.glob(f"{layout.ETCD_DATA}/member/wal", "*.wal"))


def restore_marker(host: Host) -> Marker | None:
    text = host.disk.read(layout.RESTORE_MARKER)
    return formats.loads(Marker, text, layout.RESTORE_MARKER) if text else None


def require_restore_marker(host: Host) -> Marker:
    marker = restore_marker(host)
    if marker is None:
        raise KeelError("No snapshot is staged on this host. Run the restore playbook.")
    return marker
