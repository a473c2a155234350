"""The standby join client: retries until the host is in, or until another writer has given it an identity."""

from __future__ import annotations

import logging

from .._core import formats, layout
from .._core.errors import KeelError
from .._core.inputs import join_file
from .._core.model import state
from .._core.model.state import Prepared
from .._host.host import Host
from .._host.linux import files
from .._host.store import node_files, node_lock
from .._steps import executor
from .._steps.join.join import Join
from .._steps.join.terms import Access
from .._steps.node import standby
from .._steps.node.wanted import Wanted

_LOG = logging.getLogger(__name__)
_PAUSE_SECONDS = 5


def _join(host: Host) -> Join:
    """Read for each attempt, so that a corrected file needs no restart."""
    host.disk.set_mode(layout.JOIN_FILE, 0o600)
    with host.disk.open(layout.JOIN_FILE, "rb") as stream:
        asked = join_file.parse(stream.read(join_file.MAX_SIZE + 1))
    prepared = formats.loads(Prepared, host.disk.read(layout.PREPARED) or formats.dumps(Prepared()), layout.PREPARED)
    wanted = Wanted({**prepared.settings, **asked.settings}, asked.roles)
    return Join(host, wanted, Access(wanted.join_urls, asked.token, origin=state.STANDBY))


def _attempt(host: Host) -> None:
    with node_lock.held(host):
        node_state = node_files.load(host)
        if node_state is None or (node_state.identity.origin == state.STANDBY and not node_state.identity.complete):
            values = executor.execute(_join(host).under_lock()).values
            _LOG.info("Joined the cluster %s as %s", values["cluster_name"], values["node_name"])
            # The node password does its work from here on.
            files.remove(host.disk, layout.JOIN_FILE)
        standby.retire(host, from_within=True)


def main(host: Host) -> None:
    while host.disk.exists(layout.JOIN_FILE):
        try:
            _attempt(host)
            return
        except KeelError as error:
            _LOG.warning("Not joined yet: %s", error)
        host.clock.sleep(_PAUSE_SECONDS)
