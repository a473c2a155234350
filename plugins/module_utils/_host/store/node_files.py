"""What this node's disk says about the node and its cluster."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model import state, tokens
from ..._core.model.record import Record
from ..._core.model.state import Identity, NodeConfig, Peer, ServerList
from ..._core.rules.restoring import Marker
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
            raise KeelError(
                f"{layout.current(name)} is missing. Take the host out with remove_node, and let site add it again."
            )
        return self.files[name]

    @functools.cached_property
    def config(self) -> NodeConfig:
        return formats.loads(NodeConfig, self._text(state.CONFIG_FILE), layout.current(state.CONFIG_FILE))

    @functools.cached_property
    def trust(self) -> Record:
        """The record without its secrets."""
        return formats.loads(Record, self._text(state.TRUST_FILE), layout.current(state.TRUST_FILE))

    @functools.cached_property
    def directory(self) -> ServerList:
        return formats.loads(ServerList, self._text(state.DIRECTORY_FILE), layout.current(state.DIRECTORY_FILE))

    @property
    def sealed(self) -> str:
        return self._text(state.SEALED_FILE) if self.node.is_server else ""

    @property
    def tokens(self) -> list[str]:
        """A server's token or, while it rotates, both. The newest comes first."""
        return self.files.get(state.TOKEN_FILE, "").splitlines()[::-1]


def load() -> NodeState | None:
    """None on a host that has neither founded nor joined."""
    text = files.read(layout.IDENTITY)
    return NodeState(formats.loads(Identity, text, layout.IDENTITY), revisions.read()) if text else None


def has_joined() -> bool:
    own = load()
    return own is not None and own.identity.complete


def require() -> NodeState:
    disk = load()
    if disk is None:
        raise KeelError("This host belongs to no cluster. Run site on it first.")
    return disk


def require_server() -> NodeState:
    disk = require()
    if not disk.node.is_server:
        raise KeelError("This host is an agent, and this step runs on a server. Choose a server.")
    return disk


def save_identity(identity: Identity) -> None:
    files.write(layout.IDENTITY, formats.dumps(identity))


def password(*, create: bool = False) -> str:
    """Saved before it is first sent, so that an interrupted join still owns its name."""
    if create and not files.read(layout.PASSWORD):
        files.write(layout.PASSWORD, tokens.new_secret() + "\n")
    return files.read(layout.PASSWORD).strip()


def has_etcd_data() -> bool:
    return any(Path(layout.ETCD_DATA, "member", "wal").glob("*.wal"))


def restore_marker() -> Marker | None:
    text = files.read(layout.RESTORE_MARKER)
    return formats.loads(Marker, text, layout.RESTORE_MARKER) if text else None


def require_restore_marker() -> Marker:
    marker = restore_marker()
    if marker is None:
        raise KeelError("No snapshot is staged on this host. Run the restore playbook.")
    return marker
